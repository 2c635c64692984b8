//go:build linux

package ops

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// The survivor's data directory is empty then, and its disk has the only copies.
func TestASurvivorIsSparedWhileItsRestoreIsCutOff(t *testing.T) {
	t.Parallel()
	c := start(t, embedded(2))
	survivor, blank := c.Machine("etcd-1"), c.Machine("etcd-2")
	c.Eventually("a write", func() error { return put(survivor, "acknowledged", "x") })
	testbed.Wipe(blank)
	testbed.PowerOn(blank)
	blank.WaitForJournal("no majority")
	const ask = "member safe-to-destroy FILE "
	c.Expect(1, ask+"etcd-1", "may need the data of etcd-1")
	c.Expect(0, ask+"etcd-2")

	survivor.Hook("mv", `[[ $* = *restore/data* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore FILE --from-member etcd-1 --yes", "the restore is not finished")
	survivor.Hook("mv", "")
	c.Expect(1, ask+"etcd-1", "restore", "--resume")

	c.Expect(0, "restore FILE --resume --yes")
	c.wantKey(blank, "acknowledged")
}
