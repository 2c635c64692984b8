package netlab

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A Namespace stands for one machine: it has its own network, host name, mounts
// and an empty /run. Methods without an error result fail the test that made it.
type Namespace struct {
	t testing.TB
	// pid is the process that keeps the namespaces alive.
	pid int
}

// Where resolv.conf is a link into /run, its target has to exist to be mounted on.
const holderScript = `set -e
mount -t tmpfs -o mode=755 tmpfs /run
resolver=$(readlink -m /etc/resolv.conf)
case $resolver in /run/*) install -D -m 644 /dev/null "$resolver" ;; esac
ip link set lo up
echo ready
read -r _`

// New makes a namespace that has only loopback. When the test ends, so do the
// namespace and every process in it.
func New(t testing.TB) *Namespace {
	t.Helper()
	Isolated(t)
	Need(t, "ip", "mount", "nsenter")

	var log bytes.Buffer
	holder := exec.Command("sh", "-c", holderScript)
	holder.Stderr = &log
	unshare(holder)
	_, err := holder.StdinPipe() // stays open, and the script waits on it
	must.Succeed(t, err)
	stdout, err := holder.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, holder.Start())
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatalf("setting up a namespace: %v: %s", holder.Wait(), &log)
	}

	n := &Namespace{t: t, pid: holder.Process.Pid}
	t.Cleanup(func() {
		n.KillAll()
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	return n
}

// Command is [exec.Command] for a program that runs inside n. It starts in /,
// whatever Dir says.
func (n *Namespace) Command(program string, args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(n.pid), "--net", "--mount", "--uts", "--", program}
	return exec.Command("nsenter", append(enter, args...)...)
}

// Run runs a program inside n, and returns its output.
func (n *Namespace) Run(program string, args ...string) string {
	n.t.Helper()
	var log bytes.Buffer
	cmd := n.Command(program, args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		n.t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, out, &log)
	}
	return string(out)
}

// KillAll kills every process inside n, like a power cut. The network and the
// mounts stay.
func (n *Namespace) KillAll() {
	own, err := os.Readlink(n.proc("ns/net"))
	if err != nil {
		n.t.Errorf("the namespace is gone: %v", err)
		return
	}
	// A process can fork between the listing and its death, so go on until none is left.
	for found := true; found; {
		found = false
		links, _ := filepath.Glob("/proc/[0-9]*/ns/net")
		for _, link := range links {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			if theirs, _ := os.Readlink(link); theirs != own || pid == n.pid || pid == os.Getpid() {
				continue
			}
			if process, err := os.FindProcess(pid); err == nil {
				found = process.Kill() == nil || found
				_ = process.Release()
			}
		}
	}
}

// Path returns the name by which the test reaches a file as n sees it. Absolute
// symbolic links along it lead back out of n.
func (n *Namespace) Path(path string) string {
	return filepath.Join(n.proc("root"), path)
}

// Bind shows the file or directory source at target, which must exist, inside n only.
func (n *Namespace) Bind(source, target string) {
	n.t.Helper()
	n.Run("mount", "--bind", source, target)
}

// Do runs f in n's network. Sockets that f opens stay there; goroutines that it
// starts, name lookups among them, run outside.
func (n *Namespace) Do(f func() error) error {
	return inNetwork(n.proc("ns/net"), f)
}

// Listen listens on a TCP address inside n until the test ends.
func (n *Namespace) Listen(address string) net.Listener {
	n.t.Helper()
	var listener net.Listener
	must.Succeed(n.t, n.Do(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// DialContext connects from inside n. The address must hold an IP, not a name.
func (n *Namespace) DialContext(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = n.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func (n *Namespace) proc(name string) string {
	return fmt.Sprintf("/proc/%d/%s", n.pid, name)
}
