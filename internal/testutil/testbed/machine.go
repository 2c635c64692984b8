//go:build linux

package testbed

import (
	"bufio"
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// A Machine has eth0 on the public network and eth1 on the private one.
type Machine struct {
	Name string
	// Host is the DNS name that its member had when the machine was added.
	Host         string
	IP, PublicIP netip.Addr
	// UserData is the Ignition config that a blank disk is set up from. If it is
	// nil at power-on, it becomes the one that is rendered at that moment.
	UserData []byte
	// Net is the machine's network, which outlasts a power cut.
	Net *netlab.Namespace

	t                       testing.TB
	bed                     *Bed
	dir                     string
	member                  string // empty for a host that runs no etcd
	publicPort, privatePort string
	metadata                Metadata
	mounts                  []string
	shellMounts             []string // put the system's own bash in place
	init                    *exec.Cmd
	earlierBoots            string
}

// AddMachine adds a machine, off, for a member of cluster.yaml. [Bed.Render]
// does so for each; call it for a duplicate machine or a replacement, which gets no DNS record.
func (b *Bed) AddMachine(name, member string) *Machine {
	b.t.Helper()
	declared, err := b.Cluster.Member(member)
	must.Succeed(b.t, err)
	m := b.newMachine(name, true)
	m.member, m.Host, m.IP = member, declared.Hostname, declared.IP
	for n := 11; !m.IP.IsValid() || b.inUse(m.IP); n++ {
		m.IP = PrivateIP(n, b.Cluster.IPv6())
	}
	m.setCables("down")
	b.register(m)
	return m
}

// Outsider returns a host that is on the public network alone, without DNS. Its
// way in is ssh through [JumpHost].
func (b *Bed) Outsider() *Machine {
	b.t.Helper()
	if m := b.find("outsider"); m != nil {
		return m
	}
	return b.addHost("outsider", 0)
}

// AddHost adds a host like the operator's, which is on. Its private addresses end in number.
func (b *Bed) AddHost(name string, number int) *Machine { return b.addHost(name, number) }

// addHost takes 0 for one that is not on the private network.
func (b *Bed) addHost(name string, number int) *Machine {
	b.t.Helper()
	private := number != 0
	m := b.newMachine(name, private)
	m.mounts = []string{os.TempDir() + ":" + os.TempDir()}
	b.register(m)
	m.installSystem()
	m.authorize(sshKey().public + "\n")
	if private {
		m.IP = PrivateIP(number, false)
		m.Net.IP("addr add "+withLength(m.IP)+" dev eth1", "addr add "+withLength(PrivateIP(number, true))+" dev eth1")
	} else {
		m.WriteFile("/etc/resolv.conf", "", 0o644)
		m.WriteFile("/etc/hosts", fmt.Sprintf("%s%s %s\n", localHosts, b.Operator.PublicIP, JumpHost), 0o644)
	}
	m.boot()
	return m
}

func (b *Bed) newMachine(name string, private bool) *Machine {
	b.t.Helper()
	m := &Machine{Name: name, Net: netlab.New(b.t), t: b.t, bed: b, dir: filepath.Join(b.root, name)}
	m.PublicIP = netip.AddrFrom4([4]byte{192, 0, 2, byte(10 + len(b.machines))})
	m.publicPort = m.Net.Plug("eth0", b.public, withLength(m.PublicIP))
	commands := []string{"link set dev eth0 address " + m.mac(0), "route add default via " + gateway}
	if private {
		m.privatePort = m.Net.Plug("eth1", b.private)
		commands = append(commands, "link set dev eth1 address "+m.mac(1),
			// A machine gets its address a moment after power-on, and whoever asked just before would wait a
			// second for the next ARP request. It still takes three seconds to give up on one that is off.
			"ntable change name arp_cache dev eth1 retrans 100 mcast_probes 30 ucast_probes 30")
	}
	m.Net.IP(commands...)
	must.Succeed(b.t, os.MkdirAll(m.Path(layout.Hooks), 0o755), os.Symlink(binDir, m.Path(layout.Bin)),
		os.Symlink(registry, m.Path(layout.Registry)))
	b.t.Cleanup(func() {
		m.halt()
		m.reportNotFound()
		if b.t.Failed() {
			m.showJournal()
		}
	})
	return m
}

func (b *Bed) register(m *Machine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.machines = append(b.machines, m)
}

func (b *Bed) inUse(ip netip.Addr) bool {
	for _, m := range b.machines {
		if m.IP == ip {
			return true
		}
	}
	return false
}

func (m *Machine) mac(nic int) string {
	return fmt.Sprintf("52:54:00:00:%02x:%02x", nic, m.PublicIP.As4()[3])
}

// PowerOn boots machines that are off, and does not wait for their units.
func PowerOn(machines ...*Machine) {
	for _, m := range machines {
		m.t.Helper()
		if m.IsOn() {
			continue
		}
		m.Provision()
		m.resetNetwork()
		m.setCables("up")
		m.boot()
	}
}

// PowerOff cuts the power. Nothing more leaves the machines, not even a reset;
// but unlike a real cut it loses nothing that was written and not yet synced.
func PowerOff(machines ...*Machine) {
	for _, m := range machines {
		m.t.Helper()
		m.setCables("down")
		m.halt()
	}
}

// Wipe cuts the power and blanks every disk. UserData stays.
func Wipe(machines ...*Machine) {
	for _, m := range machines {
		m.t.Helper()
		m.WipeSystemDisk()
		must.Succeed(m.t, os.RemoveAll(m.dir+"/data"))
	}
}

// WipeSystemDisk is [Wipe] but for the dataDisk, as every live boot does.
func (m *Machine) WipeSystemDisk() {
	m.t.Helper()
	PowerOff(m)
	must.Succeed(m.t, os.RemoveAll(m.dir+"/disk"))
}

// IsOn reports whether the machine has power.
func (m *Machine) IsOn() bool { return m.init != nil }

func (m *Machine) boot() {
	m.t.Helper()
	must.Succeed(m.t, os.RemoveAll(m.Path("/run")), os.MkdirAll(m.Path("/run/sshd"), 0o755),
		os.Mkdir(m.Path("/run/containers"), 0o755))
	m.archiveJournal()

	var log bytes.Buffer
	args := []string{"--mount", binDir + "/init", m.dir + "/disk", m.dir + "/root",
		m.Path(layout.State) + ":" + layout.State}
	cmd := m.Net.Command("unshare", slices.Concat(args, m.shellMounts, m.mounts)...)
	cmd.Env = []string{"PATH=" + layout.SearchPath}
	cmd.Stderr = &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	_, err := cmd.StdinPipe() // the machine runs for as long as it is open
	must.Succeed(m.t, err)
	ready, err := cmd.StdoutPipe()
	must.Succeed(m.t, err, cmd.Start())
	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		m.t.Fatalf("booting %s: %v: %s", m.Name, cmd.Wait(), &log)
	}
	m.init = cmd
}

// halt kills process 1, and with it every process of the machine.
func (m *Machine) halt() {
	if m.IsOn() {
		_ = m.init.Process.Kill()
		_ = m.init.Wait()
		m.init = nil
	}
}
