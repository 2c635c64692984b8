//go:build lab

package lab

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// What a guest's devices are called inside it.
const (
	privateNIC   = "ens4"
	dataDiskPath = "/dev/disk/by-id/virtio-data"
)

// Besides the console, these only spare the emulator work or tolerate its pauses.
func kernelArguments(t *testing.T) string {
	t.Helper()
	// A guest has the host's time stamp counter, whose rate in MHz is half its BogoMIPS.
	// A guest that measures it on a busy host can get a clock that is several times too fast.
	var bogoMIPS float64
	_, rest, _ := strings.Cut(readFile(t, "/proc/cpuinfo"), "bogomips\t:")
	must.Get(fmt.Sscan(rest, &bogoMIPS))
	return "console=ttyS0 quiet panic=-1 mitigations=off nokaslr init_on_alloc=0 audit=0 " +
		fmt.Sprintf("cryptomgr.notests no_timer_check tsc=reliable tsc_early_khz=%.0f nosoftlockup", bogoMIPS*500)
}

// A guest is one emulated machine, with an interface on each network.
type guest struct {
	site      *site
	name      string
	number    int
	system    spec.OS
	privateIP netip.Addr
	// config is the path of its Ignition config. A guest without one boots from
	// the private network, and forgets its root disk whenever it does.
	config      string
	hasDataDisk bool
	// hasSecondPort gives it another interface on the private network, for a bond.
	hasSecondPort bool
	// firmware is QEMU's arguments for a network boot with another one than SeaBIOS.
	firmware []string

	boots     int
	poweredOn time.Time
	qemu      *exec.Cmd
	exited    chan struct{}
	session   *ssh.Client
	// hostKey is the fingerprint that the last login saw.
	hostKey string
}

func (s *site) newGuest(name string, system spec.OS) *guest {
	number := 11 + len(s.guests)
	g := &guest{site: s, name: name, number: number, system: system, privateIP: privateAddress(number)}
	for _, network := range []string{"public", "private"} {
		s.hub.IP("tuntap add "+g.tap(network)+" mode tap", "link set "+g.tap(network)+" master "+network+" up")
	}
	s.guests = append(s.guests, g)
	return g
}

func (g *guest) publicIP() netip.Addr      { return publicAddress(g.number) }
func (g *guest) tap(network string) string { return fmt.Sprint(network, g.number) }
func (g *guest) rootDisk() string          { return filepath.Join(g.site.dir, g.name+".qcow2") }
func (g *guest) dataDisk() string          { return filepath.Join(g.site.dir, g.name+".data") }

// record names one of the current boot's files in the evidence.
func (g *guest) record(kind string) string {
	return filepath.Join(g.site.evidence, fmt.Sprintf("%s.%d.%s", g.name, g.boots, kind))
}

// powerOn returns at once. A disk that does not exist yet is made, as new.
func (g *guest) powerOn(t *testing.T) {
	t.Helper()
	if g.config == "" {
		must.Succeed(t, os.RemoveAll(g.rootDisk()))
	}
	g.makeMissingDisks(t)
	g.boots++
	writeFile(t, g.record("console"), "")
	writeFile(t, g.record("journal"), "")

	qemu, exited := g.site.hub.Command("qemu-system-x86_64",
		append(g.hardware(), g.bootSource(t)...)...), make(chan struct{})
	g.site.start(t, filepath.Base(g.record("qemu")), qemu)
	g.qemu, g.exited, g.poweredOn = qemu, exited, time.Now()
	go func() {
		_ = qemu.Wait()
		close(exited)
	}()
}

// powerOff pulls the plug: what the guest has not written to its disks is lost.
func (g *guest) powerOff() {
	if g.qemu == nil {
		return
	}
	g.logOut()
	_ = g.qemu.Process.Kill()
	<-g.exited
	g.qemu = nil
}

// shutDown has systemd take the guest down as for a reboot, and leaves it off.
func (g *guest) shutDown(t *testing.T) {
	t.Helper()
	// The delay lets the command's status get back first.
	g.run(t, "sudo systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
	g.awaitReboot(t)
}

// awaitReboot waits for the guest to go down by itself, and leaves it off.
func (g *guest) awaitReboot(t *testing.T) {
	t.Helper()
	select {
	case <-g.exited:
		g.powerOff()
	case <-time.After(waitTimeout):
		t.Fatalf("%s does not shut down", g.name)
	}
}

// wipe cuts the power and leaves the guest as it was before its first boot.
func (g *guest) wipe(t *testing.T) {
	t.Helper()
	g.wipeRootDisk(t)
	must.Succeed(t, os.RemoveAll(g.dataDisk()))
}

func (g *guest) wipeRootDisk(t *testing.T) {
	t.Helper()
	g.powerOff()
	must.Succeed(t, os.RemoveAll(g.rootDisk()))
	g.forgetHostKey()
}

// unplug drops the guest's private traffic. Its link stays up.
func (g *guest) unplug() { g.site.hub.IP("link set " + g.tap("private") + " nomaster") }
func (g *guest) plug()   { g.site.hub.IP("link set " + g.tap("private") + " master private") }

func (g *guest) addSecondPort() {
	g.hasSecondPort = true
	g.site.hub.IP("tuntap add "+g.tap("second")+" mode tap", "link set "+g.tap("second")+" master private up")
}

func (g *guest) monitor() string { return filepath.Join(g.site.dir, g.name+".monitor") }

// setCable connects or pulls the cable of private-nic or second-nic, in a guest with a second port.
func (g *guest) setCable(t *testing.T, nic, state string) {
	t.Helper()
	monitor, err := net.Dial("unix", g.monitor())
	must.Succeed(t, err)
	defer monitor.Close()
	must.Get(fmt.Fprintf(monitor, "set_link %s %s\n", nic, state))
	// It prompts once at the start, and again when it has carried the command out.
	var said []byte
	for buffer := make([]byte, 4096); bytes.Count(said, []byte("(qemu) ")) < 2; {
		said = append(said, buffer[:must.Get(monitor.Read(buffer))]...)
	}
}

func (g *guest) makeMissingDisks(t *testing.T) {
	t.Helper()
	if _, err := os.Stat(g.rootDisk()); err != nil {
		base, format := filepath.Join(testImages[g.system], "root.raw"), "raw"
		if image := realImage(g.system); image != "" {
			base, format = image, "qcow2"
		}
		g.site.hub.Run("qemu-img", "create", "-f", "qcow2", "-F", format, "-b", base, g.rootDisk())
	}
	if _, err := os.Stat(g.dataDisk()); err != nil && g.hasDataDisk {
		g.site.hub.Run("qemu-img", "create", "-f", "raw", g.dataDisk(), "1G")
	}
}

// hardware fixes each device's slot, since names in the guest follow from it.
// The host's cache survives a guest's power cut, so it need never be flushed.
func (g *guest) hardware() []string {
	args := []string{
		"-accel", accelerator(), "-machine", "pc,graphics=off", "-nodefaults", "-display", "none", "-no-reboot",
		"-serial", "file:" + g.record("console"),
		"-chardev", "file,id=journal,path=" + g.record("journal"),
		"-device", "virtio-serial-pci,addr=2", "-device", "virtconsole,chardev=journal",
		"-netdev", "tap,id=public,script=no,downscript=no,ifname=" + g.tap("public"),
		"-device", "virtio-net-pci,addr=3,netdev=public,romfile=,mac=" + publicMAC(g.number),
		"-netdev", "tap,id=private,script=no,downscript=no,ifname=" + g.tap("private"),
		"-device", "virtio-net-pci,addr=4,id=private-nic,netdev=private,mac=" + privateMAC(g.number),
		"-drive", "if=none,id=root,cache=unsafe,format=qcow2,file=" + g.rootDisk(),
		"-device", "virtio-blk-pci,addr=5,drive=root",
	}
	if g.hasDataDisk {
		args = append(args,
			"-drive", "if=none,id=data,cache=unsafe,format=raw,file="+g.dataDisk(),
			"-device", "virtio-blk-pci,addr=6,drive=data,serial=data")
	}
	if g.hasSecondPort {
		args = append(args, "-monitor", "unix:"+g.monitor()+",server=on,wait=off",
			"-netdev", "tap,id=second,script=no,downscript=no,ifname="+g.tap("second"),
			"-device", "virtio-net-pci,addr=7,id=second-nic,netdev=second,romfile=,mac="+secondMAC(g.number))
	}
	if realImage(g.system) != "" {
		return append(args, "-cpu", "max", "-m", "2G")
	}
	return append(args, "-cpu", "qemu64,+rdrand", "-m", "1G")
}

func (g *guest) bootSource(t *testing.T) []string {
	t.Helper()
	switch {
	case g.config == "":
		return append([]string{"-set", "device.private-nic.bootindex=1"}, g.firmware...)
	case realImage(g.system) != "":
		config := filepath.Join(g.site.dir, g.name+".ign")
		writeFile(t, config, withAdditions(t, readFile(t, g.config)))
		return []string{
			"-fw_cfg", "name=opt/com.coreos/config,file=" + config,
			"-fw_cfg", "name=opt/org.flatcar-linux/config,file=" + config,
		}
	}
	return []string{
		"-kernel", filepath.Join(testImages[g.system], "vmlinuz"),
		"-initrd", filepath.Join(testImages[g.system], "initramfs"),
		"-append", kernelArguments(t),
		"-fw_cfg", "name=opt/com.coreos/config,file=" + g.config,
	}
}

// mustRun ends the test if the guest has stopped by itself, so that no wait outlasts it.
func (g *guest) mustRun(t *testing.T) {
	t.Helper()
	select {
	case <-g.exited:
		t.Fatalf("%s has stopped:\n%s%s", g.name, readFile(t, g.record("qemu.log")), readFile(t, g.record("console")))
	default:
	}
}
