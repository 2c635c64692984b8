//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// AWS takes the public address from a stopped instance, and its provider then gives "".
func TestTheModuleAppliesWhileAMachineIsOffAndHasNoAddress(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+"ssh: {config: ssh_config}\n")
	must.Succeed(t, os.CopyFS(f.path("module"), os.DirFS(examples+"/module")), os.WriteFile(f.path("program"), []byte(askingProgram), 0o755))
	f.write("main.tf", `module "etcd" {
  source   = "./module"
  config   = "cluster.yaml"
  program  = "./program"
  machines = { a = { id = "1", ssh_host = "192.0.2.1" }, b = { id = "2", ssh_host = "" } }
}`)
	f.initTofu()
	f.tofu("apply", "-auto-approve").ok(t)
	if config := f.read("ssh_config"); strings.Count(config, "HostName") != 1 {
		t.Errorf("the ssh config is:\n%s", config)
	}
}
