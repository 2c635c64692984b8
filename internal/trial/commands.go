package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// run runs one of etcdgen's own commands on the trial's file, so a trial takes the very way that production will.
func (t *Trial) run(ctx context.Context, stdout, stderr io.Writer, command string, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	machines, err := filepath.Abs(t.path(""))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, append([]string{command, t.File()}, flags...)...)
	// An interrupt kills the command, whose working copies of production's data must go with the trial.
	cmd.Env = append(os.Environ(), "TMPDIR="+machines)
	var said strings.Builder
	// An ssh that it has started may hold the output open for a moment.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, io.MultiWriter(stderr, &said), 5*time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// The first error is the cause, and the others tell what followed.
		if _, rest, found := strings.Cut("\n"+said.String(), "\nerror: "); found {
			cause, _, _ := strings.Cut(rest, "\n")
			err = errors.New(cause)
		}
		return fmt.Errorf("%s has failed on the trial: %w", command, err)
	}
	return nil
}

// apply runs apply, and ends it early if one of the booting machines will never come up.
func (t *Trial) apply(ctx context.Context, booting []qemu.Machine, stdout io.Writer, flags ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- t.run(ctx, stdout, t.Log, "apply", append(flags, "--yes")...) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(time.Second):
		}
		for _, m := range booting {
			if cause := t.bootFault(m); cause != "" {
				cancel()
				<-done
				return t.failure(m, cause)
			}
		}
	}
}
