//go:build linux

package ops

import (
	"crypto/rand"
	"path"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/templates"
)

// The testbed's platforms have no limit, so the user-data comes from a crowded config for another.
func TestOneApplyStartsMachinesThatBootedFromThePlaceholder(t *testing.T) {
	t.Parallel()
	c := cluster{testbed.New(t, embedded(3, "backups: {every: 1h}", "agent: {}")).Console()}
	keys := must.Get(secrets.Store{Cluster: c.Cluster}.Open())
	crowded := *c.Cluster
	crowded.Platform = "aws"
	for range 200 {
		crowded.SSHKeys = append(crowded.SSHKeys, "#"+rand.Text())
	}
	for i, m := range c.Members() {
		m.UserData = must.Get(render.New(&crowded, keys).Member(crowded.Members[i])).Ignition.Bytes()
		m.Provision()
		// It finds its address as the testbed's own platform does.
		for _, file := range must.Get(render.New(c.Cluster, keys).Machine(c.Cluster.Members[i])).Files {
			if file.Path == member.MetadataEnv || path.Base(file.Path) == "etcd-metadata" {
				m.WriteFile(file.Path, file.Content, file.Mode)
			}
		}
	}
	first, _, _ := c.three()
	testbed.PowerOn(c.Members()...)
	first.WaitForJournal("waiting: the user-data had no room", "run etcdgen apply")

	c.Expect(0, apply)
	c.awaitStatus(allVote)
	first.MustRun("systemctl", "is-enabled", "etcd-backup.timer")
	first.MustRun("systemctl", "is-active", member.AgentUnit)
	if first.ReadFile(member.FCOSBinDir+"/etcd-member") != templates.Read("scripts/etcd-member") {
		t.Error("apply has not delivered etcd-member as it is written")
	}
	c.Expect(0, apply, nothingToDo)
}
