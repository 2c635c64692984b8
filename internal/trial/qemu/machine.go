// Package qemu runs Fedora CoreOS and Flatcar guests, as an ordinary user on Linux and macOS.
//
// The arguments follow the systems' own launchers: flatcar_production_qemu.sh, the QEMU page of
// Fedora CoreOS's manual, and coreos-assembler.
package qemu

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Machine is one guest. Its files are named after it, in the directory that QEMU runs in.
type Machine struct {
	Name string
	OS   spec.OS
	// Memory is in bytes.
	Memory uint64
	// Ports are in the order in which the guest's kernel finds them.
	Ports       []Port
	HasDataDisk bool
}

// A Port is a network card.
type Port struct {
	MAC string
	// Socket is the Unix socket of the switch's port.
	Socket string
}

// RootDisk is an overlay on the system's image.
func (m Machine) RootDisk() string { return m.Name + ".qcow2" }

// DataDisk is a sparse file.
func (m Machine) DataDisk() string { return m.Name + ".data" }

// Config is the Ignition config, which only a first boot reads.
func (m Machine) Config() string { return m.Name + ".ign" }

// Console is the socket of the serial console.
func (m Machine) Console() string { return m.Name + ".console" }

// ConsoleLog has what the console has shown since the machine was powered on.
func (m Machine) ConsoleLog() string { return m.Name + ".log" }

// Log has QEMU's own messages.
func (m Machine) Log() string { return m.Name + ".qemu.log" }

// PIDFile is locked by QEMU for as long as it runs.
func (m Machine) PIDFile() string { return m.Name + ".pid" }

// DataDiskSerial identifies the data disk in the guest.
const DataDiskSerial = "data"

// rootSlot is the root disk's on the PCI bus.
const rootSlot = "5"

// NamesRootDisk reports whether a guest's kernel or udev gives this name to the root disk, or would to a partition of it.
func NamesRootDisk(device string) bool {
	return regexp.MustCompile(`^/dev/(vda\d*|disk/by-path/(virtio-)?pci-0000:00:0` + rootSlot + `\.0(-part\d+)?)$`).MatchString(device)
}

// firstPortSlot gives the cards names from enp0s16 on, which a cluster file is unlikely to want for another one.
const firstPortSlot = 0x10

// ConfigKey is where each system's Ignition looks in QEMU's firmware configuration.
func ConfigKey(system spec.OS) string {
	if system == spec.Flatcar {
		return "opt/org.flatcar-linux/config"
	}
	return "opt/com.coreos/config"
}

// Arguments are QEMU's for a machine. It has no network but its ports, and a reboot does not end it.
func (h Host) Arguments(m Machine) []string {
	board, cpu := "q35", "Nehalem" // QEMU's default model is too old for some builds of the systems' programs
	if h.Arch == "arm64" {
		board, cpu = "virt,gic-version=max", "cortex-a57"
	}
	processors := "1"
	if !h.Emulates() {
		cpu, processors = "host", "2"
	}
	args := []string{
		"-name", m.Name, "-pidfile", m.PIDFile(), "-nodefaults", "-no-user-config", "-display", "none",
		"-machine", board, "-accel", string(h.Accelerator), "-cpu", cpu, "-smp", processors, "-m", fmt.Sprint(m.Memory>>20, "M"),
		"-chardev", "socket,id=console,server=on,wait=off,path=" + m.Console() + ",logfile=" + m.ConsoleLog(),
		"-serial", "chardev:console",
		"-fw_cfg", "name=" + ConfigKey(m.OS) + ",file=" + m.Config(),
		"-object", "rng-random,id=rng,filename=/dev/urandom", "-device", "virtio-rng-pci,addr=4,rng=rng",
		// The host's cache outlasts a guest's power cut, so it need never be flushed.
		"-drive", "if=none,id=root,cache=unsafe,format=qcow2,file=" + m.RootDisk(),
		"-device", "virtio-blk-pci,addr=" + rootSlot + ",drive=root,bootindex=1",
	}
	if h.Arch == "arm64" {
		// A comma in a value is written twice.
		args = append(args, "-drive", "if=pflash,unit=0,format=raw,readonly=on,file="+strings.ReplaceAll(h.Firmware, ",", ",,"))
	} else {
		// Servers often have console=ttyS1 among their kernel arguments.
		args = append(args, "-serial", "null")
	}
	if m.HasDataDisk {
		args = append(args,
			"-drive", "if=none,id=data,cache=unsafe,discard=unmap,detect-zeroes=unmap,format=raw,file="+m.DataDisk(),
			"-device", "virtio-blk-pci,addr=6,drive=data,serial="+DataDiskSerial)
	}
	for i, port := range m.Ports {
		args = append(args,
			"-netdev", fmt.Sprintf("stream,id=port%d,server=off,addr.type=unix,addr.path=%s", i, port.Socket),
			// Without a speed, a bond with LACP leaves the port out.
			"-device", fmt.Sprintf("virtio-net-pci,addr=%x,netdev=port%d,mac=%s,romfile=,speed=10000,duplex=full",
				firstPortSlot+i, i, port.MAC))
	}
	return args
}
