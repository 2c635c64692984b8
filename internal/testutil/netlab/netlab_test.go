package netlab_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) { netlab.Main(m) }

func TestTestsSeeOnlyLoopback(t *testing.T) {
	netlab.Isolated(t)
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if up := i.Flags&net.FlagUp != 0; up != (i.Name == "lo") {
			t.Errorf("%s: up is %v", i.Name, up)
		}
	}
}

func TestOnlyPluggedMachinesReachEachOther(t *testing.T) {
	t.Parallel()
	hub, server, client, stranger := netlab.New(t), netlab.New(t), netlab.New(t), netlab.New(t)
	lan := hub.Bridge("lan")
	server.Plug("eth0", lan, "10.0.0.1/24", "fd00::1/64")
	client.Plug("eth0", lan, "10.0.0.2/24", "fd00::2/64")

	for _, address := range []string{"10.0.0.1:80", "[fd00::1]:80"} {
		server.Listen(address)
		conn, err := client.DialContext(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.Close()
		if _, err := stranger.DialContext(t.Context(), "tcp", address); err == nil {
			t.Errorf("a machine without a cable reached %s", address)
		}
	}
}

func TestFilesStayInTheirNamespace(t *testing.T) {
	t.Parallel()
	one, other := netlab.New(t), netlab.New(t)
	source := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(source, []byte("10.0.0.1 only-here\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	one.Bind(source, "/etc/hosts")
	one.Run("touch", "/run/mark")

	if !strings.Contains(one.Run("cat", "/etc/hosts"), "only-here") ||
		strings.Contains(other.Run("cat", "/etc/hosts"), "only-here") {
		t.Error("the bind mount is not in exactly one namespace")
	}
	if _, err := os.Stat(one.Path("/run/mark")); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(other.Path("/run/mark")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("/run is shared: %v", err)
	}
}

func TestKillAllEndsGrandchildren(t *testing.T) {
	t.Parallel()
	machine := netlab.New(t)
	cmd := machine.Command("sh", "-c", "sleep 1000 & echo started; wait")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	buffer := make([]byte, 64)
	if _, err := stdout.Read(buffer); err != nil {
		t.Fatal(err)
	}
	machine.KillAll()
	// The pipe closes only once sleep, which holds it too, is gone.
	if _, err := stdout.Read(buffer); err == nil {
		t.Error("the pipe is still open")
	}
	if cmd.Wait() == nil {
		t.Error("the shell was not killed")
	}
	machine.Run("true")
}

func TestToolIsBuiltOutsideTheIsolation(t *testing.T) {
	t.Parallel()
	out := netlab.New(t).Run(filepath.Join(netlab.Tool(t, "etcd-3.6"), "etcd"), "--version")
	if !strings.Contains(out, "Version: 3.6.") {
		t.Errorf("got %q", out)
	}
}
