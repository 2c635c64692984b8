package netlab

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The test binary runs three times over: outside, as process 1 of the new
// namespaces, and as that process's child, which runs the tests.
const (
	stageVariable = "NETLAB_STAGE"
	stageInit     = "init"
	stageTests    = "tests"

	exitCannotIsolate = 125
)

// Main runs the tests in new network, mount and PID namespaces, and exits. Only
// loopback exists there, and every process that the tests start ends with them.
// Where namespaces cannot be had, the tests run as they are and [New] skips.
// So they do under -short.
func Main(m interface{ Run() int }) {
	flag.Parse()
	switch stage := os.Getenv(stageVariable); {
	case testing.Short():
	case stage == stageTests:
		notIsolated = ""
	case stage == stageInit:
		os.Exit(runInit())
	default:
		code, err := runIsolated()
		if err == nil {
			os.Exit(code)
		}
		notIsolated = err.Error()
	}
	os.Exit(m.Run())
}

func runIsolated() (int, error) {
	socket, stop, err := serveTools()
	if err != nil {
		return 0, err
	}
	defer stop()

	cmd := again(stageInit)
	cmd.Env = append(cmd.Env, toolSocketVariable+"="+socket)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		Pdeathsig:  unix.SIGKILL,
	}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	// Pdeathsig fires when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("cannot create them: %w", err)
	}
	if cmd.ProcessState.ExitCode() == exitCannotIsolate {
		return 0, errors.New("this user may not set them up")
	}
	return cmd.ProcessState.ExitCode(), nil
}

// runInit prepares the namespaces, starts the tests and reaps orphans.
func runInit() int {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "netlab:", err)
		return exitCannotIsolate
	}
	// The tests get these from the terminal themselves, and print their stacks on SIGQUIT.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGQUIT)
	tests := again(stageTests)
	if err := tests.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "netlab:", err)
		return 1
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil, pid == tests.Process.Pid && !status.Exited():
			return 1
		case pid == tests.Process.Pid:
			return status.ExitStatus()
		}
	}
}

func prepare() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		return fmt.Errorf("bringing up loopback: %w: %s", err, out)
	}
	return nil
}

// again returns the command that runs this test binary at the given stage.
func again(stage string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Err = errors.Join(cmd.Err, err)
	cmd.Env = append(os.Environ(), stageVariable+"="+stage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

func unshare(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWUTS}
}

// inNetwork runs f on a thread that is in the network namespace at path.
func inNetwork(path string, f func() error) error {
	target, err := os.Open(path)
	if err != nil {
		return err
	}
	defer target.Close()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()

	if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("entering %s: %w", path, err)
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(err) // other goroutines would get this thread
		}
	}()
	return f()
}
