//go:build lab

package lab

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const (
	domain     = "etcd.test"
	publicHub  = "192.0.2.1"
	privateHub = "10.20.0.1"
	// Guests take the numbers from 11 up to this one, on both networks.
	lastGuest = 19
)

func publicAddress(number int) netip.Addr  { return netip.AddrFrom4([4]byte{192, 0, 2, byte(number)}) }
func privateAddress(number int) netip.Addr { return netip.AddrFrom4([4]byte{10, 20, 0, byte(number)}) }
func publicMAC(number int) string          { return fmt.Sprintf("52:54:00:00:01:%02d", number) }
func privateMAC(number int) string         { return fmt.Sprintf("52:54:00:00:02:%02d", number) }
func secondMAC(number int) string          { return fmt.Sprintf("52:54:00:00:03:%02d", number) }

// A site is one test's data centre, with no route out: a public network with
// DHCP and DNS, a private one without, a metadata service and a registry. The
// hub is the machine that serves them, and from which the test looks on.
type site struct {
	// withheldProgram is one that a test keeps from the guests on purpose.
	withheldProgram string

	t               *testing.T
	hub             *netlab.Namespace
	public, private *netlab.Bridge
	metadata        *metadataService
	login           *login
	// operator is the machine on which etcdgen runs.
	operator *netlab.Namespace
	dnsmasq  *exec.Cmd
	// dir is scratch space. evidence outlasts a test that fails.
	dir, evidence string
	guests        []*guest
}

func newSite(t *testing.T) *site {
	t.Helper()
	if unsuitable != nil {
		netlab.Unavailable(t, unsuitable.Error())
	}
	s := &site{t: t, dir: t.TempDir(), evidence: keepEvidence(t), hub: netlab.New(t)}
	s.public = s.hub.Bridge("public", publicHub+"/24")
	s.private = s.hub.Bridge("private", privateHub+"/24")
	s.login = newLogin(t, s.dir)
	s.operator = s.hub
	s.installSSH()
	s.metadata = serveMetadata(s)
	writeFile(t, filepath.Join(s.dir, "hosts"), "")
	s.startDNSMasq()
	s.useDNS(s.hub)
	t.Cleanup(s.close)
	return s
}

func keepEvidence(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("evidence", strings.ReplaceAll(t.Name(), "/", "-")))
	must.Succeed(t, err)
	must.Succeed(t, os.RemoveAll(dir))
	must.Succeed(t, os.MkdirAll(dir, 0o755))
	t.Cleanup(func() {
		if t.Failed() || os.Getenv("ETCDGEN_LAB_KEEP") != "" {
			t.Log("consoles and journals are in", dir)
			return
		}
		must.Succeed(t, os.RemoveAll(dir))
	})
	return dir
}

func (s *site) close() {
	s.reportNotFound()
	if s.t.Failed() {
		for _, g := range s.guests {
			s.t.Log(g.lastLogError())
		}
		s.holdForDebugging()
	}
	powerOff(s.guests...)
}

var notFound = regexp.MustCompile(`.* etcd-[a-z]+\[\d+\]: .*?(\S*): command not found`)

// reportNotFound fails the test if one of our scripts has lacked a program, even if it went on.
func (s *site) reportNotFound() {
	journals, err := filepath.Glob(filepath.Join(s.evidence, "*.journal"))
	must.Succeed(s.t, err)
	for _, journal := range journals {
		for _, match := range notFound.FindAllStringSubmatch(readFile(s.t, journal), -1) {
			if s.withheldProgram == "" || match[1] != s.withheldProgram {
				s.t.Errorf("%s: %s", filepath.Base(journal), match[0])
				break
			}
		}
	}
}

// holdForDebugging leaves the guests running, on request, until a file is deleted.
func (s *site) holdForDebugging() {
	if os.Getenv("ETCDGEN_LAB_HOLD") == "" {
		return
	}
	hold := filepath.Join(s.evidence, "hold")
	writeFile(s.t, hold, "")
	fmt.Printf("holding until %s is deleted; log in with: ssh -F %s NAME\n", hold, s.openSSHSockets())
	for _, err := os.Stat(hold); err == nil; _, err = os.Stat(hold) {
		time.Sleep(time.Second)
	}
}

// startDNSMasq serves the public network, in place of any earlier dnsmasq.
func (s *site) startDNSMasq(more ...string) {
	if s.dnsmasq != nil {
		must.Succeed(s.t, s.dnsmasq.Process.Kill())
		_ = s.dnsmasq.Wait()
	}
	args := []string{
		"--no-daemon", "--conf-file=/dev/null", "--leasefile-ro", "--no-resolv", "--no-hosts", "--no-ping",
		"--bind-interfaces", "--interface=public", "--local=/#/",
		"--addn-hosts=" + filepath.Join(s.dir, "hosts"), "--host-record=" + registryName + "," + publicHub,
		"--dhcp-authoritative", "--dhcp-range=192.0.2.0,static",
	}
	for number := 11; number <= lastGuest; number++ {
		args = append(args, fmt.Sprintf("--dhcp-host=%s,%s", publicMAC(number), publicAddress(number)))
	}
	s.dnsmasq = s.hub.Command("dnsmasq", append(args, more...)...)
	s.awaitLog(s.t, s.start(s.t, "dnsmasq", s.dnsmasq), "read "+s.dir)
}

// publishNames makes DNS answer for these guests and for no others.
func (s *site) publishNames(t *testing.T, guests ...*guest) {
	t.Helper()
	var hosts strings.Builder
	for _, g := range guests {
		fmt.Fprintf(&hosts, "%s %s.%s\n", g.privateIP, g.name, domain)
	}
	writeFile(t, filepath.Join(s.dir, "hosts"), hosts.String())
	must.Succeed(t, s.dnsmasq.Process.Signal(syscall.SIGHUP))
}

func (s *site) useDNS(machine *netlab.Namespace) {
	resolver := filepath.Join(s.dir, "resolv.conf")
	writeFile(s.t, resolver, "nameserver "+publicHub+"\n")
	machine.Bind(resolver, "/etc/resolv.conf")
}

// start runs a program until its namespace ends, and returns the path of its log.
func (s *site) start(t *testing.T, name string, cmd *exec.Cmd) string {
	t.Helper()
	log, err := os.Create(filepath.Join(s.evidence, name+".log"))
	must.Succeed(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must.Succeed(t, cmd.Start())
	return log.Name()
}

func (s *site) awaitLog(t *testing.T, path, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%q in %s", text, path), func() error {
		if log := readFile(t, path); !strings.Contains(log, text) {
			return fmt.Errorf("so far:\n%s", log)
		}
		return nil
	})
}

func (s *site) serveHTTP(address string, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: waitTimeout}
	listener := s.hub.Listen(address)
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
}
