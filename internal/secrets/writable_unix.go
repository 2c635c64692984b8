//go:build unix

package secrets

import "golang.org/x/sys/unix"

func isWritable(dir string) bool { return unix.Access(dir, unix.W_OK) == nil }
