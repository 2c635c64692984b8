//go:build linux

package cluster

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/templates"
)

// The testbed's platforms have no limit, so the test puts the scripts of smaller user-data in place.
func TestTheStrippedScriptFoundsAndJoins(t *testing.T) {
	t.Parallel()
	const path = "/usr/local/bin/etcd-member"
	script := render.Stripped(templates.Read("scripts/etcd-member"))

	bed := testbed.New(t, embedded(3))
	first, second, third := three(bed)
	for _, m := range bed.Members() {
		m.Provision()
		m.WriteFile(path, script, 0o755)
	}
	third.WriteFile(path, templates.Read("scripts/etcd-member-placeholder"), 0o755)
	third.WriteFile(member.ClusterEnv, third.ReadFile(member.ClusterEnv)+member.WaitingVar+"=room\n", 0o644)
	testbed.PowerOn(first, second, third)

	t.Log("the placeholder gives way to the script that apply would deliver")
	third.WaitForJournal("waiting: room", "run etcdgen apply")
	third.WriteFile(path+".new", script, 0o755)
	third.MustRun("mv", path+".new", path)
	bed.WaitForVoters(first, second, third)
	checkOneCluster(t, first, second, third)
}
