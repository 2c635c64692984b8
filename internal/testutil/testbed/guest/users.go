//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// sudo relies on being installed setuid, in a directory that only the test sees.
func sudo(args []string) error {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if args[0] != "-n" && args[0] != "--" {
			return fmt.Errorf("the fake does not know %s", args[0])
		}
		args = args[1:]
	}
	if len(args) == 0 {
		return errors.New("no command")
	}
	if err := switchUser(0); err != nil {
		return err
	}
	return become(args, inheritRestriction([]string{"PATH=" + layout.SearchPath, "HOME=/root"}))
}

// setpriv is a fake so that it works where root is the only user.
func setpriv(args []string) error {
	flags := pflag.NewFlagSet("setpriv", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	user, group := flags.Int("reuid", 0, ""), flags.Int("regid", 0, "")
	flags.Bool("clear-groups", false, "")
	if err := flags.Parse(args); err != nil || *user != *group || flags.NArg() == 0 {
		return errors.Join(err, errors.New("the fake takes one ID for user and group, and a command"))
	}
	if err := switchUser(*user); err != nil {
		return err
	}
	return become(flags.Args(), os.Environ())
}

// switchUser takes id as both user and group.
func switchUser(id int) error {
	if layout.OnlyRoot() {
		return nil
	}
	return errors.Join(syscall.Setgroups(nil), syscall.Setgid(id), syscall.Setuid(id))
}

// needRoot keeps the fakes from allowing what the real programs refuse.
func needRoot() error {
	if os.Geteuid() != 0 {
		return errors.New("access denied: this needs root")
	}
	return nil
}

// fakeOwnersIfUnmapped makes chown and setgroups succeed and do nothing, where
// root is the only user. The member scripts and sshd then run as they are.
func fakeOwnersIfUnmapped() error {
	if !layout.OnlyRoot() {
		return nil
	}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range []uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_SETGROUPS} {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}
