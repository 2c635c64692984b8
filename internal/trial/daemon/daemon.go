// Package daemon starts processes that outlive the terminal, and finds them again.
//
// Each locks a file for as long as it runs, as QEMU does with its -pidfile. The kernel tells who holds that
// lock, so no number that was stored is trusted, which after a crash may be another program's.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

const pollInterval = 10 * time.Millisecond

// ErrEnded is the error of a process that ended before it was ready. Its log says why.
var ErrEnded = errors.New("it ended at once")

// Start runs cmd with its output in a new file at log, and waits until it is ready.
func Start(ctx context.Context, cmd *exec.Cmd, log string, isReady func() bool) error {
	output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !isReady() {
		select {
		case <-ended:
			return ErrEnded
		case <-ctx.Done():
			// It may not hold its lock yet, and nobody could find it.
			_ = cmd.Process.Kill()
			<-ended
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// Runs reports whether a process holds the lock.
func Runs(lock string) bool {
	file, err := open(lock)
	if err != nil {
		return false
	}
	defer file.Close()
	_, held, _ := holder(file) // where locks do not work, none is held
	return held
}

// Kill ends the process that holds the lock, if there is one, and waits until it has let go.
func Kill(lock string) error {
	file, err := open(lock)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return killHolder(file)
}

func killHolder(lock *os.File) error {
	const patience = 30 * time.Second
	for began := time.Now(); ; time.Sleep(pollInterval) {
		pid, held, err := holder(lock)
		switch {
		case err != nil || !held:
			return err
		case pid <= 0:
			return fmt.Errorf("%s is held by a process in another container, or on another machine", lock.Name())
		case time.Since(began) > patience:
			return fmt.Errorf("process %d, which holds %s, does not end", pid, lock.Name())
		}
		if err := kill(pid); err != nil {
			return fmt.Errorf("cannot end process %d, which holds %s: %w", pid, lock.Name(), err)
		}
	}
}

// A Keeper holds locks open, and so can end their holders after the files have been deleted. It may
// be used from several goroutines.
type Keeper struct {
	mu    sync.Mutex
	locks map[string]*os.File
}

// Keep adds the locks that match a pattern, each in place of an earlier file of its name.
func (k *Keeper) Keep(pattern string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.locks == nil {
		k.locks = map[string]*os.File{}
	}
	paths, _ := filepath.Glob(pattern) // the pattern is a constant
	for _, path := range paths {
		if file, err := open(path); err == nil {
			_ = k.locks[path].Close() // there may be none
			k.locks[path] = file
		}
	}
}

// Kill ends all holders.
func (k *Keeper) Kill() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, lock := range k.locks {
		err = errors.Join(err, killHolder(lock))
	}
	return err
}
