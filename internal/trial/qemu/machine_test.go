package qemu

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// What is wanted here is what the systems' own launchers pass. Only amd64 under emulation is booted by a test.
func TestArguments(t *testing.T) {
	for name, c := range map[string]struct {
		host   Host
		system spec.OS
		want   []string
	}{
		"Linux on amd64": {Host{Arch: "amd64", Accelerator: KVM}, spec.FCOS,
			[]string{"-machine q35 -accel kvm -cpu host", "-fw_cfg name=opt/com.coreos/config,file=a.ign"}},
		"emulated amd64": {Host{Arch: "amd64", Accelerator: Emulation}, spec.Flatcar,
			[]string{"-accel tcg -cpu Nehalem", "-fw_cfg name=opt/org.flatcar-linux/config,file=a.ign"}},
		"Apple silicon": {Host{Arch: "arm64", Accelerator: HVF, Firmware: "/a,b/code.fd"}, spec.FCOS,
			[]string{"-machine virt,gic-version=max -accel hvf -cpu host", "if=pflash,unit=0,format=raw,readonly=on,file=/a,,b/code.fd"}},
		"emulated arm64": {Host{Arch: "arm64", Accelerator: Emulation}, spec.Flatcar, []string{"-accel tcg -cpu cortex-a57"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := Machine{Name: "a", OS: c.system, Memory: 2 << 30, Ports: []Port{{"52:54:00:00:00:01", "a.port0"}}}
			line := strings.Join(c.host.Arguments(m), " ")
			// Without -nodefaults, QEMU adds a card that leads to the host's network.
			for _, want := range append(c.want, "-nodefaults", "-m 2048M", "drive=root,bootindex=1", "virtio-rng-pci", "addr.path=a.port0") {
				if !strings.Contains(line, want) {
					t.Errorf("%q is not in: %s", want, line)
				}
			}
			if strings.Count(line, "-netdev") != 1 || strings.Contains(line, "-no-reboot") {
				t.Errorf("the arguments are: %s", line)
			}
		})
	}
}

func TestOtherSystemsAreToldThatTheyAreNotSupported(t *testing.T) {
	for platform, supported := range map[string]bool{
		"linux/amd64": true, "linux/arm64": true, "darwin/amd64": true, "darwin/arm64": true, "windows/amd64": false, "linux/riscv64": false,
	} {
		system, arch, _ := strings.Cut(platform, "/")
		if err := CheckSupported(system, arch); (err == nil) != supported || err != nil && !strings.Contains(err.Error(), "not supported on "+platform) {
			t.Errorf("%s: %v", platform, err)
		}
	}
}
