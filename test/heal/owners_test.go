//go:build linux

package heal

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

func TestEtcdsUserCannotReplaceWhatRootTrusts(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(1, "certs: {delivery: embedded}", "backups: {every: 1h}"))
	if layout.OnlyRoot() {
		t.Skip("root is the only user here")
	}
	const backups = member.DataDir + "/backups"
	m := bed.Members()[0]
	bed.Boot()

	t.Log("the member has the owners that release 2 gave it, and restarts")
	m.MustRun("install", "-d", "-m", "700", "-o", "232", "-g", "232", member.DataDir, backups)
	m.MustRun("systemctl", "restart", "etcd-member")
	bed.WaitForVoters(m)
	m.MustRun("systemctl", "start", "etcd-backup.service")
	m.WaitForJournal("saved " + backups)
	for _, dir := range []string{member.StateDir, backups} {
		moved := m.Run("setpriv", "--reuid=232", "--regid=232", "--clear-groups", "mv", dir, dir+".moved")
		if err := testbed.Lacks(moved.Stderr, "Operation not permitted"); err != nil {
			t.Errorf("%s: %v", dir, err)
		}
	}
}
