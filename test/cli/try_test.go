//go:build linux || darwin

package cli

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

var qemuProgram = qemu.Host{Arch: runtime.GOARCH}.Program()

// Under these names, the test binary stands in for a trial's programs. Its guests never come up.
func init() {
	line := strings.Join(os.Args[1:], " ")
	switch filepath.Base(os.Args[0]) {
	case "ssh":
		must.Get(0, os.WriteFile(os.Getenv("FAKE_SSH_ARGUMENTS"), []byte(line), 0o600))
		os.Exit(255)
	case "qemu-img":
		must.Get(0, os.WriteFile(os.Args[len(os.Args)-2], nil, 0o600))
	case qemuProgram:
		fakeQEMU(line)
	default:
		return
	}
	os.Exit(0)
}

func fakeQEMU(line string) {
	values := func(pattern string) [][]string {
		return regexp.MustCompile(pattern+`([^, ]+)`).FindAllStringSubmatch(line, -1)
	}
	if line == "--version" {
		fmt.Println("QEMU emulator version", os.Getenv("FAKE_QEMU_VERSION"))
		return
	}
	if refusal := os.Getenv("FAKE_QEMU_REFUSAL"); refusal != "" {
		log.Fatal(refusal)
	}
	pidFile := values("-pidfile ")[0][1]
	must.Get(0, os.WriteFile(pidFile, []byte(strconv.Itoa(os.Getpid())), 0o600))
	must.Get(0, daemon.Hold(pidFile))
	for _, port := range values(`addr\.path=`) {
		defer must.Get(net.Dial("unix", port[1])).Close()
	}
	must.Get(0, os.WriteFile(values("logfile=")[0][1], []byte(os.Getenv("FAKE_CONSOLE")), 0o600))
	defer must.Get(net.Listen("unix", values(",path=")[0][1])).Close()
	// QEMU opens the disks and the accelerator only after it has made the console's socket.
	if refusal := os.Getenv("FAKE_QEMU_LATE_REFUSAL"); refusal != "" {
		time.Sleep(50 * time.Millisecond)
		log.Fatal(refusal)
	}
	time.Sleep(5 * time.Minute)
}

// A desk is a working directory with what a trial needs. Its path is too long for a socket's.
type desk struct {
	*testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	d := &desk{T: t, dir: filepath.Join(t.TempDir(), "it's 100% "+strings.Repeat("long ", 20))}
	// The firmware for arm64 is looked for beside QEMU's real file.
	d.write("bin/"+qemuProgram, string(must.Get(os.ReadFile(must.Get(os.Executable())))))
	d.write("share/qemu/edk2-aarch64-code.fd", "")
	for _, program := range []string{"ssh", "qemu-img"} {
		must.Succeed(t, os.Symlink(qemuProgram, d.path("bin/"+program)))
	}
	d.write("system.qcow2", string(mirror.QCOW2Header(1<<30)))
	d.write("etcd.tar", string(mirror.ImageArchive(etcdconfig.DefaultVersion.Image(), runtime.GOARCH, "etcd")))
	d.write("one.yaml", clustertest.WithLogin("name: prod\ndomain: etcd.test\ndataDisk: /dev/sdb\nmembers:\n  - {name: a, ip: 10.20.0.11}\n"))
	d.env = []string{
		"PATH=" + d.path("bin"), "ETCDGEN_CACHE=" + d.path("cache"), "FAKE_QEMU_VERSION=7.2.0", "FAKE_SSH_ARGUMENTS=" + d.path("ssh-arguments"),
		"FAKE_CONSOLE=Ignition has failed.\nEntering emergency mode.\n",
	}
	t.Cleanup(func() { _ = d.command("try", "down").Run() })
	// Only now: a program cannot be run while another test's child has it open for writing.
	t.Parallel()
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) read(name string) string { return string(must.Get(os.ReadFile(d.path(name)))) }

func (d *desk) write(name, content string) {
	must.Succeed(d, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	must.Succeed(d, os.WriteFile(d.path(name), []byte(content), 0o700))
}

func (d *desk) command(args ...string) *exec.Cmd {
	cmd := command(d.dir, args...)
	cmd.Env = d.env
	return cmd
}

// want runs etcdgen, and wants that exit code and those texts.
func (d *desk) want(code int, args []string, texts ...string) {
	d.Helper()
	cmd := d.command(args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		d.Fatalf("etcdgen %s: %v\n%s", args, cmd.ProcessState, output)
	}
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			d.Errorf("etcdgen %s does not say %q:\n%s", args, text, output)
		}
	}
}

func up(more ...string) []string {
	return append([]string{"try", "up", "one.yaml", "--image", "system.qcow2", "--etcd-archive", "etcd.tar", "--memory", "1GiB"}, more...)
}

func words(line string) []string { return strings.Fields(line) }

// upAndFail leaves a running trial.
func (d *desk) upAndFail() {
	d.Helper()
	d.want(1, up(), "  Ignition has failed.\n", "a: its boot has failed", "`etcdgen try down`")
}

// watch tells whether the process that holds a lock now still runs, even once the file is gone.
func (d *desk) watch(lock string) (pid int, runs func() bool) {
	file := must.Get(os.Open(d.path("trial/machines/" + lock)))
	d.Cleanup(func() { _ = file.Close() })
	holder := func() int {
		query := syscall.Flock_t{Type: syscall.F_WRLCK}
		if must.Succeed(d, syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &query)); query.Type == syscall.F_UNLCK {
			return 0
		}
		return int(query.Pid)
	}
	if pid = holder(); pid == 0 {
		d.Fatalf("nothing holds %s", lock)
	}
	return pid, func() bool { return holder() == pid }
}

func (d *desk) awaitEnd(runs func() bool) {
	d.Helper()
	netlab.Eventually(d, time.Minute, "the process to end", func() error {
		if runs() {
			return errors.New("it runs")
		}
		return nil
	})
}

func (d *desk) wantNoTrial() {
	d.Helper()
	if left, _ := os.ReadDir(d.path("trial")); len(left) > 0 {
		d.Errorf("%s is left", left)
	}
}

func TestATrialsMachinesArePoweredAndWiped(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	d.want(1, up(), "there is a trial in trial already")
	d.want(0, words("try console a"), "Entering emergency mode.")
	d.want(1, words("try kill b"), `no member is named "b"`)
	d.want(0, words("try isolate A"), "`etcdgen try heal a`")
	d.want(0, words("try heal a"))

	_, runs := d.watch("a.pid")
	d.write("trial/machines/a.qcow2", "data")
	d.write("trial/machines/a.data", "data")
	if d.want(0, words("try start a"), "is on already"); !runs() {
		t.Error("start has ended the machine")
	}
	if d.want(0, words("try kill a")); runs() {
		t.Error("kill has left the machine on")
	}
	d.env = append(d.env, "FAKE_QEMU_LATE_REFUSAL=Could not open backing file")
	d.want(1, words("try start a"), "Could not open backing file", "a: QEMU does not start")
	d.env = d.env[:len(d.env)-1]
	d.want(0, words("try start a"), "a is booting")
	if d.read("trial/machines/a.qcow2")+d.read("trial/machines/a.data") != "datadata" {
		t.Error("start has changed a disk")
	}

	_, runs = d.watch("a.pid")
	file := d.read("trial/cluster.yaml")
	d.write("trial/cluster.yaml", file+"backups: {to: s3://bucket/prod, encryptTo: []}\n")
	if d.want(1, words("try wipe a"), "backups.to: is not for a trial"); !runs() {
		t.Error("a wipe that was refused has ended the machine")
	}
	d.write("trial/cluster.yaml", strings.Replace(file, "members:\n", "members:\n  - {name: b, ip: 10.20.0.12}\n", 1))
	d.write("trial/machines/known_hosts", "a key")
	d.want(0, words("try wipe a"), "`etcdgen apply trial/cluster.yaml --wait ")
	if size := must.Get(os.Stat(d.path("trial/machines/a.data"))).Size(); runs() || size < 1<<30 ||
		d.read("trial/machines/a.qcow2")+d.read("trial/machines/known_hosts") != "" {
		t.Error("wipe has left the machine, a disk or its host key")
	}
	d.want(0, words("try start b"), "b is booting with blank disks")

	_, guestRuns := d.watch("b.pid")
	_, networkRuns := d.watch("the_network.lock")
	d.write("trial/mine.txt", "mine")
	d.want(0, words("try down"), "such as mine.txt")
	if files := filesIn(d.path("trial")); guestRuns() || networkRuns() || len(files) != 1 {
		t.Errorf("down has left a process, or %d files", len(files))
	}
}

func TestCommandsOnATrialGoOnlyIntoIt(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	d.want(255, words("ssh trial/cluster.yaml a"))
	if args := d.read("ssh-arguments"); !strings.Contains(args, "-F trial/machines/ssh_config") {
		t.Errorf("ssh got: %s", args)
	}
	d.write("cluster.yaml", d.read("one.yaml"))
	for _, line := range []string{"member reset a --yes", "ssh a -- reboot", "render"} {
		d.want(2, words(line), "name the file that you mean: trial/cluster.yaml")
	}
	d.want(0, words("validate cluster.yaml"))
	for _, line := range []string{"backup list --from s3://bucket/prod", "backup list", "backup --to s3://bucket/prod"} {
		d.want(1, words(line+" trial/cluster.yaml"), "a trial uses no store")
	}

	// This machine's own ports are not in the trial.
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	d.want(1, words("try connect "+host+" "+port), "is not in the trial's network")

	// The shell gets each path of the ProxyCommand as one word. The registry answers plain HTTP with an error.
	proxy := regexp.MustCompile(`ProxyCommand (.*)`).FindStringSubmatch(d.read("trial/machines/ssh_config"))[1]
	connect := exec.Command("sh", "-c", strings.NewReplacer("%%", "%", "%h", "gcr.io", "%p", "443").Replace(proxy))
	connect.Stdin = strings.NewReader("GET / HTTP/1.0\r\n\r\n")
	if output, err := connect.CombinedOutput(); !strings.Contains(string(output), "400 Bad Request") {
		t.Errorf("%s: %v\n%s", proxy, err, output)
	}

	pid, runs := d.watch("the_network.lock")
	must.Succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	d.awaitEnd(runs)
	for _, via := range []string{"auto", "direct", "local", "ssh", "kube"} {
		d.want(1, words("status trial/cluster.yaml --via "+via), "the trial in trial is not running")
	}
	_, runs = d.watch("a.pid")
	if d.want(0, words("try start a"), "a is booting"); runs() {
		t.Error("a machine without a network still runs")
	}
}

// Another trial may take the place that it had.
func TestSSHFollowsATrialThatIsMoved(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	at := "trial"
	t.Cleanup(func() { _ = d.command("try", "down", "--dir", at).Run() })
	move := func(to string) {
		must.Succeed(t, os.Rename(d.path(at), d.path(to)))
		at = to
	}
	follows := func() error {
		if config := d.read(at + "/machines/ssh_config"); strings.Count(config, "long /"+at) != 4 {
			return errors.New(config)
		}
		return nil
	}
	move("running")
	netlab.Eventually(t, 20*time.Second, "the ssh config to follow", follows)

	move("trial")
	pid, runs := d.watch("the_network.lock")
	must.Succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	d.awaitEnd(runs)
	move("stopped")
	d.want(0, words("try start a --dir stopped"))
	must.Succeed(t, follows())
}

func TestATrialLeavesProductionsFilesAlone(t *testing.T) {
	d := newDesk(t)
	d.write("prod/cluster.yaml", d.read("one.yaml"))
	d.want(0, words("render prod/cluster.yaml"))
	production := filesIn(d.path("prod"))
	d.write("trial/machines/etcdgen-trial.json", "{}")
	d.write("trial/cluster.yaml", d.read("one.yaml"))
	must.Succeed(t, os.Symlink("../prod/cluster.yaml", d.path("trial/link.yaml")), os.Symlink("../prod", d.path("trial/up")))
	refused := func(line, text string) {
		t.Helper()
		output, _ := d.command(words(line)...).CombinedOutput()
		now := filesIn(d.path("prod"))
		if changed := !maps.Equal(production, now); changed || !strings.Contains(string(output), text) {
			t.Errorf("etcdgen %s (production changed: %t):\n%s", line, changed, output)
		}
		production = now
	}
	refused("certs renew trial/link.yaml", "is a symbolic link")
	refused("certs renew trial/cluster.yaml --secrets prod/secrets/prod.yaml", "is outside the trial")
	refused("certs renew trial/cluster.yaml --secrets trial/up/secrets/prod.yaml", "is outside the trial")
	refused("certs renew trial/cluster.yaml --secrets trial/up/../prod/secrets/prod.yaml", "is outside the trial")
	must.Succeed(t, os.Symlink("trial/machines", d.path("inside")))
	refused("certs renew inside/../cluster.yaml --secrets prod/secrets/prod.yaml", "is outside the trial")

	must.Succeed(t, os.RemoveAll(d.path("trial/cluster.lock")))
	d.want(0, words("render trial/cluster.yaml --secrets trial/secrets/prod.yaml --out trial/other"))
	refused("render trial/cluster.yaml --out prod/out/prod", "is outside the trial")
	refused("render trial/cluster.yaml --out trial/up/../prod/out/prod", "is outside the trial")
	must.Succeed(t, os.Symlink("../trial/cluster.yaml", d.path("prod/link.yaml")), os.RemoveAll(d.path("prod/secrets")))
	production = filesIn(d.path("prod"))
	refused("render prod/link.yaml", "is a symbolic link")
}

func TestProductionsFileIsRefusedBelowATrial(t *testing.T) {
	d := newDesk(t)
	d.write("trial/machines/etcdgen-trial.json", "{}")
	d.write("trial/old/prod/cluster.yaml", d.read("one.yaml"))
	must.Succeed(t, os.Symlink("trial/old", d.path("old")), os.Symlink("trial/old/prod/cluster.yaml", d.path("link.yaml")),
		os.Symlink("..", d.path("trial/up")))
	for _, file := range []string{"trial/old/prod/cluster.yaml", "old/prod/cluster.yaml", "link.yaml", "trial/up/one.yaml"} {
		d.want(1, []string{"ssh", file, "a"}, "is in a subdirectory of the trial")
	}
	below := &desk{T: t, dir: d.path("trial/old/prod"), env: d.env}
	below.want(1, words("ssh a"), "is in a subdirectory of the trial")
	d.want(255, words("ssh trial/../one.yaml a"))
	d.want(1, up("--dir", "trial/inner"), "trial/inner: is inside the trial")
}

// A trial's down would remove them.
func TestProductionKeepsNoFilesInATrial(t *testing.T) {
	d := newDesk(t)
	d.write("trial/machines/etcdgen-trial.json", "{}")
	d.want(1, words("render one.yaml --secrets trial/secrets/prod.yaml"), "is inside the trial")
	d.want(1, words("render one.yaml --out trial/out/prod"), "is inside the trial")
	d.want(1, words("render one.yaml --out trial"), "is inside the trial")
	d.want(0, words("render one.yaml --out trial/../other"))
}

func TestALinkToATrialsMachinesMakesNoTrial(t *testing.T) {
	d := newDesk(t)
	d.write("trial/machines/etcdgen-trial.json", "{}")
	d.write("prod/cluster.yaml", d.read("one.yaml"))
	d.want(0, words("render prod/cluster.yaml"))
	must.Succeed(t, os.Symlink("../trial/machines", d.path("prod/machines")))
	d.want(1, words("try down --dir prod"), "is not a trial's directory")
	must.Get(os.Stat(d.path("prod/secrets/prod.yaml")))
	d.want(2, words("status"), "trial/cluster.yaml for the trial")
}

// Without the marker, the next down would refuse the disks, which may have production's data.
func TestDownThatIsCutOffLeavesNoDiskWithoutTheMarker(t *testing.T) {
	d := newDesk(t)
	for i := range 4000 {
		// A directory may be listed in either order.
		if d.write(fmt.Sprintf("trial/machines/m%d.qcow2", i), ""); i == 2000 {
			d.write("trial/machines/etcdgen-trial.json", "{}")
		}
	}
	down := d.command("try", "down")
	must.Succeed(t, down.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if _, err := os.Stat(d.path("trial/machines/etcdgen-trial.json")); err != nil {
			break
		}
	}
	_, _ = down.Process.Kill(), down.Wait() // it may have finished
	output, _ := d.command("try", "down").CombinedOutput()
	if disks := must.Get(filepath.Glob(d.path("trial/machines/*.qcow2"))); len(disks) > 0 {
		t.Errorf("%d disks are left:\n%s", len(disks), output)
	}
}

func TestDownAfterACrashEndsOnlyItsOwnProcesses(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	pid, networkRuns := d.watch("the_network.lock")
	_, guestRuns := d.watch("a.pid")
	must.Succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	d.awaitEnd(networkRuns)
	// After a reboot, a stored number may be any program's.
	other := exec.Command("sleep", "300")
	must.Succeed(t, other.Start())
	d.write("trial/machines/gone.pid", strconv.Itoa(other.Process.Pid))
	d.write("trial/machines/etcdgen-trial.json", "{ cut off")

	if d.want(0, words("try down")); guestRuns() {
		t.Error("the guest still runs")
	}
	d.wantNoTrial()
	must.Succeed(t, other.Process.Signal(syscall.SIGTERM))
	if err := other.Wait(); !strings.Contains(err.Error(), "terminated") {
		t.Errorf("the other program has ended with: %v", err)
	}
	d.want(0, words("try down"), "there is no trial")
	d.want(1, words("try down --dir ."), "nothing was removed")
}

func TestDeletingATrialsDirectoryEndsIt(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	_, guestRuns := d.watch("a.pid")
	_, networkRuns := d.watch("the_network.lock")
	must.Succeed(t, os.RemoveAll(d.path("trial")))
	d.awaitEnd(guestRuns)
	d.awaitEnd(networkRuns)
}

func TestAnInterruptedTrialIsRemoved(t *testing.T) {
	d := newDesk(t)
	d.env = append(d.env, "FAKE_CONSOLE=")
	cmd := d.command(up()...)
	must.Succeed(t, cmd.Start())
	netlab.Eventually(t, time.Minute, "a login", func() error {
		_, err := os.Stat(d.path("ssh-arguments"))
		return err
	})
	_, runs := d.watch("a.pid")
	must.Succeed(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); err == nil || runs() {
		t.Errorf("up ends with %v, or the guest still runs", err)
	}
	d.wantNoTrial()
}

// Its disks may have production's data.
func TestARehearsalThatLosesItsTerminalIsRemoved(t *testing.T) {
	// A signal that this process ignores would be ignored by its children too.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangUps) })
	for name, c := range map[string]struct {
		before string
		hangUp bool
		// want is empty if nobody reads the output any more.
		want string
	}{
		"a hang-up":             {"", true, "error: interrupted"},
		"a hang-up under nohup": {"trap '' HUP; ", true, "its machine has stopped"},
		"a closed pipe":         {"", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			rehearse := d.command(append(words("try rehearse one.yaml one.yaml"), up()[3:]...)...)
			cmd := exec.Command("sh", append([]string{"-c", c.before + `exec "$0" "$@"`, rehearse.Path}, rehearse.Args[1:]...)...)
			cmd.Dir, cmd.Env = d.dir, append(d.env, "FAKE_CONSOLE=")
			pipe := must.Get(cmd.StderrPipe())
			must.Succeed(t, cmd.Start())
			lines := bufio.NewScanner(pipe)
			await := func(text string) {
				for lines.Scan() {
					if strings.Contains(lines.Text(), text) {
						return
					}
				}
				t.Errorf("it has not said %q", text)
			}
			await("a: booting")
			pid, runs := d.watch("a.pid")
			if c.hangUp {
				must.Succeed(t, cmd.Process.Signal(syscall.SIGHUP))
			} else {
				must.Succeed(t, pipe.Close())
			}
			if !c.hangUp || c.before != "" {
				_ = syscall.Kill(pid, syscall.SIGKILL) // the rehearsal may have ended it
			}
			if c.want != "" {
				await(c.want)
			}
			if err := cmd.Wait(); err == nil || runs() {
				t.Errorf("rehearse ends with %v, or the guest still runs", err)
			}
			d.wantNoTrial()
		})
	}
}

func TestASuspendedCommandLeavesALaterTrialAlone(t *testing.T) {
	for name, args := range map[string][]string{"up": up(), "rehearse": append(words("try rehearse one.yaml one.yaml"), up()[3:]...)} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			cmd := d.command(args...)
			cmd.Env = append(cmd.Env, "FAKE_CONSOLE=")
			lines := bufio.NewScanner(must.Get(cmd.StderrPipe()))
			must.Succeed(t, cmd.Start())
			t.Cleanup(func() { _ = cmd.Process.Kill() })
			for lines.Scan() && !strings.Contains(lines.Text(), "a: booting") {
				t.Log(lines.Text())
			}
			// This waits until the command has let go of the machines.
			d.want(0, words("try start a"), "is on already")
			must.Succeed(t, cmd.Process.Signal(syscall.SIGSTOP))
			d.want(0, words("try down"))
			d.upAndFail()
			_, runs := d.watch("a.pid")
			must.Succeed(t, errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Process.Signal(syscall.SIGCONT)))
			if err := cmd.Wait(); err == nil || !runs() {
				t.Errorf("it ends with %v, and the later trial's guest runs: %v", err, runs())
			}
		})
	}
}

func TestWhatCannotWorkLeavesNoTrial(t *testing.T) {
	d := newDesk(t)
	d.write("other.yaml", strings.Replace(d.read("one.yaml"), "name: prod", "name: other", 1))
	rehearse := func(line string) []string { return append(words("try rehearse one.yaml "+line), up()[3:]...) }
	d.want(1, up("--memory", "1PiB"), "each of 1 guests needs 1.0 PiB of memory")
	d.want(2, up("--memory", "2048"), "at least 1GiB")
	d.want(2, up("--os", "flatcar"), "a file has its own os")
	d.want(1, up("--dir", "."), "is not empty")
	d.want(1, up("--dir", "a$b"), "an ssh config cannot name")
	d.want(1, up("--image", "etcd.tar"), "is not a qcow2 image")
	d.want(1, up("--etcd-archive", "one.yaml"), "cannot be read as a tar archive")
	d.want(1, words("try start a"), "there is no trial in trial")
	d.want(1, rehearse("other.yaml --json"), "other.yaml:1:7: name: is prod in one.yaml", `"problems"`)
	d.write("clash.yaml", d.read("one.yaml")+"butane: clash.bu\n")
	d.write("clash.bu", "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/etcd/etcd.env}]}\n")
	d.want(1, rehearse("clash.yaml"), "clash.bu:3:")
	d.want(1, rehearse("one.yaml --from etcd.tar"), "etcd.tar")
	d.want(1, rehearse("one.yaml"), "a: its boot has failed", "removed the trial")
	d.wantNoTrial()

	d.env = append(d.env, "FAKE_QEMU_REFUSAL=no such device")
	d.want(1, up(), "no such device", "a: QEMU does not start")
	d.wantNoTrial()
	d.env = append(d.env, "FAKE_QEMU_VERSION=6.2.0")
	d.want(1, up(), "needs QEMU 7.2 or later")
	must.Succeed(t, os.Remove(d.path("bin/qemu-img")))
	d.want(1, up(), "not in PATH: qemu-img", " install ")
}

// A shell keeps the link in PWD, and ".." leads elsewhere from there.
func TestATrialFindsTheParentOfALinkedWorkingDirectory(t *testing.T) {
	d := newDesk(t)
	for _, dir := range []string{"real/", ""} {
		d.write(dir+"site.bu", "variant: fcos\nversion: 1.5.0\n")
	}
	d.write("real/work/one.yaml", d.read("one.yaml")+"butane: [../site.bu]\n")
	d.write("real/prod/secrets/prod.yaml", "mine")
	must.Succeed(t, os.Symlink("real/work", d.path("work")))
	linked := &desk{T: t, dir: d.path("work"), env: append(d.env, "PWD="+d.path("work"))}
	for _, name := range []string{"system.qcow2", "etcd.tar"} {
		linked.write(name, d.read(name))
	}
	t.Cleanup(func() { _ = linked.command("try", "down").Run() })

	linked.want(1, up("--dir", "../prod"), "is not empty")
	_ = linked.command("try", "down", "--dir", "../prod").Run() // it is to refuse
	if _, err := os.Stat(d.path("real/prod/secrets/prod.yaml")); err != nil {
		t.Error(err)
	}
	linked.want(1, up(), "the trial is still there")
	if file := linked.read("trial/cluster.yaml"); !strings.Contains(file, "/real/site.bu") {
		t.Errorf("the copy has another Butane file:\n%s", file)
	}
}

// To the system, link/.. is the parent of the link's target.
func TestATrialsPathsGoUpFromALinksTarget(t *testing.T) {
	d := newDesk(t)
	d.upAndFail()
	_, runs := d.watch("a.pid")
	d.write("real/work/mine.txt", "mine")
	d.write("real/system.qcow2", d.read("system.qcow2"))
	must.Succeed(t, os.Symlink("real/work", d.path("link")))
	t.Cleanup(func() { _ = d.command("try", "down", "--dir", "real/trial").Run() })

	for _, dir := range []string{"link/../trial", "missing/../trial"} {
		if _ = d.command("try", "down", "--dir", dir).Run(); !runs() {
			t.Fatalf("down --dir %s has ended another trial", dir)
		}
	}
	d.want(1, up("--dir", "link/../trial", "--image", "link/../system.qcow2"), "`etcdgen try down --dir real/trial`")
	if settings := d.read("real/trial/machines/etcdgen-trial.json"); !strings.Contains(settings, "/real/system.qcow2") {
		t.Errorf("the trial has another image:\n%s", settings)
	}
}
