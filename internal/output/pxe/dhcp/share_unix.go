//go:build unix

package dhcp

import "syscall"

// share lets a socket have a port that another program has, if that one agrees.
func share(fd uintptr) error {
	return syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
}
