// Package dir keeps a directory equal to a set of rendered files.
//
// It lists what it wrote in a manifest, and never removes a file that is not
// listed there. Files are not synced: the directory is disposable, and the next
// render repairs whatever a power cut left.
package dir

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/gitignore"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

func modeOf(f render.File) fs.FileMode {
	if f.Secret {
		return 0o600
	}
	return 0o644
}

// An Action is what happens to a file.
type Action string

// The actions.
const (
	Created Action = "created"
	Changed Action = "changed"
	Removed Action = "removed"
)

// A Change is a file that differs from what is wanted.
type Change struct {
	Path   string
	Action Action
	// Old and New are abridged, and are set only for a file that has changed.
	Old, New []byte

	content butane.Parts
	mode    fs.FileMode
}

// A Dir is the output directory of one cluster.
type Dir struct{ Path, Cluster string }

func (d Dir) join(relative string) string { return filepath.Join(d.Path, filepath.FromSlash(relative)) }

// Diff says what [Dir.Write] would do, and writes nothing.
func (d Dir) Diff(files []render.File) ([]Change, error) {
	listed, err := d.readManifest()
	if err != nil {
		return nil, err
	}
	return d.diff(files, listed)
}

func (d Dir) diff(files []render.File, listed manifest) ([]Change, error) {
	var changes []Change
	wanted := make(map[string]bool, len(files))
	for _, f := range files {
		wanted[f.Path] = true
		change := Change{Path: f.Path, Action: Created, content: f.Content, mode: modeOf(f)}
		info, err := os.Stat(d.join(f.Path))
		if err == nil {
			change.Action = Changed
			change.Old, change.New, err = d.versions(f)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, problem.InFile(d.join(f.Path), problem.Cause(err),
				"move it away, or choose another directory with --out")
		case bytes.Equal(change.Old, change.New) && (!f.Secret || !readableByOthers(info)):
			continue
		}
		changes = append(changes, change)
	}
	for _, stale := range listed.Files {
		if info, err := os.Lstat(d.join(stale)); !wanted[stale] && err == nil && !info.IsDir() {
			changes = append(changes, Change{Path: stale, Action: Removed})
		}
	}
	return changes, nil
}

// versions abridges the file as it is on disk, and as it is wanted.
func (d Dir) versions(f render.File) (old, wanted []byte, err error) {
	file, err := os.Open(d.join(f.Path))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	// Reading uses up the list of parts.
	wanted, _ = abridge(f.Path, new(net.Buffers(slices.Clone(f.Content)))) // reading memory cannot fail
	old, err = abridge(f.Path, file)
	return old, wanted, err
}

// abridge keeps enough of a file to compare it, and of an Ignition config also to say where it differs.
// With large files of the user's, the old configs of all members would not fit in memory together.
func abridge(name string, content io.Reader) ([]byte, error) {
	if path.Ext(name) == ".ign" {
		return butane.Abridge(content)
	}
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hash.Sum(nil), err
}

func readableByOthers(info fs.FileInfo) bool {
	return runtime.GOOS != "windows" && info.Mode()&0o077 != 0
}

// Write makes the directory hold files, and leaves those that do already untouched.
// All new content is on disk before the first file is replaced, so a full disk
// changes nothing.
func (d Dir) Write(files []render.File, issued Issued) ([]Change, error) {
	lock, err := d.lock()
	if err != nil {
		return nil, d.cannotWrite(err)
	}
	defer lock.Unlock() //nolint:errcheck // exiting releases it too

	listed, err := d.readManifest()
	if err != nil {
		return nil, err
	}
	changes, err := d.diff(files, listed)
	if err != nil {
		return nil, err
	}
	final := manifestOf(d.Cluster, files, issued)
	if err := gitignore.Ensure(d.Path, ignoreRules); err != nil {
		return nil, d.cannotWrite(err)
	}
	if len(changes) == 0 && reflect.DeepEqual(listed, final) {
		return nil, nil
	}
	if err := d.replace(changes, listed, final); err != nil {
		return nil, d.cannotWrite(err)
	}
	return changes, nil
}

// lock makes the directory, and waits until no other process writes to it.
func (d Dir) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(d.Path, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(d.join(lockName))
	return lock, lock.Lock()
}

func (d Dir) replace(changes []Change, listed, final manifest) error {
	if listed.Unfinished {
		d.dropStaged(listed.Files)
	}
	// Listed before it is written, so that a killed run leaves no unlisted key.
	during := listed.with(final)
	if err := d.writeManifest(during); err != nil {
		return err
	}
	if err := d.stage(changes); err != nil {
		d.dropStaged(during.Files)
		return err
	}
	for _, c := range changes {
		var err error
		if target := d.join(c.Path); c.Action == Removed {
			err = os.Remove(target)
		} else {
			err = os.Rename(atomicfile.Temp(target), target)
		}
		if err != nil {
			return err
		}
	}
	for _, stale := range during.Files {
		if _, kept := slices.BinarySearch(final.Files, stale); !kept {
			d.removeEmptyParents(stale)
		}
	}
	return d.writeManifest(final)
}

func (d Dir) stage(changes []Change) error {
	for _, c := range changes {
		if c.Action == Removed {
			continue
		}
		if err := os.MkdirAll(d.join(path.Dir(c.Path)), 0o755); err != nil {
			return err
		}
		if err := atomicfile.Stage(d.join(c.Path), c.content, c.mode); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) dropStaged(paths []string) {
	for _, p := range paths {
		_ = os.Remove(atomicfile.Temp(d.join(p))) // most have none
	}
}

func (d Dir) removeEmptyParents(file string) {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(d.join(dir)); err != nil || !info.IsDir() || os.Remove(d.join(dir)) != nil {
			return
		}
	}
}

func (d Dir) cannotWrite(err error) error {
	return problem.InFile(d.Path, "cannot write the output: "+problem.Cause(err),
		"check the free space and your permissions, then render again")
}
