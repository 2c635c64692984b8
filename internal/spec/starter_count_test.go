package spec

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestStarterTakesACountWithSpaceAroundItForNoName(t *testing.T) {
	t.Parallel()
	for _, count := range []string{" 3", "3\r"} {
		starter := Starter{Name: "demo", Domain: "etcd.test", Platform: "vultr", OS: "fcos", Members: count, SSHKeys: []string{standInKey}}
		if c := must.Get(Parse("cluster.yaml", must.Get(starter.Text()))); len(c.Members) != 3 {
			t.Errorf("%q gives %d members", count, len(c.Members))
		}
	}
}
