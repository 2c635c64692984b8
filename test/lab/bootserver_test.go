//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const ovmf = "/usr/share/ovmf/OVMF.fd"

// Without QEMU's ROM, which is iPXE already, UEFI boots with its own driver and network stack.
var (
	uefiPXE  = []string{"-bios", ovmf, "-global", "virtio-net-pci.romfile="}
	uefiHTTP = append(slices.Clip(uefiPXE),
		"-fw_cfg", "name=opt/org.tianocore/IPv4PXESupport,string=n", "-fw_cfg", "name=opt/org.tianocore/IPv6PXESupport,string=n")
)

// TestBareMachines takes three unknown machines to a cluster with etcdgen serve alone:
// one with a BIOS, one with UEFI's PXE and one with UEFI's HTTP boot.
func TestBareMachines(t *testing.T) {
	t.Run("proxy", func(t *testing.T) {
		b := newBareSite(t, "proxy", "{cidr: 10.20.0.0/24, hostsFile: true, static: {}}")
		router := netlab.New(t)
		router.Plug("eth0", b.private, "10.20.0.254/24")
		b.awaitLog(t, b.start(t, "site-dhcp", router.Command("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0",
			"--leasefile-ro", "--no-ping", "--dhcp-range=10.20.0.100,10.20.0.150", "--dhcp-option=option:router")), "IP range")
		b.run(t, `members:
  - {name: etcd-1, ip: 10.20.0.21}
  - {name: etcd-2, ip: 10.20.0.22}
  - {name: etcd-3, ip: 10.20.0.23}
`)
	})
	t.Run("full", func(t *testing.T) {
		newBareSite(t, "full", "{cidr: 10.20.0.0/24, hostsFile: true}").run(t, "")
	})
}

// A bareSite has machines of which its cluster file knows nothing.
type bareSite struct {
	*cluster
	mode, assets string
	// head is the cluster file but for its members.
	head     string
	serve    *exec.Cmd
	serveLog string
}

func newBareSite(t *testing.T, mode, network string) *bareSite {
	t.Helper()
	if realImage(spec.FCOS) != "" {
		t.Skip("a disk image cannot boot from the network")
	}
	for _, path := range []string{ovmf, "/usr/lib/ipxe/snponly.efi"} {
		if _, err := os.Stat(path); err != nil {
			netlab.Unavailable(t, "this needs Debian's ovmf and ipxe; make tools installs them")
		}
	}
	b := &bareSite{cluster: newCluster(t, spec.FCOS, ""), mode: mode}
	b.withheldProgram = "coreos-installer"
	arguments := strings.Fields(kernelArguments(t))
	b.head = fmt.Sprintf("name: lab\ndomain: %s\nsshKeys: [%q]\nnetwork: %s\nkernelArguments: %s\n"+
		"pxe: {url: 'http://%s', version: 44.20260802.3.1}\n",
		domain, b.login.publicKey(), network, must.Get(json.Marshal(arguments)), bootServer)
	b.spec = must.Get(spec.Loader{Discovering: true}.Parse(b.file(), []byte(b.head)))
	b.serveImage(b.spec.Etcd.Image, "etcd")
	b.assets = testImageAssets(t, b.cluster)
	writeFile(t, filepath.Join(b.assets, "system.img"), unbootableSystem(t, b.site))
	for _, kind := range []struct {
		name     string
		firmware []string
	}{{"bios", nil}, {"uefi", uefiPXE}, {"uefi-http", uefiHTTP}} {
		g := b.newGuest(kind.name, spec.FCOS)
		g.firmware, g.hasDataDisk = kind.firmware, true
		writeFile(t, g.dataDisk(), string(make([]byte, installDiskSize)))
		b.members = append(b.members, g)
	}
	return b
}

// startServe takes the place of an earlier one, and returns the file with what it prints.
func (b *bareSite) startServe(t *testing.T, name, file string, flags ...string) (stdout string) {
	t.Helper()
	if b.serve != nil {
		must.Succeed(t, b.serve.Process.Signal(syscall.SIGTERM), b.serve.Wait())
	}
	stdout = filepath.Join(b.evidence, name+".out")
	b.serve = b.hub.Command("sh", append([]string{"-c", `exec "$@" >"$0"`, stdout,
		etcdgenPath, "serve", file, "--dhcp", b.mode, "--assets", b.assets}, flags...)...)
	b.serveLog = b.start(t, name, b.serve)
	b.awaitLog(t, b.serveLog, "serving lab")
	return stdout
}

func (b *bareSite) memberOf(g *guest) spec.Member {
	return b.spec.Members[slices.IndexFunc(b.spec.Members, func(m spec.Member) bool { return m.MAC == privateMAC(g.number) })]
}

func (b *bareSite) run(t *testing.T, members string) {
	all := b.members
	var block string
	step(t, "unknown machines are discovered", func(t *testing.T) {
		writeFile(t, b.file(), b.head+members)
		printed := b.startServe(t, "discover", b.file(), "--discover")
		powerOn(t, all...)
		eventually(t, "a block with every machine's disk", func() error {
			text := readFile(t, printed)
			block = text[max(0, strings.LastIndex(text, "members:\n")):]
			if strings.Count(block, "installDisk: "+dataDiskPath+" # 8.4 MB") == len(all) {
				return nil
			}
			for _, g := range all {
				g.mustRun(t)
			}
			return fmt.Errorf("so far:\n%s", block)
		})
		t.Log(block)
		log := readFile(t, b.serveLog)
		wantText(t, "the log of serve", log, " TFTP snponly.efi")
		wantText(t, "the log of serve", log, `"GET /ipxe/snponly.efi" 200`)
	})

	step(t, "they reboot once the block is in the file and have written nothing", func(t *testing.T) {
		b.write(t, b.head+block)
		b.etcdgen(t, "render", b.file())
		for _, g := range all {
			g.awaitReboot(t)
			if strings.Trim(readFile(t, g.dataDisk()), "\x00") != "" {
				t.Errorf("%s wrote to its disk", g.name)
			}
		}
	})

	step(t, "a boot server without the secrets installs them and ignores a stranger", func(t *testing.T) {
		public := filepath.Join(b.dir, "public")
		must.Succeed(t, os.Mkdir(public, 0o755))
		for _, name := range []string{"cluster.yaml", "cluster.lock"} {
			writeFile(t, filepath.Join(public, name), readFile(t, filepath.Join(b.dir, name)))
		}
		b.startServe(t, "serve", filepath.Join(public, "cluster.yaml"))
		powerOn(t, all...)
		b.checkStrangerBootsNothing(t)
		for _, g := range all {
			g.await(t, "the install failed; the disk is blank again")
			addFakeInstaller(t, g)
		}
		for _, g := range all {
			g.awaitReboot(t)
			wantText(t, "the log of serve", readFile(t, b.serveLog), b.memberOf(g).Name+": is installed, and boots from "+dataDiskPath)
		}
		wantText(t, "the log of serve", readFile(t, b.serveLog), "all members have come that far")
	})

	step(t, "apply gives a cluster", func(t *testing.T) {
		for _, g := range all {
			takeInstalledConfig(t, g)
			g.name, g.privateIP = b.memberOf(g).Name, b.memberOf(g).IP
		}
		slices.SortFunc(all, func(a, b *guest) int { return strings.Compare(a.name, b.name) })
		b.publishNames(t, all...)
		b.boot(t, all...)
	})
}

func (b *bareSite) checkStrangerBootsNothing(t *testing.T) {
	t.Helper()
	g := b.newGuest("stranger", spec.FCOS)
	g.powerOn(t)
	defer g.powerOff()
	b.awaitLog(t, b.serveLog, privateMAC(g.number)+" boots from the network, and gets no answer")
	b.awaitLog(t, g.record("console"), "No more network devices")
	if console := readFile(t, g.record("console")); strings.Contains(console, "Filename:") {
		t.Errorf("the stranger was given something to boot:\n%s", console)
	}
}
