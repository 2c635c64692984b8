//go:build linux

package boot

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// cloudRoot is shaped like the examples. Its machines are ordered by files, which the test acts on.
const cloudRoot = `
variable "public_ips" { type = map(string) }
variable "unprotect" { default = null }

module "etcd" {
  source    = "./module"
  config    = "${path.module}/cluster.yaml"
  machines  = { for name, machine in terraform_data.member : name => { id = machine.id, ssh_host = machine.output.ip } }
  after     = [terraform_data.member]
  unprotect = var.unprotect
  wait      = "3m"
}

resource "terraform_data" "member" {
  for_each = module.etcd.members
  input    = { ip = var.public_ips[each.key], user_data = nonsensitive(module.etcd.ignition[each.key]) }

  provisioner "local-exec" {
    command     = "printenv USER_DATA >${each.key}.new && mv ${each.key}.new ${each.key}.create"
    environment = { USER_DATA = self.input.user_data }
  }

  provisioner "local-exec" {
    when    = destroy
    command = "touch ${each.key}.destroy && while test -e ${each.key}.destroy; do sleep 0.1; done"
  }

  lifecycle { ignore_changes = [input] }
}
`

// A cloud gives OpenTofu the testbed's machines. OpenTofu runs outside the private network.
type cloud struct {
	testbed.Console
	directory
	program, identity string
	// next is the machine that each member gets when it is next created, and running the one that it has.
	next, running map[string]*testbed.Machine
	// spared is a member whose machine must not be destroyed.
	spared string
}

// tofu runs to its end with that exit status, and returns what it has printed, without its line breaks.
func (c *cloud) tofu(status int, args ...string) string {
	c.t.Helper()
	addresses := map[string]netip.Addr{}
	for name, m := range c.next {
		addresses[name] = m.PublicIP
	}
	var output bytes.Buffer
	cmd := c.From.Command(c.program, args...)
	cmd.Env = append(cmd.Env, "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "TF_VAR_public_ips="+string(must.Get(json.Marshal(addresses))))
	if args[0] == "apply" {
		cmd.Env = append(cmd.Env, "ETCDGEN_IDENTITY="+c.identity)
	}
	cmd.Stdout, cmd.Stderr = &output, &output
	must.Succeed(c.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for ; len(ended) == 0; time.Sleep(50 * time.Millisecond) {
		c.fillOrders()
	}
	if c.CheckNoSecret("tofu", output.String()); cmd.ProcessState.ExitCode() != status {
		c.t.Fatalf("tofu %s: %v\n%s", args, cmd.ProcessState, &output)
	}
	return strings.Join(strings.Fields(output.String()), " ")
}

func (c *cloud) fillOrders() {
	for name, m := range c.next {
		if _, err := os.Stat(c.path(name + ".destroy")); err == nil {
			if name == c.spared {
				c.t.Fatalf("tofu destroys the machine of %s", name)
			}
			testbed.PowerOff(c.running[name])
			must.Succeed(c.t, os.Remove(c.path(name+".destroy")))
		}
		if userData, err := os.ReadFile(c.path(name + ".create")); err == nil {
			must.Succeed(c.t, os.Remove(c.path(name+".create")))
			m.UserData, c.running[name] = userData, m
			m.Provision()
			c.newHostKey(m)
			testbed.PowerOn(m)
		}
	}
}

// newHostKey holds from the machine's next boot.
func (c *cloud) newHostKey(m *testbed.Machine) {
	m.Remove("/etc/ssh/key")
	finish(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", m.Path("/etc/ssh/key"))).ok(c.t)
}

func (c *cloud) machines() []*testbed.Machine { return slices.Collect(maps.Values(c.running)) }

// wantNoKey looks into every string of the state and of a saved plan, and into the files of each config among them.
func (c *cloud) wantNoKey() {
	c.t.Helper()
	saved := must.Get(zip.OpenReader(c.path("plan")))
	defer saved.Close()
	for _, file := range saved.File {
		c.CheckNoSecret("the plan's "+file.Name, string(must.Get(fs.ReadFile(saved, file.Name))))
	}
	for _, text := range []string{c.read("terraform.tfstate"), c.directory.tofu("show", "-json", "plan").ok(c.t)} {
		c.CheckNoSecret("the state or the plan", text)
		configs := 0
		for decoder := json.NewDecoder(strings.NewReader(text)); ; {
			token, err := decoder.Token()
			if err != nil {
				break
			}
			if value, _ := token.(string); strings.HasPrefix(value, `{"ignition"`) {
				if configs++; holdsKey(c.t, value) {
					c.t.Fatal("a config in the state or the plan holds a private key")
				}
			}
		}
		if configs < len(c.running) {
			c.t.Fatalf("only %d configs were found", configs)
		}
	}
}

func TestOpenTofuRunsACluster(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "tofu", "ssh-keygen")
	identity := must.Get(age.GenerateX25519Identity())
	bed := testbed.New(t, testbed.Config(3, "network: {hostsFile: true}", "ssh: {config: ssh_config}",
		"certs: {encryptTo: ["+identity.Recipient().String()+"]}"))
	bed.SetDNS(false)
	c := &cloud{
		Console: bed.ConsoleOn(bed.Outsider()), directory: directory{t, bed.Dir}, identity: identity.String(),
		next: map[string]*testbed.Machine{}, running: map[string]*testbed.Machine{},
	}
	for _, m := range bed.Members() {
		c.next[m.Name] = m
	}
	must.Succeed(t, os.CopyFS(c.path("module"), os.DirFS(examples+"/module")))
	c.write("main.tf", cloudRoot)
	c.program = newDirectory(t).path("tofu")
	must.Succeed(t, os.WriteFile(c.program, must.Get(os.ReadFile(c.initTofu())), 0o755))
	planAndApply := func(args ...string) string {
		t.Helper()
		c.tofu(0, append([]string{"plan", "-out=plan"}, args...)...)
		said := c.tofu(0, "apply", "plan")
		wantText(t, "the apply", said, "test is healthy")
		c.wantNoKey()
		return said
	}

	t.Log("one apply ends in a cluster, and no plan needs the identity")
	planAndApply()
	writer := bed.StartWriter()
	c.tofu(0, "plan", "-detailed-exitcode")

	t.Log("an option")
	c.write("cluster.yaml", c.read("cluster.yaml")+"etcd: {options: {snapshot-count: 5000}}\n")
	planAndApply()
	for _, m := range c.machines() {
		wantText(t, m.Name, m.ReadFile(member.EtcdEnv), "ETCD_SNAPSHOT_COUNT=5000")
	}

	t.Log("one machine is replaced, and only that one can be")
	replace := func(name string) string { return `-replace=terraform_data.member["` + name + `"]` }
	const protected = "prevent_destroy"
	wantText(t, "the plan", c.tofu(1, "plan", replace("etcd-2")), protected, `protection["etcd-2"]`)
	wantText(t, "the plan", c.tofu(1, "plan", "-var=unprotect=etcd-2", replace("etcd-2"), replace("etcd-3")), protected, `protection["etcd-3"]`)
	wantText(t, "the plan", c.tofu(1, "plan", "-destroy"), protected)
	file := c.read("cluster.yaml")
	c.write("cluster.yaml", strings.Replace(file, "  - name: etcd-3\n", "", 1))
	wantText(t, "the plan", c.tofu(1, "plan"), protected, `protection["etcd-3"]`)
	c.tofu(0, "state", "rm", `module.etcd.terraform_data.protection["etcd-3"]`)
	wantText(t, "the plan", c.tofu(0, "plan"), `terraform_data.member["etcd-3"] will be destroyed`)

	t.Log("two that have left the file, but not the cluster, do not both go")
	c.write("cluster.yaml", strings.Replace(c.read("cluster.yaml"), "  - name: etcd-2\n", "", 1))
	c.tofu(0, "state", "rm", `module.etcd.terraform_data.protection["etcd-2"]`)
	c.spared = "etcd-2"
	wantText(t, "the apply", c.tofu(1, "apply", "-auto-approve"), "would cost the quorum", "--prune")
	c.write("cluster.yaml", file)
	c.next["etcd-2"] = bed.AddMachine("successor", "etcd-2")

	t.Log("but not while another is down, even by a plan from before that")
	c.write("key.txt", c.identity)
	c.tofu(0, "plan", "-out=plan", "-var=unprotect=etcd-2", replace("etcd-2"))
	c.Expect(0, "member stop FILE etcd-3 KEY --yes --reason repair")
	wantText(t, "the apply", c.tofu(1, "apply", "plan"), "etcd-2 would cost the quorum")
	c.spared = ""
	c.Expect(0, "member safe-to-destroy FILE etcd-3 KEY")
	c.Expect(1, "member safe-to-destroy FILE etcd2 KEY", "has a member")
	c.Expect(0, "member safe-to-destroy FILE etcd-4 KEY --may-have-left")
	c.Expect(0, "member start FILE etcd-3 KEY")
	planAndApply("-var=unprotect=etcd-2", replace("etcd-2"))
	c.tofu(0, "plan", "-detailed-exitcode")
	bed.WaitForVoters(c.machines()...)
	bed.WaitForWrite(writer)
	bed.CheckWrites(writer, c.machines()...)
	c.Expect(0, "status FILE KEY")

	t.Log("a renewal is a change")
	c.Expect(0, "certs renew FILE KEY")
	wantText(t, "the plan", c.tofu(2, "plan", "-detailed-exitcode"), "~ certificates")

	t.Log("an old machine has another host key")
	m := c.running["etcd-3"]
	testbed.PowerOff(m)
	c.newHostKey(m)
	testbed.PowerOn(m)
	again := []string{"apply", "-auto-approve", "-replace=module.etcd.terraform_data.apply[0]"}
	wantText(t, "the apply", c.tofu(1, again...), "etcd-3: is up, but ssh does not accept its host key")

	t.Log("nor is it accepted by a checkout without known_hosts, after its first hour")
	must.Succeed(t, os.Remove(c.path("known_hosts")))
	c.write("terraform.tfstate", regexp.MustCompile(`"\d{4}(-\d\d-\d\dT[\d:]+Z")`).ReplaceAllString(c.read("terraform.tfstate"), `"2000$1`))
	wantText(t, "the apply", c.tofu(1, again...), "etcd-3: is up, but ssh does not accept its host key")
}
