//go:build linux

package team

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// With a hosts file, two clusters can have the same host names.
func TestAMemberDoesNotTakeItselfForItsNamesakeInAnotherCluster(t *testing.T) {
	t.Parallel()
	for name, delivery := range map[string]string{"push": "", "embedded": testbed.Embedded} {
		t.Run(name, func(t *testing.T) {
			config := testbed.Config(1, staggered, delivery)
			bed := testbed.Start(t, config)
			other := strings.Replace(config, "name: test", "name: other", 1)
			must.Succeed(t, os.WriteFile(filepath.Join(bed.Dir, "other.yaml"), []byte(other), 0o644))
			m := bed.Machine("etcd-1")
			m.Hook("ssh", "echo from afar")
			c := bed.ConsoleOn(m)
			c.Expect(0, "logs etcd-1", "ready to serve client requests")
			c.Expect(0, "logs other.yaml etcd-1", "from afar")
		})
	}
}
