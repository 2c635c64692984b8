//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/etcdgen/etcdgen/internal/member"
)

// runInit is process 1. Its arguments are the machine's disk, a directory to mount
// it on, and further mounts as FROM:TO. The machine runs until standard input
// closes, so it cannot outlive its test.
func runInit(args []string) error {
	if os.Getpid() != 1 || len(args) < 2 {
		return errors.New("only the testbed starts this program")
	}
	disk, root := args[0], args[1]
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	mounts := []string{disk + ":/", "/usr:/usr:ro", disk + "/usr/local:/usr/local",
		"/etc/alternatives:/etc/alternatives:ro", "/dev:/dev", "/proc:/proc"}
	for _, mount := range append(mounts, args[2:]...) {
		if err := bind(root, mount); err != nil {
			return err
		}
	}
	if err := mountSys(root); err != nil {
		return err
	}
	if err := enterRoot(root); err != nil {
		return err
	}
	if name, err := os.ReadFile("/etc/hostname"); err == nil {
		if err := syscall.Sethostname([]byte(strings.TrimSpace(string(name)))); err != nil {
			return err
		}
	}
	if err := newBootID(); err != nil {
		return err
	}
	if err := fakeOwnersIfUnmapped(); err != nil {
		return err
	}

	// Reaping orphans would take exit statuses from os/exec, so the supervisor
	// is a process of its own.
	supervisor := self("supervisor")
	if err := supervisor.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for {
		if pid, _ := syscall.Wait4(-1, nil, 0, nil); pid == supervisor.Process.Pid {
			return errors.New("the supervisor ended")
		}
	}
}

// bind mounts FROM:TO[:OPTIONS] under root. Of the options only ro counts.
func bind(root, mount string) error {
	from, rest, _ := strings.Cut(mount, ":")
	to, options, _ := strings.Cut(rest, ":")
	target := filepath.Join(root, to)
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	if source.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else if _, missing := os.Stat(target); missing != nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
	}
	if err == nil {
		err = syscall.Mount(from, target, "", syscall.MS_BIND|syscall.MS_REC, "")
	}
	if err == nil && strings.Contains(","+options+",", ",ro,") {
		err = makeReadOnly(target)
	}
	if err != nil {
		return fmt.Errorf("mount %s: %w", mount, err)
	}
	return nil
}

func makeReadOnly(target string) error {
	// A user namespace may not drop the flags that a mount already has.
	var stat syscall.Statfs_t
	if err := syscall.Statfs(target, &stat); err != nil {
		return err
	}
	kept := uintptr(stat.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC)
	return syscall.Mount("", target, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY|kept, "")
}

// mountSys shows the machine its own interfaces. Inside some containers a user
// namespace may not mount sysfs; the machine then does without.
func mountSys(root string) error {
	target := filepath.Join(root, "sys")
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := syscall.Mount("sysfs", target, "sysfs", syscall.MS_RDONLY, ""); !errors.Is(err, syscall.EPERM) {
		return err
	}
	return nil
}

// newBootID covers the test machine's, which no boot here would change.
func newBootID() error {
	const file = "/run/boot-id"
	return errors.Join(os.WriteFile(file, []byte(rand.Text()+"\n"), 0o644), bind("/", file+":"+member.BootID))
}

func enterRoot(root string) error {
	if err := syscall.Chroot(root); err != nil {
		return err
	}
	return os.Chdir("/")
}
