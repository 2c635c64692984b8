package metadata_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/metadata"
)

func TestMain(m *testing.M) { netlab.Main(m) }

const (
	environmentFile = "/run/metadata/etcd"
	// secret stands for the user-data and passwords that replies hold.
	secret = "s3cret"
)

// A nic is an interface as both the machine and its platform see it.
type nic struct {
	name, mac string
	address   netip.Prefix
}

func (n nic) ip() string { return n.address.Addr().String() }

func (n nic) with(address string) nic {
	n.address = netip.MustParsePrefix(address)
	return n
}

var (
	public = nic{name: "eth0", mac: "56:00:00:00:00:a0"}.with("192.0.2.11/24")
	first  = nic{name: "eth1", mac: "5a:00:00:00:00:b1"}.with("10.20.0.11/20")
	second = nic{name: "eth2", mac: "5a:00:00:00:00:c2"}.with("172.30.0.11/24")
)

// A machine runs one platform's script, with a mock of the service on loopback.
type machine struct {
	*netlab.Namespace
	t        *testing.T
	platform string
	hub      *netlab.Namespace
	links    map[string]*netlab.Bridge
	// bin is the script's whole PATH.
	bin     string
	service atomic.Pointer[http.Handler]
}

// newMachine has the public interface with a default route, and the given
// private ones, still without addresses.
func newMachine(t *testing.T, platform string, private ...nic) *machine {
	t.Helper()
	m := &machine{
		Namespace: netlab.New(t), t: t, platform: platform,
		hub: netlab.New(t), links: map[string]*netlab.Bridge{}, bin: t.TempDir(),
	}
	m.install("curl", "jq", "awk", "sed", "ip", "nft", "mkdir", "mv", "rm", "sleep")
	p, ok := metadata.Lookup(platform)
	if !ok {
		t.Fatalf("no platform %q", platform)
	}
	m.write("/run/etcd-metadata", p.Script())

	for _, n := range append([]nic{public}, private...) {
		m.attach(n)
	}
	m.lease(public)
	m.IP("route add default via 192.0.2.1")

	m.serve(http.NotFoundHandler())
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*m.service.Load()).ServeHTTP(w, r)
	})}
	listener := m.Listen("127.0.0.1:80")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return m
}

// install puts programs on the script's PATH.
func (m *machine) install(programs ...string) {
	m.t.Helper()
	netlab.Need(m.t, programs...)
	for _, program := range programs {
		path, err := exec.LookPath(program)
		must.Succeed(m.t, err)
		must.Succeed(m.t, os.Symlink(path, filepath.Join(m.bin, program)))
	}
}

func (m *machine) write(path, text string) {
	m.t.Helper()
	must.Succeed(m.t, os.MkdirAll(filepath.Dir(m.Path(path)), 0o755))
	must.Succeed(m.t, os.WriteFile(m.Path(path), []byte(text), 0o644))
}

func (m *machine) attach(n nic) {
	m.links[n.name] = m.hub.Bridge("to-" + n.name)
	m.Plug(n.name, m.links[n.name])
	m.IP("link set dev " + n.name + " address " + n.mac)
}

// lease sets addresses as DHCP would have.
func (m *machine) lease(nics ...nic) {
	for _, n := range nics {
		command := fmt.Sprintf("addr add %s dev %s", n.address, n.name)
		if n.address.Addr().Is6() {
			command += " nodad"
		}
		m.IP(command)
	}
}

func (m *machine) serve(service http.Handler) { m.service.Store(&service) }

// tell makes the platform's service describe these private interfaces.
func (m *machine) tell(private ...nic) { m.serve(mocks[m.platform](private)) }

// addresses returns the IPv4 addresses of an interface.
func (m *machine) addresses(name string) string {
	fields := strings.Fields(m.Run("ip", "-4", "-brief", "addr", "show", "dev", name))
	return strings.Join(fields[min(2, len(fields)):], " ")
}

func (m *machine) mtu(name string) string {
	_, rest, _ := strings.Cut(m.Run("ip", "-o", "link", "show", "dev", name), " mtu ")
	return strings.Fields(rest)[0]
}

// An attempt is one run of the script.
type attempt struct {
	m      *machine
	cmd    *exec.Cmd
	output *bufio.Reader
	log    string
}

// try runs the script for a single try.
func (m *machine) try(settings ...string) *attempt {
	return m.start(append([]string{"ATTEMPT_SECONDS=0"}, settings...)...)
}

// start runs the script, which keeps trying.
func (m *machine) start(settings ...string) *attempt {
	m.t.Helper()
	return m.startWithDefaults(append([]string{"ATTEMPT_SECONDS=180"}, settings...)...)
}

// startWithDefaults runs the script with no optional setting but the given ones.
func (m *machine) startWithDefaults(settings ...string) *attempt {
	m.t.Helper()
	args := []string{"-i", "PATH=" + m.bin, "CLIENT_PORT=2379", "PEER_PORT=2380"}
	if m.platform != "metal" {
		args = append(args, "METADATA_URL=http://127.0.0.1")
	}
	cmd := m.Command("env", append(append(args, settings...), "/bin/bash", "/run/etcd-metadata")...)
	output, err := cmd.StdoutPipe()
	must.Succeed(m.t, err)
	cmd.Stderr = cmd.Stdout
	must.Succeed(m.t, cmd.Start())
	return &attempt{m: m, cmd: cmd, output: bufio.NewReader(output)}
}

// waitsFor returns once the script has logged the cause, without having written the file.
func (a *attempt) waitsFor(cause string) *attempt {
	t := a.m.t
	t.Helper()
	for !strings.Contains(a.log, cause) {
		line, err := a.output.ReadString('\n')
		a.log += line
		if err != nil {
			t.Fatalf("the script ended without logging %q:\n%s", cause, a.log)
		}
	}
	a.wroteNothing()
	return a
}

func (a *attempt) finish() error {
	t := a.m.t
	t.Helper()
	rest, err := io.ReadAll(a.output)
	must.Succeed(t, err)
	a.log += string(rest)
	if strings.Contains(a.log, secret) {
		t.Errorf("the log quotes a reply:\n%s", a.log)
	}
	// In a subshell, an error of bash's own ends only the try.
	if strings.Contains(a.log, "unbound variable") || strings.Contains(a.log, "bad array subscript") {
		t.Errorf("the script has a bug:\n%s", a.log)
	}
	return a.cmd.Wait()
}

// finds checks that the attempt succeeds with this address, and returns the file.
func (a *attempt) finds(ip string) string {
	t := a.m.t
	t.Helper()
	if err := a.finish(); err != nil {
		t.Fatalf("%v:\n%s", err, a.log)
	}
	file, err := os.ReadFile(a.m.Path(environmentFile))
	must.Succeed(t, err)
	if !strings.HasPrefix(string(file), "PRIVATE_IP="+ip+"\n") {
		t.Errorf("want %s, got:\n%s", ip, file)
	}
	for line := range strings.Lines(a.log) {
		if !strings.Contains(line, "private address: ") {
			t.Errorf("unexpected output: %s", line)
		}
	}
	return string(file)
}

// fails checks that the attempt fails closed, and that its last line holds the
// given words and, after a semicolon, a remedy.
func (a *attempt) fails(words ...string) {
	t := a.m.t
	t.Helper()
	if a.finish() == nil {
		t.Errorf("the script succeeded:\n%s", a.log)
	}
	a.wroteNothing()
	lines := strings.Split(strings.TrimSpace(a.log), "\n")
	for _, word := range append(words, "; ") {
		if !strings.Contains(lines[len(lines)-1], word) {
			t.Errorf("the last line lacks %q:\n%s", word, a.log)
		}
	}
}

func (a *attempt) wroteNothing() {
	a.m.t.Helper()
	if file, err := os.ReadFile(a.m.Path(environmentFile)); !errors.Is(err, os.ErrNotExist) {
		a.m.t.Errorf("there is an environment file (%v):\n%s", err, file)
	}
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
