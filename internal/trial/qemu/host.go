package qemu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// An Accelerator is how QEMU runs a guest's code.
type Accelerator string

// The accelerators.
const (
	KVM       Accelerator = "kvm"
	HVF       Accelerator = "hvf"
	Emulation Accelerator = "tcg"
)

// A Host is this machine's QEMU. Its guests have the machine's own architecture.
type Host struct {
	// Arch is amd64 or arm64.
	Arch        string
	Accelerator Accelerator
	// Firmware is the path of the UEFI, which only arm64 needs.
	Firmware string
}

// Emulates reports whether the guests are many times slower than the machine.
func (h Host) Emulates() bool { return h.Accelerator == Emulation }

// Program is the name of QEMU's.
func (h Host) Program() string {
	if h.Arch == "arm64" {
		return "qemu-system-aarch64"
	}
	return "qemu-system-x86_64"
}

// CheckSupported fails on a system that cannot run guests.
func CheckSupported(system, arch string) error {
	if system != "linux" && system != "darwin" || arch != "amd64" && arch != "arm64" {
		return problem.New(fmt.Sprintf("a trial is not supported on %s/%s", system, arch),
			"run it on Linux or macOS, with an amd64 or arm64 processor; on Windows, use the Linux build in WSL 2")
	}
	return nil
}

// FindHost checks that all programs are installed, and otherwise says how to get them.
func FindHost() (Host, error) {
	h := Host{Arch: runtime.GOARCH, Accelerator: accelerator()}
	var missing []string
	for _, program := range []string{h.Program(), "qemu-img", "ssh"} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	hint := installHint(runtime.GOOS, h.Arch)
	if len(missing) > 0 {
		return h, problem.New("a trial needs programs that are not in PATH: "+strings.Join(missing, ", "), hint)
	}
	banner, err := exec.Command(h.Program(), "--version").CombinedOutput()
	var major, minor int
	if _, unread := fmt.Sscanf(string(banner), "QEMU emulator version %d.%d", &major, &minor); err != nil || unread != nil {
		return h, problem.New(fmt.Sprintf("%s does not tell its version: %.200q", h.Program(), banner), hint)
	}
	// That release brought -netdev stream.
	if major < 7 || major == 7 && minor < 2 {
		return h, problem.New(fmt.Sprintf("a trial needs QEMU 7.2 or later, and this is %d.%d", major, minor),
			"upgrade it; Debian 12 and Ubuntu 24.04 have one")
	}
	if h.Arch == "arm64" {
		program, _ := exec.LookPath(h.Program()) // it was found above
		if h.Firmware = findFirmware(program); h.Firmware == "" {
			return h, problem.New("a trial on arm64 needs the UEFI firmware for QEMU, which is not installed", hint)
		}
	}
	return h, nil
}

func installHint(system, arch string) string {
	switch {
	case system == "darwin":
		return "run `brew install qemu`"
	case arch == "arm64":
		return "run `apt install qemu-system-arm qemu-efi-aarch64 qemu-utils openssh-client`, " +
			"or `dnf install qemu-system-aarch64-core edk2-aarch64 qemu-img openssh-clients`"
	}
	return "run `apt install qemu-system-x86 qemu-utils openssh-client`, or `dnf install qemu-system-x86-core qemu-img openssh-clients`"
}

// findFirmware looks for the one that comes with QEMU itself, as in Homebrew, and then for those of Debian, Fedora and Arch.
func findFirmware(program string) string {
	real, _ := filepath.EvalSymlinks(program) // it exists
	for _, path := range []string{
		filepath.Join(filepath.Dir(real), "..", "share", "qemu", "edk2-aarch64-code.fd"),
		"/usr/share/AAVMF/AAVMF_CODE.fd", "/usr/share/edk2/aarch64/QEMU_EFI-pflash.raw", "/usr/share/edk2/aarch64/QEMU_CODE.fd",
	} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// ImageSize is the size of the disk in a qcow2 image. It refuses any other file.
func ImageSize(path string) (uint64, error) {
	const hint = "name the system's qcow2 image for QEMU, unpacked"
	file, err := os.Open(path)
	if err != nil {
		return 0, problem.InFile(path, problem.Cause(err), hint)
	}
	defer file.Close()
	var header [32]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:4]) != "QFI\xfb" {
		return 0, problem.InFile(path, "is not a qcow2 image", hint)
	}
	return binary.BigEndian.Uint64(header[24:]), nil
}

// roomForData is what each disk has for etcd. Both systems grow their root file system at the first boot.
const roomForData = 16 << 30

// MakeDisks makes those of the machine's disks that dir lacks. They take space only as they fill.
func MakeDisks(dir string, m Machine, image string) error {
	if m.HasDataDisk {
		file, err := os.OpenFile(filepath.Join(dir, m.DataDisk()), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(roomForData), file.Close()); err != nil {
			return err
		}
	}
	size, err := ImageSize(image)
	if _, lacks := os.Stat(filepath.Join(dir, m.RootDisk())); lacks == nil || err != nil {
		return err
	}
	partial := m.RootDisk() + ".partial"
	create := exec.Command("qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", image, partial, fmt.Sprint(size+roomForData))
	create.Dir = dir
	if said, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make the disk of %s: %w: %s", m.Name, err, strings.TrimSpace(string(said)))
	}
	return os.Rename(filepath.Join(dir, partial), filepath.Join(dir, m.RootDisk()))
}
