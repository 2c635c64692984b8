//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const neighboursRoot = `
module "prod" {
  source   = "./module"
  config   = "cluster.yaml"
  program  = "./program"
  machines = { a = { id = "prod-a" }, b = { id = "prod-b" } }
}

module "staging" {
  source   = "./module"
  config   = "staging.yml"
  program  = "./program"
  machines = { a = { id = "staging-a" }, b = { id = "staging-b" } }
  after    = module.prod
}`

// A second cluster begins as a copy of the first one's file, with another name.
func TestTheModuleLeadsNoClustersSSHToAnothersMachines(t *testing.T) {
	t.Parallel()
	const prod = common + "ssh: {config: ssh_config}\n"
	staging := strings.Replace(prod, "name: prod", "name: staging", 1)
	f := rendered(t, prod)
	f.write("staging.yml", staging)
	f.run(etcdgen, "render", "staging.yml")
	// Neither is a cluster.
	f.write("next.yaml", prod)
	f.write("Chart.lock", "")
	must.Succeed(t, os.CopyFS(f.path("module"), os.DirFS(examples+"/module")), os.WriteFile(f.path("program"), []byte(askingProgram), 0o755))
	f.write("main.tf", neighboursRoot)
	f.initTofu()
	for _, spelling := range []string{"ssh_config", "./ssh_config", f.path("ssh_config")} {
		f.write("staging.yml", strings.Replace(staging, "ssh_config", spelling, 1))
		shared := f.tofu("apply", "-auto-approve")
		if shared.status == 0 {
			t.Fatalf("with %s, both clusters have the ssh config:\n%s", spelling, f.read("ssh_config"))
		}
		wantText(t, "the refusal", strings.Join(strings.Fields(shared.stderr), " "), "staging.yml has the same ssh.config")
	}

	f.write("staging.yml", strings.Replace(staging, "ssh_config", "staging_ssh_config", 1))
	f.tofu("apply", "-auto-approve").ok(t)
	wantText(t, "prod's ssh config", f.read("ssh_config"), "HostKeyAlias prod-a")
	wantText(t, "staging's ssh config", f.read("staging_ssh_config"), "HostKeyAlias staging-a")
}
