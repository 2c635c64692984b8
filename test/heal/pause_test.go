//go:build linux

package heal

import "testing"

func TestAPauseOutlastsARestoreOfAnEarlierSnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "3.6.17")
	c.Expect(0, "backup FILE --to saved.db")
	c.Expect(0, "maintenance pause FILE")
	c.Expect(0, "restore FILE --from saved.db --yes")
	c.Await(0, "status FILE", "automatic maintenance is paused")
}
