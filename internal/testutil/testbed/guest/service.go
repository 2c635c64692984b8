//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// stopTimeout is systemd's default.
const stopTimeout = 90 * time.Second

// A service is one unit's life from a start until it is stopped or gives up.
type service struct {
	name   string
	file   unitFile
	cancel context.CancelFunc
	done   chan struct{}
	// exitStatus is that of the latest run's main process.
	exitStatus int

	mu       sync.Mutex
	status   status
	attempts int // starts that have come to an end, well or badly
	failure  error
}

// status holds the properties of `systemctl show` that change.
type status struct {
	ActiveState, SubState, Result, InvocationID string
	NRestarts                                   int
}

func (s *service) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *service) setState(active, sub string) {
	s.update(func() { s.status.ActiveState, s.status.SubState = active, sub })
}

func (s *service) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// live runs the unit and restarts it as its file says.
func (s *service) live(ctx context.Context, all *supervisor) {
	defer close(s.done)
	for {
		err := s.runOnce(ctx, all)
		result := "success"
		if err != nil {
			result = "exit-code"
			record(s.name, "Failed: "+err.Error())
		}
		s.update(func() { s.status.Result = result })
		restart := s.file.value("Restart")
		if ctx.Err() == nil && (restart == "always" || restart == "on-failure" && err != nil) {
			s.setState("activating", "auto-restart")
			select {
			case <-time.After(s.restartDelay()):
				s.update(func() { s.status.NRestarts++ })
				continue
			case <-ctx.Done():
			}
		}
		if err != nil && ctx.Err() == nil {
			s.setState("failed", "failed")
		} else {
			s.setState("inactive", "dead")
		}
		return
	}
}

func (s *service) restartDelay() time.Duration {
	for _, suffix := range []string{"", "s"} {
		if delay, err := time.ParseDuration(s.file.value("RestartSec") + suffix); err == nil {
			return delay
		}
	}
	return 100 * time.Millisecond
}

func (s *service) runOnce(ctx context.Context, all *supervisor) (err error) {
	s.setState("activating", "start")
	s.exitStatus = 0
	s.update(func() { s.status.InvocationID = fmt.Sprintf("%032x", time.Now().UnixNano()) })
	settle := sync.OnceFunc(func() { s.update(func() { s.attempts, s.failure = s.attempts+1, err }) })
	defer settle()

	var later []string
	for _, name := range append(s.file.list("Wants", "Requires"), wantedBy(s.name)...) {
		if !slices.Contains(s.file.list("After"), name) {
			later = append(later, name)
		} else if err := all.start(ctx, name); err != nil && slices.Contains(s.file.list("Requires"), name) {
			return fmt.Errorf("dependency %s: %w", name, err)
		}
	}
	started := func(sub string) {
		s.setState("active", sub)
		settle()
		for _, name := range later {
			all.launch(name)
		}
	}
	defer func() {
		s.setState("deactivating", "stop")
		all.stopDependents(s.name, "BindsTo")
		_ = s.runAll(context.Background(), "ExecStopPost", func() {})
	}()

	if s.runAll(ctx, "ExecCondition", func() {}) != nil {
		s.cancel() // it is skipped, and not restarted
		return nil
	}
	if err := s.runAll(ctx, "ExecStartPre", func() {}); err != nil {
		return err
	}
	if s.file.value("Type") != "oneshot" {
		return s.runAll(ctx, "ExecStart", func() { started("running") })
	}
	if err := s.runAll(ctx, "ExecStart", func() {}); err != nil {
		return err
	}
	if slices.Contains([]string{"yes", "true"}, s.file.value("RemainAfterExit")) {
		started("exited")
		<-ctx.Done()
	}
	return s.runAll(context.Background(), "ExecStop", func() {})
}

func (s *service) runAll(ctx context.Context, setting string, started func()) error {
	for _, line := range s.file[setting] {
		line, mayFail := strings.CutPrefix(line, "-")
		err := s.run(ctx, line, started)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && setting == "ExecStart" {
			s.exitStatus = exit.ExitCode()
		}
		if err != nil && !mayFail {
			return err
		}
	}
	return nil
}

// run executes one command. A process group takes the place of the unit's cgroup.
func (s *service) run(ctx context.Context, line string, started func()) error {
	env, err := s.file.environment()
	if err != nil {
		return err
	}
	env = append(env, fmt.Sprint("EXIT_STATUS=", s.exitStatus))
	line, privileged := strings.CutPrefix(line, "+")
	args := commandLine(line, env)
	fake := filepath.Join(layout.Bin, filepath.Base(args[0]))
	if _, err := os.Stat(fake); err == nil && strings.HasPrefix(args[0], "/usr/") {
		args[0] = filepath.Base(fake)
	}
	program, err := lookPath(args[0], env)
	if err != nil {
		return err
	}
	output, err := journalPipe(s.name)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if id, err := strconv.Atoi(s.file.value("User")); err == nil && !privileged && !layout.OnlyRoot() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
	}
	cmd.WaitDelay = stopTimeout
	cmd.Cancel = func() error {
		if s.file.value("KillMode") == "mixed" {
			return cmd.Process.Signal(syscall.SIGTERM)
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
	}
	if err := errors.Join(cmd.Start(), output.Close()); err != nil {
		return err
	}
	started()
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	if ctx.Err() != nil {
		return nil
	}
	return err
}
