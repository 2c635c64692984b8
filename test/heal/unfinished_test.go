//go:build linux

package heal

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// etcd reads the keys of its tokens only after it has made its log, which takes 64 MB.
func TestStartsThatKeepFailingDoNotFillTheDisk(t *testing.T) {
	testbed.OnlyInSoak(t, true)
	t.Parallel()
	bed := testbed.New(t, testbed.Config(1, "certs: {delivery: embedded}",
		`etcd: {version: 3.5.36, options: {auth-token: "jwt,priv-key=/var/lib/etcd/jwt.key,sign-method=RS256"}}`))
	m := bed.Members()[0]
	testbed.PowerOn(m)
	bed.Eventually("three failed starts", func() error {
		if starts := strings.Count(m.Journal(), `"level":"fatal"`); starts < 3 {
			return fmt.Errorf("there have been %d", starts)
		}
		return nil
	})
	if logs := must.Get(filepath.Glob(m.Path(member.StateDir + "/*/wal/*.wal"))); len(logs) != 1 {
		t.Errorf("these logs were set aside: %v", logs)
	}
}

func TestJoinsThatKeepFailingDoNotFillTheDisk(t *testing.T) {
	onlyInSoak(t)
	onSeries(t, "3.6", func(t *testing.T, version string) {
		bed := testbed.Start(t, testbed.Config(3, "etcd: {version: "+version+"}", testbed.Embedded))
		m := bed.Members()[2]
		m.MustRun("systemctl", "stop", "etcd-member")
		m.WriteFile(member.EtcdEnv, m.ReadFile(member.EtcdEnv)+"ETCD_AUTH_TOKEN=bad\n", 0o644)
		m.MustRun("rm", "-r", member.EtcdData)
		m.MustRun("systemctl", "start", "etcd-member")
		m.WaitForJournal("etcd failed to join, next try in 8 s")
		if logs := must.Get(filepath.Glob(m.Path(member.StateDir + "/*/wal/*.wal"))); len(logs) != 1 {
			t.Errorf("these logs were set aside: %v", logs)
		}
	})
}
