//go:build linux

// Package testbed runs rendered clusters in namespaces, in seconds.
//
// A machine's Ignition config is unpacked into a root of its own, and its units
// are run from their files. The scripts, etcd, sshd, dnsmasq and nft are real;
// Ignition, systemd and the container runtimes are fakes (see ./guest), and
// the lab is what tests those. On a member, etcdgen's units and scripts find only
// the programs that its operating system ships, and a test fails if they ask for
// another. Flatcar's members also get a bash that is built like Flatcar's.
//
// A package that uses the testbed must call [Main] from its TestMain. Methods
// without an error result fail the test.
package testbed

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// Patience is how long any wait may take. Only a failing test uses it up.
const Patience = 3 * time.Minute

// Main is [netlab.Main], with three tests at once unless -parallel says otherwise.
// go test runs a package on each core, and a cluster mostly waits. With more,
// the members' polling takes most of the processor, and all tests end later.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	netlab.Main(m)
}

// A Bed is one cluster.yaml, its machines, and the networks between them.
type Bed struct {
	// Dir holds cluster.yaml and all that etcdgen writes. Every machine sees it
	// at the same path, and commands start there.
	Dir string
	// Cluster is cluster.yaml as last rendered.
	Cluster *spec.Cluster
	// Operator is on both networks. It is also the jump host, [JumpHost].
	Operator *Machine

	t               testing.TB
	root            string
	hub             *netlab.Namespace
	public, private *netlab.Bridge
	dnsmasq         *exec.Cmd
	dnsStopped      bool
	islands         int

	// mu guards what clients and the metadata mock read in the background.
	mu        sync.Mutex
	machines  []*Machine
	overrides map[string][]netip.Addr
}

// Embedded is a line for [Config], in tests of members that join with nobody present.
const Embedded = "certs: {delivery: embedded}"

// Config returns a cluster.yaml for members etcd-1 to etcd-n on Vultr, whose
// addresses are found at boot. Each of more is appended as further lines.
func Config(n int, more ...string) string {
	lines := []string{"name: test", "domain: " + Domain, "platform: vultr", "members:"}
	for i := 1; i <= n; i++ {
		lines = append(lines, fmt.Sprintf("  - name: etcd-%d", i))
	}
	return strings.Join(append(lines, more...), "\n") + "\n"
}

// New renders a cluster.yaml and gives each member a machine that is off.
func New(t testing.TB, config string) *Bed {
	t.Helper()
	netlab.Isolated(t)
	netlab.Need(t, "dnsmasq", "socat", "curl", "jq", "openssl", "nft", "unshare", "go")
	installPrograms(t)
	root, err := os.MkdirTemp(memory, "bed")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	b := &Bed{t: t, root: root, Dir: filepath.Join(root, "work"), overrides: map[string][]netip.Addr{}}
	must.Succeed(t, os.Chmod(root, 0o755), os.Mkdir(b.Dir, 0o755))

	b.buildNetworks()
	b.Operator = b.addHost("operator", 2)
	b.Render(config)
	return b
}

// Start is [New], and then [Bed.Boot].
func Start(t testing.TB, config string) *Bed {
	t.Helper()
	b := New(t, config)
	b.Boot()
	return b
}

// Boot does what a user does: it powers every member on, and runs `apply --wait`. Members
// whose configs have their keys need nobody, so it only waits until those all vote.
func (b *Bed) Boot() {
	b.t.Helper()
	PowerOn(b.Members()...)
	if b.Cluster.Certs.Delivery == spec.Push {
		b.Apply()
	}
	b.WaitForVoters(b.Members()...)
}

// Apply runs `apply --wait` on the operator's host, which has to succeed. If the
// file goes through [JumpHost] it runs on the outsider, which alone knows that name.
func (b *Bed) Apply(flags ...string) {
	b.t.Helper()
	from := b.Operator
	if strings.Contains(b.Cluster.SSH.Jump, JumpHost) {
		from = b.Outsider()
	}
	from.MustRun("etcdgen", append([]string{"apply", "cluster.yaml", "--yes", "--wait", Patience.String()}, flags...)...)
}

// Render replaces cluster.yaml, runs `etcdgen render`, publishes the DNS records
// and gives each new member a machine. No running machine is changed. The
// testbed's key is added unless the file has sshKeys.
func (b *Bed) Render(config string) {
	b.t.Helper()
	if !strings.Contains(config, "sshKeys:") {
		config += fmt.Sprintf("\nsshKeys: [%q]\n", sshKey().public)
	}
	file := filepath.Join(b.Dir, "cluster.yaml")
	must.Succeed(b.t, os.WriteFile(file, []byte(config), 0o644))
	b.Operator.MustRun("etcdgen", "render", "cluster.yaml")
	cluster, err := spec.Parse(file, []byte(config))
	must.Succeed(b.t, err)
	b.mu.Lock()
	b.Cluster = cluster
	b.mu.Unlock()
	for _, member := range cluster.Members {
		if b.find(member.Name) == nil {
			b.AddMachine(member.Name, member.Name)
		}
	}
	b.publishDNS()
}

// Out returns the path of a file under out/<name>/.
func (b *Bed) Out(path ...string) string {
	return filepath.Join(append([]string{b.Dir, "out", b.Cluster.Name}, path...)...)
}

// Members returns the machines of cluster.yaml's members, in its order.
func (b *Bed) Members() []*Machine {
	machines := make([]*Machine, len(b.Cluster.Members))
	for i, member := range b.Cluster.Members {
		machines[i] = b.find(member.Name)
	}
	return machines
}

// Machine returns a machine by name, also one that has left cluster.yaml.
func (b *Bed) Machine(name string) *Machine {
	b.t.Helper()
	m := b.find(name)
	if m == nil {
		b.t.Fatalf("there is no machine %s", name)
	}
	return m
}

func (b *Bed) find(name string) *Machine {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.machines {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// Eventually fails the test unless check returns nil within [Patience].
func (b *Bed) Eventually(what string, check func() error) {
	b.t.Helper()
	netlab.Eventually(b.t, Patience, what, check)
}
