// Package trial runs a cluster in QEMU on this machine, cut off from everything else.
//
// A trial is a directory with a cluster file, for which package spec and the routes know the way in. One
// process serves its network and its registry, and each guest is another. None of them needs root.
package trial

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/trial/control"
	"github.com/etcdgen/etcdgen/internal/trial/daemon"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// DefaultDir is where a trial is unless the user names a directory.
const DefaultDir = "trial"

// The files in [spec.TrialMachines], besides those of each guest. No member's name has an underscore.
const (
	planFile        = "network.json"
	networkLock     = "the_network.lock"
	networkLog      = "the_network.log"
	powerLock       = "power.lock"
	programFile     = "etcdgen"
	certificateFile = "registry.crt"
	keyFile         = "registry.key"
	snapshotFile    = "snapshot.db"
	sshKeyFile      = "id_ed25519"
	knownHostsFile  = "known_hosts"
	guestLocks      = "*.pid"
)

// settings are what stays the same for a trial's life. They are stored in [spec.TrialMarker].
type settings struct {
	Arch        string           `json:"arch"`
	Accelerator qemu.Accelerator `json:"accelerator"`
	Firmware    string           `json:"firmware,omitzero"`
	OS          spec.OS          `json:"os"`
	// Memory is each guest's, in bytes.
	Memory uint64 `json:"memory"`
	// Image is the path of the system's qcow2 image.
	Image string `json:"image"`
	// Containers is the directory of etcd's images, and Images has them by the names that the guests use.
	Containers string                     `json:"containers"`
	Images     map[string]download.Digest `json:"images"`
}

func (s settings) host() qemu.Host {
	return qemu.Host{Arch: s.Arch, Accelerator: s.Accelerator, Firmware: s.Firmware}
}

// A Trial is the directory of one.
type Trial struct {
	// Dir is as the user gave it, for messages.
	Dir string
	// Log gets a line for each thing that is done.
	Log io.Writer

	settings settings
}

// Open reads the trial in dir, which need not be running.
func Open(dir string, log io.Writer) (*Trial, error) {
	t := &Trial{Dir: dir, Log: log}
	err := readJSON(filepath.Join(dir, spec.TrialMarker), &t.settings)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New("there is no trial in "+dir, "start one with "+t.Hint("up")+", or name its directory with --dir")
	} else if err != nil {
		return nil, problem.New(err.Error(), "remove the trial with "+t.Hint("down"))
	}
	return t, nil
}

// File is the trial's cluster file.
func (t *Trial) File() string {
	file := filepath.Join(t.Dir, "cluster.yaml")
	// It goes on command lines.
	if strings.HasPrefix(file, "-") {
		return "./" + file
	}
	return file
}

// Hint writes a subcommand of try, for this trial.
func (t *Trial) Hint(words ...string) string {
	argv := append([]string{"etcdgen", "try"}, words...)
	if filepath.Clean(t.Dir) != DefaultDir {
		argv = append(argv, "--dir", t.Dir)
	}
	return problem.Command(argv)
}

func (t *Trial) path(name string) string { return filepath.Join(t.Dir, spec.TrialMachines, name) }

func (t *Trial) network() control.Client { return control.Client{Dir: t.Dir} }

func (t *Trial) logf(format string, args ...any) { fmt.Fprintf(t.Log, format+"\n", args...) }

func (t *Trial) exists() bool { return spec.IsTrial(t.Dir) }

// checkVacant keeps a trial out of a directory whose cluster files it would claim, and whose secrets it would remove.
func (t *Trial) checkVacant() error {
	absolute, err := filepath.Abs(t.Dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(absolute)
	switch {
	case strings.ContainsAny(absolute, `"\$`) || strings.ContainsFunc(absolute, unicode.IsControl):
		return problem.New(fmt.Sprintf("an ssh config cannot name a file in %q", absolute),
			"name a directory without a quote, a backslash or a dollar sign in its path with --dir")
	case t.exists():
		return problem.New("there is a trial in "+t.Dir+" already", "remove it with "+t.Hint("down")+", or name another directory with --dir")
	case len(entries) > 0:
		return problem.InFile(t.Dir, "is not empty", "name a new directory for the trial with --dir")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return problem.InFile(t.Dir, problem.Cause(err), "name a new directory for the trial with --dir")
	}
	return nil
}

// claim makes the directory a trial's. Of two commands at once, one fails.
func (t *Trial) claim() error {
	// The downloads since the first check can have taken minutes.
	if err := t.checkVacant(); err != nil {
		return err
	}
	err := os.MkdirAll(t.Dir, 0o700)
	if err == nil {
		err = os.Mkdir(t.path(""), 0o700)
	}
	if err != nil {
		return problem.InFile(t.Dir, "cannot hold the trial: "+problem.Cause(err), "name a new directory with --dir")
	}
	if err := writeJSON(filepath.Join(t.Dir, spec.TrialMarker), t.settings); err != nil {
		return errors.Join(err, os.RemoveAll(t.path("")))
	}
	return nil
}

// lock keeps other commands from starting a process meanwhile.
func (t *Trial) lock(ctx context.Context) (unlock func(), err error) {
	mutex := flock.New(t.path(powerLock))
	if _, err := mutex.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	if !t.exists() {
		return nil, errors.Join(errors.New("the trial in "+t.Dir+" has been removed"), mutex.Unlock())
	}
	return func() { _ = mutex.Unlock() }, nil
}

// Down ends the processes of the trial in dir, and removes what etcdgen has written there. It reads
// none of that, so it also works after a crash, and on another release's trial.
func Down(dir string, log io.Writer) error {
	t := &Trial{Dir: dir, Log: log}
	if !t.exists() {
		if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return problem.InFile(dir, "is not a trial's directory; nothing was removed", "name the trial's directory with --dir")
		}
		t.logf("there is no trial in %s", dir)
		return nil
	}
	unlock, err := t.lock(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(t.killGuests(), daemon.Kill(t.path(networkLock))); err != nil {
		return err
	}
	if err := t.removeFiles(); err != nil {
		return err
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 { // what cannot be listed is left alone below
		t.logf("removed the trial; %s stays, since it has other files, such as %s", dir, left[0].Name())
		return nil
	}
	_ = syscall.Rmdir(dir) // it is empty, and may be a mount point, the working directory or the user's link
	t.logf("removed the trial in %s", dir)
	return nil
}

// removeFiles leaves the marker to the end. Without it the cluster file may lead to production, and
// a down that was cut off could not be repeated. Until then, the lock keeps other commands out.
func (t *Trial) removeFiles() error {
	machines, err := os.ReadDir(t.path(""))
	if err != nil {
		return err
	}
	names := []string{"cluster.yaml", "cluster.lock", "secrets", "out", "snapshots"}
	for _, entry := range machines {
		if name := spec.TrialMachines + "/" + entry.Name(); name != spec.TrialMarker && entry.Name() != powerLock {
			names = append(names, name)
		}
	}
	for _, name := range append(names, ".gitignore", spec.TrialMachines) {
		if err := os.RemoveAll(filepath.Join(t.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Trial) killGuests() error {
	locks, err := fs.Glob(os.DirFS(t.path("")), guestLocks)
	for _, lock := range locks {
		err = errors.Join(err, daemon.Kill(t.path(lock)))
	}
	return err
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Replace(path, append(text, '\n'), 0o600)
}
