//go:build linux

package team

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// With a hosts file, two clusters can have the same host names.
func TestAMemberDoesNotTakeItselfForItsNamesakeInAnotherCluster(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	imported := func(name string) string {
		ca := testca.Make(t, dir, name, testca.Request{})
		return "certs: {delivery: embedded, ca: {cert: " + ca.Cert + ", key: " + ca.Key + "}}"
	}
	for name, certs := range map[string]struct{ own, other string }{
		"push":     {},
		"embedded": {testbed.Embedded, testbed.Embedded},
		"imported": {imported("own"), imported("other")},
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.Start(t, testbed.Config(1, staggered, certs.own))
			other := strings.Replace(testbed.Config(1, staggered, certs.other), "name: test", "name: other", 1)
			must.Succeed(t, os.WriteFile(filepath.Join(bed.Dir, "other.yaml"), []byte(other), 0o644))
			if name == "imported" {
				bed.Console().Expect(0, "render other.yaml")
			}
			m := bed.Machine("etcd-1")
			m.Hook("ssh", "echo from afar")
			c := bed.ConsoleOn(m)
			c.Expect(0, "logs etcd-1", "ready to serve client requests")
			c.Expect(0, "logs other.yaml etcd-1", "from afar")
		})
	}
}
