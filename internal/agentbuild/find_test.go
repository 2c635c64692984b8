package agentbuild

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/etcdgen/etcdgen"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const arch = runtime.GOARCH

// tiny is a release that builds in a moment.
func tiny(version, says string) Release {
	return Release{version, fstest.MapFS{
		"go.mod":              {Data: []byte("module tiny\n\ngo 1.26\n")},
		"cmd/etcdgen/main.go": {Data: []byte("package main\nvar version string\nfunc main() { print(version, ` " + says + "`) }\n")},
	}}
}

func quiet(string, ...any) {}

func TestAMissingAgentIsBuiltOnceAndThenNeedsNoGo(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("GOFLAGS", "-race") // which would fail without cgo
	finder := &Finder{release: tiny("v2", "new"), cache: cache}
	var builds atomic.Int32
	var members sync.WaitGroup
	for range 3 {
		members.Go(func() {
			if _, err := finder.Find(t.Context(), arch, func(string, ...any) { builds.Add(1) }); err != nil {
				t.Error(err)
			}
		})
	}
	if members.Wait(); builds.Load() != 1 {
		t.Errorf("%d builds", builds.Load())
	}

	t.Setenv("PATH", "")
	program := must.Get((&Finder{release: tiny("v2", "new"), cache: cache}).Find(t.Context(), arch, quiet))
	if runtime.GOOS == "linux" {
		if said := string(must.Get(exec.Command(program.Path).CombinedOutput())); said != "v2 new" {
			t.Errorf("the program says %q", said)
		}
	}
	must.Succeed(t, program.CheckUnchanged(), os.WriteFile(program.Path, []byte("an upgrade"), 0o755))
	if program.CheckUnchanged() == nil {
		t.Error("a replaced program would be installed")
	}
}

func TestAPackagedAgentIsTakenOnlyIfItIsOfTheSameSource(t *testing.T) {
	for _, place := range []string{"bin/agent", "lib/etcdgen"} {
		t.Run(place, func(t *testing.T) {
			root := t.TempDir()
			path := filepath.Join(root, place, FileName(arch))
			must.Succeed(t, tiny("v2", "new").Build(t.Context(), arch, path))
			t.Setenv("PATH", "")
			find := func(r Release) (Program, error) {
				return (&Finder{release: r, home: filepath.Join(root, "bin"), cache: t.TempDir()}).Find(t.Context(), arch, quiet)
			}
			if program, err := find(tiny("v2", "new")); program.Path != path {
				t.Errorf("found %v, %v", program, err)
			}
			for _, other := range []Release{tiny("v2", "edited"), tiny("v3", "new")} {
				if program, err := find(other); err == nil || !strings.Contains(err.Error(), "put go in your PATH") {
					t.Errorf("found %v, %v", program, err)
				}
			}
		})
	}
}

// If this fails, add a pattern to source.go at the root of the module.
func TestTheProgramCarriesAllOfItsSource(t *testing.T) {
	unpacked := t.TempDir()
	must.Succeed(t, Release{Source: etcdgen.Source}.unpack(unpacked))
	list := func(dir, arch string) []string {
		cmd := exec.Command("go", "list", "-buildvcs=false", "-deps", "-f",
			`{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`+
				`{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`, "./cmd/etcdgen")
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = append(cmd.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOWORK=off")
		return strings.Fields(string(must.Get(cmd.Output())))
	}
	for _, arch := range []string{"amd64", "arm64"} {
		for _, file := range list(clustertest.Root(), arch) {
			if _, err := fs.Stat(etcdgen.Source, strings.TrimPrefix(file, "github.com/etcdgen/etcdgen/")); err != nil {
				t.Error(err)
			}
		}
		// go list fails there if a pattern matched only tests.
		if len(list(unpacked, arch)) == 0 {
			t.Error("the unpacked source has no program")
		}
	}
}
