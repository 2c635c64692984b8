//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// askingProgram is etcdgen, but notes each question about a machine, and refuses while there is a file "refuse".
const askingProgram = `#!/bin/sh
case $1 in
terraform) exec etcdgen "$@" ;;
member) echo "$*" >>asked && test ! -e refuse ;;
esac
`

const quorumRoot = `
module "etcd" {
  source    = "./module"
  config    = abspath("prod/cluster.yaml")
  program   = abspath("program")
  machines  = { for name, machine in terraform_data.member : name => { id = machine.id } }
  unprotect = "a"
  after     = [terraform_data.rule]
}

# As in the examples. If the module's check inherited this lifecycle, it might not run.
resource "terraform_data" "rule" {
  for_each = module.etcd.member_ports
  lifecycle { create_before_destroy = true }
}

resource "terraform_data" "member" {
  for_each = module.etcd.members
}
`

func TestTheModuleAsksInThisCheckoutBeforeItDestroysAMachine(t *testing.T) {
	t.Parallel()
	first := newDirectory(t)
	first.write("prod/cluster.yaml", common+"ssh: {config: ssh_config}\n")
	first.run(etcdgen, "render", "prod/cluster.yaml")
	first.write("main.tf", quorumRoot)
	must.Succeed(t, os.CopyFS(first.path("module"), os.DirFS(examples+"/module")), os.WriteFile(first.path("program"), []byte(askingProgram), 0o755))
	first.initTofu()
	first.tofu("apply", "-auto-approve").ok(t)
	// The question is asked from Terraform's directory.
	wantText(t, "the ssh config", first.read("prod/ssh_config"), `UserKnownHostsFile "known_hosts" "prod/known_hosts" ~`)

	f := directory{t, newDirectory(t).path("moved")}
	must.Succeed(t, os.Rename(first.dir, f.dir))
	f.write("refuse", "")
	replace := []string{"apply", "-auto-approve", `-replace=terraform_data.member["a"]`}
	const destroys = `terraform_data.member["a"]: Destroying`
	// A refusal must not use the check up.
	for range 2 {
		if refused := f.tofu(replace...); strings.Contains(refused.stdout, destroys) {
			t.Fatalf("the machine was destroyed:\n%s", refused.stdout)
		}
	}
	if refused := f.tofu("destroy", "-auto-approve", `-target=terraform_data.member["a"]`); strings.Contains(refused.stdout, destroys) {
		t.Fatalf("-target has destroyed the machine:\n%s", refused.stdout)
	}
	must.Succeed(t, os.Remove(f.path("refuse")))
	wantText(t, "the apply", f.tofu(replace...).ok(t), destroys)

	f.tofu("state rm", "module.etcd.terraform_data.protection", "module.etcd.terraform_data.quorum").ok(t)
	f.tofu("destroy", "-auto-approve").ok(t)
	if asked := f.read("asked"); asked != strings.Repeat("member safe-to-destroy --may-have-left ./prod/cluster.yaml a\n", 3) {
		t.Errorf("the module asked:\n%s", asked)
	}
}
