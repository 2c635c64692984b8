// Package cli tests the etcdgen program as its users run it, on files alone.
package cli

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestMain(m *testing.M) {
	bin, err := os.MkdirTemp("", "etcdgen-cli")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin) //nolint:errcheck // a temporary directory
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "../../cmd/etcdgen")
	if output, err := build.CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
	if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// testKey finds a script's own test among its values.
type testKey struct{}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// make-ca NAME writes NAME.crt and NAME.key, as another tool would have made them.
			"make-ca": func(ts *testscript.TestScript, _ bool, args []string) {
				testca.Make(ts.Value(testKey{}).(testing.TB), ts.MkAbs("."), args[0],
					testca.Request{Key: testca.PKCS1, Extensions: []string{"keyUsage=keyCertSign"}})
			},
			// exits CODE ARG... runs etcdgen, and wants that exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("etcdgen", args[1:]...)); ok {
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d", code)
				}
			},
		},
	})
}

func command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("etcdgen", args...)
	cmd.Dir = dir
	return cmd
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := command(dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("etcdgen %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func writeCluster(t *testing.T, dir, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func clusterOf(members int) string {
	return "name: demo\ndomain: etcd.test\nplatform: vultr\n" + clustertest.Numbered(members)
}

// filesIn maps each path under dir to its content.
func filesIn(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must.Get(os.ReadFile(filepath.Join(dir, path))))
		}
		return err // a directory that is not there has no files
	})
	return files
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	subcommand := regexp.MustCompile(`(?m)^  ([a-z]+) `)
	seen := 0
	var check func(path ...string)
	check = func(path ...string) {
		seen++
		help := run(t, ".", append(path[:len(path):len(path)], "--help")...)
		if _, example, _ := strings.Cut(help, "\nExamples:\n"); !strings.Contains(example,
			strings.Join(append([]string{"etcdgen"}, path...), " ")) {
			t.Errorf("etcdgen %s has no example", path)
		}
		_, list, _ := strings.Cut(help, " Commands:\n")
		list, _, _ = strings.Cut(list, "\nFlags:\n")
		for _, m := range subcommand.FindAllStringSubmatch(list, -1) {
			check(append(path, m[1])...)
		}
	}
	if check(); seen < 20 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestEveryReleasedCommandAndFlagIsStillThere(t *testing.T) {
	for line := range strings.Lines(string(must.Get(os.ReadFile("../../testdata/format-1/commands.txt")))) {
		name, flags, _ := strings.Cut(line, ":")
		help := run(t, ".", append(strings.Fields(name), "--help")...)
		if !strings.Contains(help, "Usage:\n  etcdgen "+name) {
			t.Errorf("%s is gone", name)
		}
		for _, flag := range strings.Fields(flags) {
			// This one never had an effect.
			if name == "certs renew" && flag == "--yes" {
				continue
			}
			if !regexp.MustCompile(`(?m)^ +(-., )?` + flag + ` `).MatchString(help) {
				t.Errorf("%s has lost %s", name, flag)
			}
		}
	}
}
