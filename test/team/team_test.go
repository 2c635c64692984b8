//go:build linux

package team

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/ops/usage"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	jump      = "ssh: {jump: " + testbed.JumpHost + "}"
	staggered = "updates: {strategy: staggered}"
	admin     = " --credentials clients/admin"
)

func installEtcdctl(m *testbed.Machine, version string) {
	m.Hook("etcdctl", `exec `+testbed.Program("etcdctl", version)+` "$@"`)
}

// withoutSecrets leaves the cluster file, the lock file and the clients' directories, until undo is called.
func withoutSecrets(t *testing.T, bed *testbed.Bed) (undo func()) {
	must.Succeed(t, os.CopyFS(filepath.Join(bed.Dir, "clients"), os.DirFS(bed.Out("clients"))))
	away := t.TempDir()
	move := func(from, to string) {
		must.Succeed(t, exec.Command("mv", from+"/secrets", from+"/out", to).Run())
	}
	move(bed.Dir, away)
	return func() { move(away, bed.Dir) }
}

func TestDailyWorkThroughAJumpHostWithoutTheSecrets(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(3, jump, staggered))
	outsider, third := bed.Outsider(), bed.Machine("etcd-3")
	c := bed.ConsoleOn(outsider)
	c.Expect(1, "etcdctl -- version", "etcdctl is not in PATH")
	installEtcdctl(outsider, "3.6")
	c.Expect(0, "etcdctl FILE -- put /app/config/a value", "via ssh", "OK")
	withoutSecrets(t, bed)
	lock := must.Get(os.ReadFile(filepath.Join(bed.Dir, "cluster.lock")))

	c.Expect(1, "status", "the secrets file is missing", "--credentials")
	if said := c.Await(0, "status"+admin, "via ssh", "test is healthy"); strings.Contains(said, "warning") {
		t.Error(said)
	}
	c.Expect(0, "backup --to saved.db"+admin, "saved saved.db")
	c.Expect(0, "usage"+admin, "/app/config/a", "the database of etcd-")
	if r := c.Run("doctor --json --bundle bundle.tar.gz" + admin); !strings.Contains(r.Stdout, "that takes the secrets") ||
		!strings.Contains(r.Stderr, "saved bundle.tar.gz") {
		t.Errorf("%+v", r)
	}
	c.Expect(0, "logs etcd-3 -n 1", "etcd-")
	c.Expect(1, "logs etcd-9", "no member is named")
	c.Expect(7, "ssh etcd-3 -- exit 7")
	for want, command := range map[string][]string{"$HOME a  b\n": {"echo", "$HOME", "a  b"}, "ETCD-3\n": {"tr a-z A-Z </etc/hostname"}} {
		if got := outsider.MustRun("etcdgen", append([]string{"ssh", "etcd-3", "--"}, command...)...); got != want {
			t.Errorf("%q printed %q", command, got)
		}
	}

	t.Log("each series of etcdctl, in a shell that was set up for another cluster")
	for _, version := range testbed.Versions {
		installEtcdctl(outsider, version)
		r := outsider.Run("env", strings.Fields("ETCDCTL_ENDPOINTS=https://other.test:1 ETCDCTL_KEY=none ETCDCTL_USER=a:b no_proxy=* "+
			"etcdgen etcdctl"+admin+" -- endpoint health --cluster")...)
		if r.Status != 0 || strings.Count(r.Stdout+r.Stderr, ".etcd.test:2379 is healthy") != 3 {
			t.Errorf("etcdctl %s: %+v", version, r)
		}
	}
	c.Expect(0, "etcdctl"+admin+" -- snapshot save own.db --endpoints "+third.ClientURL(), "Snapshot saved")
	if got := outsider.MustRun("bash", "-c", "etcdgen etcdctl"+admin+" -- put /in <<<piped >&2 && etcdgen etcdctl"+admin+" -- get /in"); !strings.Contains(got, "/in\npiped\n") {
		t.Errorf("got %q", got)
	}
	c.Expect(0, "etcdctl"+admin+" -- snapshot save any.db", "Snapshot saved")
	c.Expect(128, "etcdctl"+admin+" -- get")
	c.Expect(1, "etcdctl"+admin+" -- get a --cert other.crt", "--credentials")
	c.Expect(2, "etcdctl"+admin+" member list", "after --")

	t.Log("directly, and on a member")
	for via, from := range map[string]*testbed.Machine{"direct": bed.Operator, "local": third} {
		installEtcdctl(from, "3.6")
		bed.ConsoleOn(from).Expect(0, "etcdctl"+admin+" -- endpoint health --cluster", "via "+via)
	}
	bed.ConsoleOn(third).Expect(0, "logs etcd-3 -n 1", "etcd-")

	t.Log("a kill leaves no key, and no etcdctl")
	scratch := filepath.Join(bed.Dir, "scratch")
	must.Succeed(t, os.Mkdir(scratch, 0o700))
	watch := outsider.Command("env", append([]string{"TMPDIR=" + scratch, "HOME=" + scratch, "XDG_RUNTIME_DIR=" + scratch},
		testbed.Words("etcdgen etcdctl"+admin+" -- watch /app/config/a --rev 1")...)...)
	output := started(t, watch, "PUT")
	must.Succeed(t, watch.Process.Signal(syscall.SIGKILL))
	must.Get(io.ReadAll(output))
	if left := must.Get(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("%v were left behind", left)
	}

	t.Log("a member that is down")
	follow := outsider.Command("etcdgen", "logs", "etcd-3", "-f")
	output = started(t, follow, "ready to serve client requests")
	third.MustRun("systemctl", "stop", "etcd-member")
	await(t, output, "closed etcd server")
	must.Succeed(t, follow.Process.Signal(syscall.SIGTERM))
	must.Get(io.ReadAll(output))
	c.Await(0, "etcdctl"+admin+" -- get /app/config/a", "value")
	for range 5 {
		c.Expect(0, "etcdctl"+admin+" -- get /app/config/a", "value")
	}
	for _, flag := range []string{"", "--cluster"} {
		c.Await(1, "etcdctl --timeout 4s"+admin+" -- endpoint health "+flag, "warning: etcd-3: ", "etcd-3.etcd.test:2379 is unhealthy",
			"etcd-1.etcd.test:2379 is healthy", "etcd-2.etcd.test:2379 is healthy")
	}
	c.Expect(3, "status"+admin, "etcd-member.service is stopped")

	t.Log("no quorum")
	bed.Machine("etcd-2").MustRun("systemctl", "stop", "etcd-member")
	c.Await(0, "usage"+admin, "no quorum", "/app/config/a")
	c.Await(0, "etcdctl"+admin+" -- get /app/config/a --consistency s", "value")
	c.Expect(0, "backup --to last.db"+admin, "saved last.db")

	if _, err := os.Stat(filepath.Join(bed.Dir, "secrets")); err == nil ||
		string(lock) != string(must.Get(os.ReadFile(filepath.Join(bed.Dir, "cluster.lock")))) {
		t.Error("secrets were made, or the lock file has changed")
	}
}

// started gives the output of a command after a line with the text. It ends once all that can write to it have.
func started(t *testing.T, cmd *exec.Cmd, text string) *bufio.Reader {
	output := bufio.NewReader(must.Get(cmd.StdoutPipe()))
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	await(t, output, text)
	return output
}

func await(t *testing.T, output *bufio.Reader, text string) {
	t.Helper()
	for line, err := "", error(nil); !strings.Contains(line, text); line, err = output.ReadString('\n') {
		must.Succeed(t, err)
	}
}

func TestEachKindOfClientGetsItsOwnPermissions(t *testing.T) {
	t.Parallel()
	const clients = "clients:\n  - {name: app, write: [/app/]}\n  - {name: web, auth: password, write: [/web/]}"
	bed := testbed.Start(t, testbed.Config(1, staggered, clients, "  - {name: job}"))
	c := bed.Console()
	installEtcdctl(bed.Operator, "3.6")
	undo := withoutSecrets(t, bed)
	as := func(client, command string) string {
		return strings.Replace(command, "AS", "--credentials clients/"+client, 1)
	}

	for _, client := range []string{"admin", "job", "app"} {
		if said := c.Expect(0, as(client, "status AS"), "test is healthy"); strings.Contains(said, "warning") {
			t.Error(said)
		}
	}
	for _, client := range []string{"app", "web"} {
		c.Expect(0, as(client, fmt.Sprintf("etcdctl AS -- put /%s/a/b value", client)), "OK")
		c.Expect(1, as(client, "etcdctl AS -- put /other value"), "permission denied")
	}
	c.Expect(1, as("web", "status AS"), "auth: password")
	c.Expect(1, as("app", "usage AS"), "may not read", "--prefix")
	c.Expect(1, as("app", "backup AS --to app.db"), "full access")
	c.Expect(0, as("job", "backup AS --to job.db"), "saved")
	var report usage.Report
	must.Succeed(t, json.Unmarshal([]byte(c.Run(as("app", "usage AS --prefix /app/ --json")).Stdout), &report))
	if report.Keys != 1 || report.Bytes != int64(len("/app/a/b"+"value")) || report.Prefixes[0].Prefix != "/app/a/" {
		t.Errorf("%+v", report)
	}

	t.Log("another cluster than the recorded one")
	path := filepath.Join(bed.Dir, "cluster.lock")
	before := must.Get(os.ReadFile(path))
	must.Succeed(t, os.WriteFile(path, regexp.MustCompile(`(etcdCluster:\s+id: )\S+`).ReplaceAll(before, []byte("${1}abc")), 0o644))
	c.Expect(1, as("admin", "etcdctl AS --timeout 3s -- put a b"), "runs in the cluster")
	must.Succeed(t, os.WriteFile(path, before, 0o644))

	t.Log("a client that was revoked, with the lock file from before and from after")
	undo()
	bed.Render(testbed.Config(1, staggered, clients))
	bed.Apply()
	c.Expect(1, as("job", "status AS"), "the certificate of job was revoked")
	if said := c.Expect(0, as("admin", "status AS")); strings.Contains(said, "revoked") {
		t.Error(said)
	}
	must.Succeed(t, os.WriteFile(path, before, 0o644))
	c.Expect(1, as("job", "etcdctl AS --timeout 3s -- get a"), "no member can be used: etcd-1: ")
	c.Expect(1, as("job", "etcdctl AS --timeout 3s -- endpoint health"), "warning: etcd-1: ", "revoked")
}
