//go:build linux

package boot

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const examples = "../../examples/terraform"

func (f directory) tofu(args ...string) outcome {
	cmd := f.command("tofu", slices.Concat(strings.Fields(args[0]), []string{"-no-color"}, args[1:])...)
	// None of the user's settings apply, and the tests have no route out.
	cmd.Env = []string{"PATH=" + filepath.Dir(etcdgen) + ":" + os.Getenv("PATH"), "HOME=" + f.dir, "TF_INPUT=0"}
	return finish(cmd)
}

// initTofu installs the external provider and any others from the plugins directory beside tofu's own. It returns tofu's path.
func (f directory) initTofu(others ...string) string {
	t := f.t
	t.Helper()
	netlab.Isolated(t)
	netlab.Need(t, "tofu")
	program, _ := exec.LookPath("tofu")
	program, err := filepath.EvalSymlinks(program)
	must.Succeed(t, err)
	f.tofu("get").ok(t)
	mirror, needed := newDirectory(t), f.tofu("providers").ok(t)
	for _, name := range append(others, "external") {
		packages, _ := filepath.Glob(filepath.Join(program, "../../plugins/*/hashicorp", name, "*/*"))
		if len(packages) == 0 {
			netlab.Unavailable(t, "needs conda-forge's terraform-provider-"+name+", installed beside tofu")
		}
		// The package is filed under another registry's name than the one that tofu looks for.
		address := regexp.MustCompile(`provider\[(\S+/` + name + `)\]`).FindStringSubmatch(needed)[1]
		platform, version := filepath.Base(packages[0]), filepath.Base(filepath.Dir(packages[0]))
		to := mirror.path(filepath.Join(address, version, platform))
		if name == "external" {
			// A copy, which the testbed's machines can see.
			must.Succeed(t, os.CopyFS(to, os.DirFS(packages[0])))
			continue
		}
		must.Succeed(t, os.MkdirAll(to, 0o755))
		for _, file := range must.Get(os.ReadDir(packages[0])) {
			must.Succeed(t, os.Symlink(filepath.Join(packages[0], file.Name()), filepath.Join(to, file.Name())))
		}
	}
	f.tofu("init", "-plugin-dir="+mirror.dir).ok(t)
	return program
}

// root uses the module both ways. Its fake for a machine changes with any byte of the user-data.
const root = `
module "etcd" {
  source = "./module"
  config = abspath("${path.module}/cluster.yaml")
  client = "admin"
}

module "inline" {
  source      = "./module"
  config_yaml = yamlencode(yamldecode(file("cluster.yaml")))
}

resource "terraform_data" "member" {
  for_each         = module.etcd.members
  triggers_replace = module.etcd.ignition[each.key]
}

output "by_path" {
  value     = module.etcd
  sensitive = true
}

output "inline" {
  value     = module.inline
  sensitive = true
}
`

func TestOpenTofuAppliesTheModuleAndThenSeesNoChange(t *testing.T) {
	t.Parallel()
	// The public range gives a warning, which has a place in the file.
	f := rendered(t, `name: prod
domain: etcd.test
sshKeys: ["`+sshKey+` $${a} %{b} \"c\" <d>"]
network: {cidr: 198.51.100.0/24, firewall: false}
etcd: {version: 3.5.36, peerPort: 12380, options: {quota-backend-bytes: 8589934592}}
updates: {strategy: "off"}
members: [{name: b, ip: 198.51.100.12}, {name: a}]
`)
	must.Succeed(t, os.CopyFS(f.path("module"), os.DirFS(examples+"/module")))
	f.write("main.tf", root)
	f.initTofu()
	plan := f.tofu("plan", "-out=plan").ok(t)
	wantText(t, "the plan", plan, "2 to add", "not within a private range")
	if strings.Contains(plan, "PRIVATE") || strings.Contains(plan, "data:") {
		t.Errorf("the plan shows keys or configs:\n%s", plan)
	}
	if strings.Contains(plan, "embedded") {
		t.Errorf("the plan warns of keys that no config holds:\n%s", plan)
	}
	f.tofu("apply", "plan").ok(t)

	var outputs map[string]struct {
		Value struct {
			Ignition  map[string]string
			Members   map[string]struct{ Index int }
			Endpoints []string
			PeerPort  int    `json:"peer_port"`
			ClientKey string `json:"client_key"`
		}
	}
	must.Succeed(t, json.Unmarshal([]byte(f.tofu("output", "-json").ok(t)), &outputs))
	for name, wantKey := range map[string]string{"by_path": f.read("out/prod/clients/admin/client.key"), "inline": ""} {
		got := outputs[name].Value
		if got.Ignition["a"] != f.read("out/prod/members/a.ign") || got.ClientKey != wantKey {
			t.Errorf("%s: the config or the client's key differs from render's", name)
		}
		if holdsKey(t, got.Ignition["a"]) {
			t.Errorf("%s: the config, and so the state, holds a private key", name)
		}
		if got.Members["a"].Index != 1 || got.PeerPort != 12380 ||
			!slices.Equal(got.Endpoints, []string{"https://b.etcd.test:2379", "https://a.etcd.test:2379"}) {
			t.Errorf("%s: %v, %d, %v", name, got.Members, got.PeerPort, got.Endpoints)
		}
	}
	// The first line of a key in PEM holds a part of its secret number.
	firstLine := regexp.MustCompile(`BEGIN [A-Z ]*PRIVATE KEY-----\s+(\S+)`)
	for file, want := range map[string]bool{"secrets/prod.yaml": false, "out/prod/clients/admin/client.key": true} {
		if strings.Contains(f.read("terraform.tfstate"), firstLine.FindStringSubmatch(f.read(file))[1]) != want {
			t.Errorf("the key in %s is in the state: %v", file, !want)
		}
	}

	fresh := newDirectory(t)
	must.Succeed(t, os.CopyFS(fresh.path("module"), os.DirFS(examples+"/module")))
	for _, name := range []string{"main.tf", "cluster.yaml", "cluster.lock", "secrets/prod.yaml", "terraform.tfstate"} {
		fresh.write(name, f.read(name))
	}
	fresh.initTofu()
	wantText(t, "the second plan", fresh.tofu("plan", "-detailed-exitcode").ok(t), "No changes.")

	fresh.write("cluster.yaml", f.read("cluster.yaml")+"certs: {delivery: embedded}\n")
	// tofu breaks the lines of a warning.
	wantText(t, "a plan with embedded keys", strings.Join(strings.Fields(fresh.tofu("plan").ok(t)), " "),
		"Warning: Check block assertion failed", "certs.delivery: embedded lets anyone", "in Terraform's state")

	must.Succeed(t, os.RemoveAll(fresh.path("secrets")))
	wantText(t, "a plan without secrets", fresh.tofu("plan").stderr, "secrets/prod.yaml")
}

func TestTheModuleAppliesARevocation(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+"clients: [{name: app}]\nssh: {config: ssh_config}\n")
	must.Succeed(t, os.CopyFS(f.path("module"), os.DirFS(examples+"/module")))
	f.write("module/apply.sh", "echo run >>applies\n")
	f.write("main.tf", `module "etcd" {
  source   = "./module"
  config   = "cluster.yaml"
  machines = { a = { id = "1" }, b = { id = "2" } }
}`)
	f.initTofu()
	f.tofu("apply", "-auto-approve").ok(t)
	for _, name := range []string{"app", "app", "member/a"} {
		f.run(etcdgen, "certs", "revoke", name)
		f.tofu("apply", "-auto-approve").ok(t)
	}
	f.tofu("plan", "-detailed-exitcode").ok(t)
	if runs := strings.Count(f.read("applies"), "run"); runs != 4 {
		t.Errorf("apply ran %d times for the first change and three revocations", runs)
	}
}

// The agents ask each other before they end a full quota or repair a member.
const awsPorts = `
mock_provider "aws" {}

run "ports" {
  command = plan
  variables {
    ami       = "ami-1"
    ssh_cidrs = ["203.0.113.7/32"]
  }
  assert {
    condition     = toset([for rule in aws_vpc_security_group_ingress_rule.members : rule.from_port]) == toset([2379, 2380, 2382])
    error_message = "The members do not reach one another on exactly the client, peer and agent's ports."
  }
  assert {
    condition     = aws_instance.member["etcd-3"].subnet_id == "eu-central-1c"
    error_message = "A member's zone follows its place in the file, so its next machine may share a zone with another."
  }
}
`

// conda-forge has no provider for Vultr or Hetzner.
func TestTheAWSExampleIsValidForItsProvider(t *testing.T) {
	t.Parallel()
	f := newDirectory(t)
	must.Succeed(t, os.CopyFS(f.dir, os.DirFS(examples)))
	example := directory{t, f.path("aws")}
	example.initTofu("aws")
	const first = "  - name: etcd-1\n"
	example.write("cluster.yaml", strings.NewReplacer(first, "", "\nclients:", "\n"+first+"clients:").Replace(example.read("cluster.yaml")))
	example.run(etcdgen, "render", "cluster.yaml")
	example.write("ports.tftest.hcl", awsPorts)
	example.tofu("validate").ok(t)
	// The mock gives all subnets the same ID.
	example.write("main.tf", regexp.MustCompile(`(subnet_id += .*)\.id\b`).ReplaceAllString(example.read("main.tf"), "$1.availability_zone"))
	wantText(t, "the plan's test", example.tofu("test").ok(t), "1 passed")
}

func TestHCLIsFormatted(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "tofu")
	dir, err := filepath.Abs(examples)
	must.Succeed(t, err)
	newDirectory(t).tofu("fmt", "-check", "-diff", "-recursive", dir).ok(t)
}

// The clouds' providers need their APIs, so this reads the examples instead.
func TestNoEditOfTheClusterFileReplacesAMember(t *testing.T) {
	t.Parallel()
	var (
		block       = regexp.MustCompile(`(?ms)^(?:resource|data) "(\w+)" "\w+" \{\n(.*?)^\}`)
		fromCluster = regexp.MustCompile(`(?m)^ +(\w+) += .*(module\.etcd|each\.value|local\.)`)
		image       = regexp.MustCompile(`(?m)^ +(ami|os_id|snapshot_id|image) += `)
		ignored     = regexp.MustCompile(`ignore_changes = \[(.*)\]`)
		// No machine is replaced when one of these changes.
		harmless = regexp.MustCompile(`_record$|^aws_vpc_security_group_(in|e)gress_rule$|^vultr_firewall_rule$`)
	)
	for cloud, machine := range map[string]string{"vultr": "vultr_instance", "aws": "aws_instance", "hetzner": "hcloud_server"} {
		f := directory{t, filepath.Join(examples, cloud)}
		f.run(etcdgen, "validate", "cluster.yaml")
		wantText(t, cloud, f.read("main.tf"), "machines  = { for name, machine in "+machine+".member :", "unprotect = var.unprotect")
		// A new domain replaces the DNS records before the members have left their old names.
		wantText(t, cloud, f.read("cluster.yaml"), "config: ssh_config", "hostsFile: true")
		files, _ := filepath.Glob(f.path("*.tf"))
		machines := 0
		for _, file := range files {
			for _, found := range block.FindAllStringSubmatch(f.read(filepath.Base(file)), -1) {
				kind, body := found[1], found[2]
				var allowed []string
				if kind == machine {
					machines++
					wantText(t, kind, body, "for_each = module.etcd.members\n")
					allowed = []string{"for_each", "condition"}
					if list := ignored.FindStringSubmatch(body); list != nil {
						allowed = append(allowed, strings.Split(list[1], ", ")...)
					}
				}
				for _, argument := range image.FindAllStringSubmatch(body, -1) {
					if kind == machine && !slices.Contains(allowed, argument[1]) {
						t.Errorf("%s: a new %s would replace every member", file, argument[1])
					}
				}
				for _, argument := range fromCluster.FindAllStringSubmatch(body, -1) {
					if !harmless.MatchString(kind) && !slices.Contains(allowed, argument[1]) {
						t.Errorf("%s: %s of %s follows cluster.yaml", file, argument[1], kind)
					}
				}
			}
		}
		if machines != 1 {
			t.Errorf("%s: found %d resources for machines", cloud, machines)
		}
	}
}
