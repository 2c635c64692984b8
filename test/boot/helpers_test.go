//go:build linux

// Package boot tests the ways in which configs reach machines, with the real
// etcdgen, dnsmasq, iPXE and OpenTofu: network boot and Terraform.
package boot

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) { netlab.Main(withProgram{m}) }

// etcdgen is the program's path.
var etcdgen string

// withProgram builds etcdgen before the tests run.
type withProgram struct{ *testing.M }

func (m withProgram) Run() int {
	if testing.Short() {
		fmt.Println("-short leaves out this package, which runs its servers and installers in namespaces")
		return 0
	}
	dir, err := os.MkdirTemp("", "etcdgen")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }()
	etcdgen = filepath.Join(dir, "etcdgen")
	if build := finish(exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w",
		"-o", etcdgen, "../../cmd/etcdgen")); build.status != 0 {
		fmt.Fprintln(os.Stderr, build.stderr)
		return 1
	}
	return m.M.Run()
}

// waitTimeout only ends a test that has failed anyway.
const waitTimeout = 4 * time.Minute

const (
	sshKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY"
	// common ends in the list of members, to which a test may add.
	common = `name: prod
domain: etcd.test
sshKeys: ["` + sshKey + `"]
members:
  - {name: a, ip: 10.20.0.11, mac: "52:54:00:AA:00:11"}
  - {name: b, ip: 10.20.0.12, mac: 52-54-00-aa-00-12}
`
	bootURL = "http://10.20.0.2:8080"
	live    = "dataDisk: /dev/vdb\npxe: {url: \"" + bootURL + "\", version: 1.2.3}\n"
	install = "pxe: {url: \"" + bootURL + "\", version: 1.2.3, installDisk: /dev/vda}\n"
	flatcar = "os: flatcar\n"
	macOfA  = "52-54-00-aa-00-11"
)

// pxeClusters is both systems, booted both ways.
var pxeClusters = map[string]string{
	"fcos live": common + live, "fcos install": common + install,
	"flatcar live": common + live + flatcar, "flatcar install": common + install + flatcar,
}

func wantText(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

// A directory is a test's own directory.
type directory struct {
	t   testing.TB
	dir string
}

func newDirectory(t testing.TB) directory { return directory{t, t.TempDir()} }

// rendered is a directory with cluster.yaml, after its first render.
func rendered(t testing.TB, config string) directory {
	t.Helper()
	f := newDirectory(t)
	f.render(config)
	return f
}

func (f directory) render(config string, flags ...string) {
	f.t.Helper()
	f.write("cluster.yaml", config)
	f.run(etcdgen, append([]string{"render", "cluster.yaml"}, flags...)...)
}

func (f directory) path(name string) string { return filepath.Join(f.dir, name) }

func (f directory) read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	must.Succeed(f.t, err)
	return string(data)
}

// write makes an executable file if text starts with #!.
func (f directory) write(name, text string) {
	f.t.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(text, "#!") {
		mode = 0o700
	}
	// A process forked meanwhile would hold the file open, and keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must.Succeed(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must.Succeed(f.t, os.WriteFile(f.path(name), []byte(text), mode))
}

// files is every file under name, by its path from there.
func (f directory) files(name string) map[string]string {
	f.t.Helper()
	files := map[string]string{}
	must.Succeed(f.t, fs.WalkDir(os.DirFS(f.path(name)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = f.read(filepath.Join(name, path))
		}
		return err
	}))
	return files
}

func (f directory) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = f.dir
	return cmd
}

func (f directory) run(program string, args ...string) string {
	f.t.Helper()
	return finish(f.command(program, args...)).ok(f.t)
}

// An outcome is how a program ended.
type outcome struct {
	stdout, stderr string
	status         int
}

func finish(cmd *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return outcome{stderr: err.Error(), status: -1}
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (o outcome) ok(t testing.TB) string {
	t.Helper()
	if o.status != 0 {
		t.Fatalf("exit status %d\n%s%s", o.status, o.stdout, o.stderr)
	}
	return o.stdout
}

// A process runs until its test ends, and logs to a file.
type process struct {
	*exec.Cmd
	logs directory
}

func start(t testing.TB, cmd *exec.Cmd) process {
	t.Helper()
	p := process{cmd, newDirectory(t)}
	log, err := os.Create(p.logs.path("log"))
	must.Succeed(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must.Succeed(t, cmd.Start())
	t.Cleanup(p.stop)
	return p
}

func (p process) stop() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p process) log() string { return p.logs.read("log") }

func (p process) waitFor(text string) {
	p.logs.t.Helper()
	netlab.Eventually(p.logs.t, waitTimeout, fmt.Sprintf("%q", text), func() error {
		if log := p.log(); !strings.Contains(log, text) {
			return fmt.Errorf("the log so far:\n%s", log)
		}
		return nil
	})
}

// unpack is what an Ignition config puts on a machine: a file's content, a
// link's "-> target", a unit's text under its bare name.
func unpack(t testing.TB, ignition string) map[string]string {
	t.Helper()
	// This reader, like matchbox, takes nothing newer than spec 3.4.
	config, report, err := v3_4.Parse([]byte(ignition))
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("not a valid Ignition 3.4 config: %v %s", err, report)
	}
	machine := map[string]string{}
	for _, file := range config.Storage.Files {
		url, err := dataurl.DecodeString(*file.Contents.Source)
		must.Succeed(t, err)
		if compression := file.Contents.Compression; compression != nil && *compression == "gzip" {
			r, err := gzip.NewReader(bytes.NewReader(url.Data))
			must.Succeed(t, err)
			url.Data, err = io.ReadAll(r)
			must.Succeed(t, err)
		}
		machine[file.Path] = string(url.Data)
	}
	for _, link := range config.Storage.Links {
		machine[link.Path] = "-> " + *link.Target
	}
	for _, unit := range config.Systemd.Units {
		machine[unit.Name] = *unit.Contents
	}
	return machine
}

// holdsKey looks for a private key in text, also under Ignition's encodings.
func holdsKey(t testing.TB, text string) bool {
	t.Helper()
	if strings.HasPrefix(text, `{"ignition"`) {
		for _, content := range unpack(t, text) {
			if holdsKey(t, content) {
				return true
			}
		}
	}
	return strings.Contains(text, "PRIVATE KEY")
}
