//go:build linux

package backup

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestADowngradeEndsWithASnapshotThatRestores(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "etcd: {version: 3.7.4}")
	writer := c.StartWriter()
	c.base = testbed.Config(1, "etcd: {version: 3.6.17}")
	if err := testbed.Lacks(c.configure(), "has a snapshot of 3.6"); err != nil {
		t.Fatal(err)
	}
	c.Expect(0, verify)
	c.Expect(0, "apply FILE --check")
	c.Expect(0, "history FILE --diff 2 --json", `"etcdSeries": 6`)
	writer.Stop()
	c.awaitSafe()
	c.Expect(0, restore)
	c.CheckWrites(writer, c.Members()...)
}
