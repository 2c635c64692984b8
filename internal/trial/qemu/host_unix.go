//go:build linux || darwin

package qemu

import "golang.org/x/sys/unix"

// FreeSpace is what this user can still write in a directory, in bytes.
func FreeSpace(dir string) (uint64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err
}
