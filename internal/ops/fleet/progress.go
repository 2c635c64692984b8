package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// SettleTime is how long a failing check is repeated before it is believed: an
	// election, or a member that is catching up, should not end a run.
	SettleTime   = 15 * time.Second
	pollInterval = 200 * time.Millisecond
)

// Progress tells the user what a command does, and bounds how long it waits.
type Progress struct {
	Log     io.Writer
	Timeout time.Duration
}

// Logf writes one line.
func (p Progress) Logf(format string, args ...any) { fmt.Fprintf(p.Log, format+"\n", args...) }

// Wait repeats check until it passes. After the timeout it returns check's last error.
func (p Progress) Wait(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(p.Timeout)
	for {
		err := check()
		if _, isPermanent := errors.AsType[permanent](err); err == nil || isPermanent || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// WaitAtMost is [Progress.Wait] for what takes less than the timeout.
func (p Progress) WaitAtMost(ctx context.Context, limit time.Duration, check func() error) error {
	return Progress{Timeout: min(limit, p.Timeout)}.Wait(ctx, check)
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that waiting cannot fix, and that ends a wait at once.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}
