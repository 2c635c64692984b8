//go:build linux

package ops

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAClusterOfRelease1IsTakenOverAndItsBackupRestores(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, withoutAgents(3))
	c := cluster{bed.Console()}
	for _, m := range c.Members() {
		m.ProvisionRelease1()
	}
	testbed.PowerOn(c.Members()...)
	c.WaitForVoters(c.Members()...)
	writer := c.StartWriter()

	c.Expect(0, apply, "write /usr/local/bin/etcd-member")
	id := c.awaitStatus(allVote).ClusterID
	for _, m := range c.Members() {
		must.Succeed(t, testbed.Lacks(m.ReadFile(member.RecordFile), id))
	}
	c.Expect(0, apply, nothingToDo)
	c.WaitForWrite(writer)
	c.CheckWrites(writer, c.Members()...)

	backup := must.Get(os.ReadFile("../../testdata/release-1/backup.db"))
	must.Succeed(t, os.WriteFile(filepath.Join(c.Dir, "backup.db"), backup, 0o600))
	c.Expect(0, "restore FILE --from backup.db --yes", "restored 1 keys")
	c.awaitStatus(allVote)
	for _, m := range c.Members() {
		c.wantKey(m, "saved-by-release-1")
	}
}
