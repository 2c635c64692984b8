//go:build linux

package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const fakeRule = `
resource "terraform_data" "%s" {
%s
  input            = each.value
  triggers_replace = %s
%s
}
`

// The members move to a new port one at a time, and meanwhile need both.
func TestTheExamplesCloseAPortOnlyAfterTheApply(t *testing.T) {
	t.Parallel()
	var (
		block     = regexp.MustCompile(`(?ms)^resource "(\w+)" "(\w+)" \{\n(.*?)^\}`)
		port      = regexp.MustCompile(`module\.etcd\.\w+_port`)
		forEach   = regexp.MustCompile(`(?m)^  for_each = .*`)
		lifecycle = regexp.MustCompile(`(?ms)^  lifecycle \{\n.*?^  \}`)
		after     = regexp.MustCompile(`(?s)after += \[.*?\]`)
	)
	var rules, names []string
	// For a new port, Vultr's provider replaces a rule, and Amazon's changes it in place.
	for cloud, replacedBy := range map[string]string{"vultr": "each.value", "aws": "null"} {
		var text string
		for _, file := range must.Get(filepath.Glob(filepath.Join(examples, cloud, "*.tf"))) {
			text += string(must.Get(os.ReadFile(file)))
		}
		for _, found := range block.FindAllStringSubmatch(text, -1) {
			address, name, body := found[1]+"."+found[2], cloud+"_"+found[2], found[3]
			if !port.MatchString(body) {
				continue
			}
			if !forEach.MatchString(body) || !strings.Contains(after.FindString(text), address) {
				t.Errorf("%s has no rule of its own for each port, or the module does not wait for it", address)
				continue
			}
			rules = append(rules, fmt.Sprintf(fakeRule, name, forEach.FindString(body), replacedBy, lifecycle.FindString(body)))
			names = append(names, "terraform_data."+name)
		}
	}
	f := rendered(t, common+"ssh: {config: ssh_config}\n")
	must.Succeed(t, os.CopyFS(f.path("module"), os.DirFS(examples+"/module")))
	f.write("module/apply.sh", "test ! -e fail\n")
	f.write("main.tf", `module "etcd" {
  source   = "./module"
  config   = "cluster.yaml"
  machines = { a = { id = "1" }, b = { id = "2" } }
  after    = [`+strings.Join(names, ", ")+"]\n}"+strings.Join(rules, ""))
	f.initTofu()
	f.tofu("apply", "-auto-approve").ok(t)

	closed := regexp.MustCompile(`terraform_data\.(aws|vultr)_.*: (Destroying|Modifying)`)
	f.write("cluster.yaml", f.read("cluster.yaml")+"etcd: {clientPort: 12379, peerPort: 12380}\n")
	f.write("fail", "")
	failed := f.tofu("apply", "-auto-approve")
	if wantText(t, "an apply that fails", failed.stderr, "local-exec provisioner error"); closed.MatchString(failed.stdout) {
		t.Errorf("an apply that failed has closed a port: %s", closed.FindAllString(failed.stdout, -1))
	}
	must.Succeed(t, os.Remove(f.path("fail")))
	before, later, _ := strings.Cut(f.tofu("apply", "-auto-approve").ok(t), "terraform_data.apply[0]: Creation complete")
	if closed.MatchString(before) || !closed.MatchString(later) {
		t.Errorf("the next has closed %s before it applied, and %s afterwards", closed.FindAllString(before, -1), closed.FindAllString(later, -1))
	}
}
