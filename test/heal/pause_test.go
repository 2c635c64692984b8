//go:build linux

package heal

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAPauseOutlastsARestoreOfAnEarlierSnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, 1, "3.6.17")
	m := c.Members()[0]
	c.Expect(0, "backup FILE --to saved.db")
	c.Expect(0, "maintenance pause FILE")
	id := member.ID(c.status(m).Header.ClusterId)
	c.Eventually("the agent to see the pause", func() error { return testbed.Lacks(m.ReadFile(member.PauseFile), id.String()) })
	c.Expect(0, "restore FILE --from saved.db --yes")
	c.Await(0, "status FILE", "automatic maintenance is paused")
}
