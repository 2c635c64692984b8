//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Through a link, the lock file is beside the real file.
func TestTheModuleMissesNoRevocationBehindALink(t *testing.T) {
	t.Parallel()
	f := newDirectory(t)
	f.write("real/cluster.yaml", common+"clients: [{name: app}]\nssh: {config: ssh_config}\n")
	must.Succeed(t, os.Symlink("real/cluster.yaml", f.path("cluster.yaml")), os.CopyFS(f.path("module"), os.DirFS(examples+"/module")))
	f.run(etcdgen, "render", "cluster.yaml")
	f.write("module/apply.sh", "echo run >>applies\n")
	const main = `module "etcd" {
  source   = "./module"
  config   = "cluster.yaml"
  machines = { a = { id = "1" }, b = { id = "2" } }
}`
	f.write("main.tf", main)
	f.initTofu()
	wantText(t, "a plan through the link", strings.Join(strings.Fields(f.tofu("plan").stderr), " "), "give the real file's path")

	f.write("main.tf", strings.Replace(main, "cluster.yaml", "real/cluster.yaml", 1))
	f.tofu("apply", "-auto-approve").ok(t)
	f.run(etcdgen, "certs", "revoke", "app")
	f.tofu("apply", "-auto-approve").ok(t)
	if runs := strings.Count(f.read("applies"), "run"); runs != 2 {
		t.Errorf("apply ran %d times for the first change and a revocation", runs)
	}
}
