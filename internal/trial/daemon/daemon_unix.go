//go:build linux || darwin

package daemon

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Hold takes the lock until this process ends. The process must not open that file again, which would end the lock.
func Hold(lock string) error {
	// Not an os.File, which the garbage collector would close.
	fd, err := unix.Open(lock, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

// open follows no link, which could lead to another program's lock.
func open(lock string) (*os.File, error) { return os.OpenFile(lock, os.O_RDONLY|unix.O_NOFOLLOW, 0) }

func holder(lock *os.File) (pid int, held bool, err error) {
	query := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &query)
	return int(query.Pid), err == nil && query.Type != unix.F_UNLCK, err
}

func kill(pid int) error {
	if err := unix.Kill(pid, unix.SIGKILL); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}
