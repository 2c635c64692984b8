// Package architecture tests the rules that hold between the parts of the source tree.
package architecture

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

const internal = "github.com/etcdgen/etcdgen/internal/"

// impure is the code that reaches a cluster, starts a process or holds the keys.
var impure = []string{
	internal + "access", internal + "ops/fleet", internal + "secrets",
	"go.etcd.io/etcd/client/v3", "google.golang.org/grpc", "os/exec",
}

// A rule keeps packages from importing some paths and all below them, directly or through others.
type rule struct {
	// packages are patterns of go list, below internal/.
	packages  []string
	forbidden []string
}

var rules = map[string]rule{
	"render cannot ask a running cluster": {
		[]string{"spec/...", "render/..."}, []string{internal + "access", internal + "health", internal + "ops"},
	},
	"spec is below render": {[]string{"spec/..."}, []string{internal + "render"}},
	"what spec uses does not need spec": {
		[]string{"butane/...", "etcdconfig", "awsprofile", "agent/settings", "backup/target"}, []string{internal + "spec"},
	},
	"the judge is pure": {[]string{"health/...", "rbac/...", "member/..."}, impure},
	"the planner is pure, though it renders with the secrets": {
		[]string{"planner/...", "delivery/..."},
		slices.DeleteFunc(slices.Clone(impure), func(path string) bool { return path == internal+"secrets" }),
	},
	"the agent has no part of a trial": {[]string{"agent/..."}, []string{internal + "trial", "gvisor.dev"}},
	"the agent has neither SSH nor the secrets": {
		[]string{"agent/..."}, []string{internal + "access/ssh", internal + "access/remote", internal + "secrets"},
	},
}

func TestImports(t *testing.T) {
	for name, rule := range rules {
		t.Run(name, func(t *testing.T) {
			for _, violation := range rule.violations(t) {
				t.Error(violation)
			}
		})
	}
}

// The commands do import all of that, so a path that is misspelt or has moved shows here.
func TestEachForbiddenImportIsFoundWhereItExists(t *testing.T) {
	found := rule{[]string{"../cmd/etcdgen"}, nil}.imports(t)["github.com/etcdgen/etcdgen/cmd/etcdgen"]
	for name, rule := range rules {
		for _, path := range rule.forbidden {
			if !slices.ContainsFunc(found, isWithin(path)) {
				t.Errorf("%s: nothing imports %s, so the rule cannot fail", name, path)
			}
		}
	}
}

func (r rule) violations(t *testing.T) (all []string) {
	for name, imported := range r.imports(t) {
		for _, path := range r.forbidden {
			if i := slices.IndexFunc(imported, isWithin(path)); i >= 0 {
				all = append(all, name+" imports "+imported[i]+", directly or through another package")
			}
		}
	}
	return all
}

func isWithin(path string) func(string) bool {
	return func(imported string) bool { return strings.HasPrefix(imported+"/", path+"/") }
}

// imports maps each of the rule's packages to all that it depends on.
func (r rule) imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	for _, pattern := range r.packages {
		var stderr strings.Builder
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./internal/"+pattern)
		list.Dir, list.Stderr = clustertest.Root(), &stderr
		output, err := list.Output()
		if err != nil || len(output) == 0 {
			t.Fatalf("go list finds no package for %s: %v\n%s", pattern, err, &stderr)
		}
		for line := range strings.Lines(string(output)) {
			packages := strings.Fields(line)
			all[packages[0]] = packages[1:]
		}
	}
	return all
}
