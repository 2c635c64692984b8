package qemu

import "golang.org/x/sys/unix"

func accelerator() Accelerator {
	if supported, err := unix.SysctlUint32("kern.hv_support"); err == nil && supported == 1 {
		return HVF
	}
	return Emulation
}

// FreeMemory is what the guests can have, in bytes. macOS compresses the memory of other programs
// as needed, so that is all but what the system itself takes.
func FreeMemory() (uint64, error) {
	const system = 2 << 30
	total, err := unix.SysctlUint64("hw.memsize")
	return max(total, system) - system, err
}
