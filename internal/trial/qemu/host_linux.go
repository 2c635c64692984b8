package qemu

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func accelerator() Accelerator {
	if unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil {
		return KVM
	}
	return Emulation
}

// FreeMemory is what the guests can have without swapping, in bytes.
func FreeMemory() (uint64, error) {
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	var kibibytes uint64
	_, line, _ := strings.Cut(string(text), "MemAvailable:")
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10, err
}
