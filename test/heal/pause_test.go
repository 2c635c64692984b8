//go:build linux

package heal

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAPauseOutlastsARestoreOfAnEarlierSnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "3.6.17")
	c.Expect(0, "backup FILE --to saved.db")
	c.Expect(0, "maintenance pause FILE")
	c.Expect(0, "restore FILE --from saved.db --yes")
	c.Await(0, "status FILE", "automatic maintenance is paused")
}

func (c cluster) awaitMetric(m *testbed.Machine, line string) {
	c.T.Helper()
	c.Eventually(m.Name+" to have "+line, func() error { return testbed.Lacks(c.agent(m, "/metrics"), "\n"+line+"\n") })
}

func TestTheMetricsTellOfAPauseThatHasNoKey(t *testing.T) {
	onlyInSoak(t)
	t.Parallel()
	c := start(t, 1, "3.6.17")
	m := c.Members()[0]
	c.raiseCorrupt(m)
	c.Expect(0, "maintenance pause FILE")
	c.awaitMetric(m, "etcdgen_maintenance_paused 1")
	c.Expect(0, "maintenance resume FILE", "resumed")
	c.awaitMetric(m, "etcdgen_maintenance_paused 0")
}
