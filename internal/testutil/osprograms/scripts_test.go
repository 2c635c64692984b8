package osprograms

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// calledOnlyOn has the programs that a script calls only after it has found out which system it is on.
var calledOnlyOn = map[string]spec.OS{
	"coreos-installer": spec.FCOS,
	"nmcli":            spec.FCOS,
	"setpriv":          spec.FCOS,
	"flatcar-install":  spec.Flatcar,
	"networkctl":       spec.Flatcar,
	"update-ssh-keys":  spec.Flatcar,
}

// This covers the branches that no other test runs. The testbed covers what it
// cannot see: commands in variables, and those that awk or socat start.
func TestScriptsUseOnlyWhatBothSystemsShip(t *testing.T) {
	for _, dir := range []string{"templates", "metadata", "internal/access/remote", "internal/access/route"} {
		t.Run(dir, func(t *testing.T) {
			scripts := scriptsIn(t, filepath.Join("../../..", dir))
			if len(scripts) == 0 {
				t.Fatal("found no scripts")
			}
			if dir == "internal/access/remote" {
				scripts[templates.Machine] = templates.Read(templates.Machine)
			}
			for _, problem := range check(t, scripts) {
				t.Error(problem)
			}
		})
	}
}

func TestWhatASystemLacksIsFound(t *testing.T) {
	for script, want := range map[string]string{
		`f() { if false; then x=$(python3 -V); fi; }`: "python3",
		`podman ps`:                          "podman, which is not in flatcar.yaml",
		`/usr/bin/perl -v`:                   "/usr/bin/perl",
		`exec timeout -k 1 3 nc -z host 1`:   "runs nc",
		`ls | xargs -r -n 1 shred`:           "shred",
		`trap 'pkill etcd' EXIT`:             "pkill",
		`setsid bash -c "dig $name"`:         "dig",
		`exec 3<>"/dev/tcp/$1/$2"`:           "no network redirections",
		`curl -s "telnet://$1" </dev/null`:   "libcurl-minimal",
		`f() { :; }; f; flock -w 5 9 # perl`: "",
		`command -v perl # not /dev/tcp`:     "",
	} {
		got := strings.Join(check(t, map[string]string{"script": script}), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

// check returns the problems of scripts that belong together. Any of them may
// call the functions of a part, which is a file without a #! line.
func check(t *testing.T, scripts map[string]string) (problems []string) {
	t.Helper()
	netlab.NeedLinux(t, "bash")
	builtins, err := exec.Command("bash", "-c", "compgen -b").Output()
	must.Succeed(t, err)

	usages := map[string]usage{}
	var inParts, inAll []string
	for name, text := range scripts {
		usages[name] = usageOf(t, name, text)
		inAll = append(inAll, usages[name].functions...)
		if !strings.HasPrefix(text, "#!") {
			inParts = append(inParts, usages[name].functions...)
		}
	}
	for _, system := range []spec.OS{spec.FCOS, spec.Flatcar} {
		available := append(Names(system), strings.Fields(string(builtins))...)
		available = append(available, member.AgentProgram)
		lacks := read(system).Lacks
		for name, u := range usages {
			functions := inAll
			if strings.HasPrefix(scripts[name], "#!") {
				functions = slices.Concat(u.functions, inParts)
			}
			for _, command := range u.commands {
				only, guarded := calledOnlyOn[command]
				if guarded && only != system || slices.Contains(functions, command) ||
					slices.Contains(available, command) {
					continue
				}
				problems = append(problems, fmt.Sprintf("%s runs %s, which is not in %s.yaml", name, command, system))
			}
			for _, feature := range lacks {
				if use := regexp.MustCompile(feature.Pattern).FindString(u.code); use != "" {
					problems = append(problems,
						fmt.Sprintf("%s uses %s, but on %s %s", name, use, system, feature.Reason))
				}
			}
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

var (
	unitCommand    = regexp.MustCompile(`(?m)^Exec\w+=[-+!]*(.*)$`)
	templateAction = regexp.MustCompile(`{{.*?}}`)
)

// scriptsIn finds shell code in script files, in the commands of units, and in Go constants named ...Script.
func scriptsIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	scripts := map[string]string{}
	must.Succeed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
			return err
		}
		data, err := os.ReadFile(path)
		switch text := string(data); {
		case strings.HasSuffix(path, ".sh"), strings.HasPrefix(text, "#!"), strings.HasPrefix(text, "# shellcheck"):
			scripts[path] = text
		case strings.HasSuffix(path, ".service"):
			for _, match := range unitCommand.FindAllStringSubmatch(text, -1) {
				scripts[path] += templateAction.ReplaceAllLiteralString(match[1], computed) + "\n"
			}
		case strings.HasSuffix(path, ".go"):
			addScriptConstants(t, scripts, path)
		}
		return err
	}))
	return scripts
}

func addScriptConstants(t *testing.T, scripts map[string]string, path string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	must.Succeed(t, err)
	for node := range ast.Preorder(file) {
		value, ok := node.(*ast.ValueSpec)
		if ok && len(value.Values) == 1 && strings.HasSuffix(value.Names[0].Name, "Script") {
			scripts[path+": "+value.Names[0].Name] = stringValue(t, value.Values[0])
		}
	}
}

func stringValue(t *testing.T, expr ast.Expr) string {
	t.Helper()
	switch expr := expr.(type) {
	case *ast.BinaryExpr:
		return stringValue(t, expr.X) + stringValue(t, expr.Y)
	case *ast.BasicLit:
		text, err := strconv.Unquote(expr.Value)
		must.Succeed(t, err)
		return text
	}
	return computed
}
