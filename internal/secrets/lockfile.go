package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// lockFile is cluster.lock. It is committed, and so tells every checkout that the
// cluster has a CA, and which secrets and which etcd cluster are the current ones.
// The zero lockFile stands for a missing file.
type lockFile struct {
	Version int    `yaml:"version"`
	Cluster string `yaml:"cluster"`
	CA      string `yaml:"ca"`
	// Format 2 adds these.
	Secrets string         `yaml:"secrets,omitempty"`
	Lineage member.Lineage `yaml:"etcdCluster,omitempty"`
	// Addresses are those that apply has read from the machines.
	Addresses spec.Addresses `yaml:"addresses,omitempty"`
	// Format 3 adds these. Clients has the notBefore of the last certificate that each is known to have had,
	// until Credentials takes its place.
	Clients map[string]time.Time `yaml:"clients,omitempty"`
	// Limits is a digest of the clients' rights, as they were last applied.
	Limits string `yaml:"limits,omitempty"`
	// Format 5 adds these. File is the name of the cluster file.
	// UpgradedFrom is the format in which an earlier release left the lock file.
	File         string             `yaml:"file,omitempty"`
	UpgradedFrom int                `yaml:"upgradedFrom,omitempty"`
	Generation   history.Locked     `yaml:"generation,omitempty"`
	Credentials  credentials.Record `yaml:"credentials,omitempty"`
	// Format 6 adds these. ButaneKeys are those of [spec.Cluster.ButaneKeys] that the secrets have shown to be the user's own.
	ButaneKeys   []string    `yaml:"butaneKeys,omitempty"`
	Certificates *publicPart `yaml:"certificates,omitempty"`
}

// recordsFormat is the first with generations and credentials, and in which push is the default.
const recordsFormat = 5

// maxLockSize has room for the most clients, renewed every week for years.
const maxLockSize = yamltext.Limit(16 << 20)

func (l lockFile) exists() bool { return l.CA != "" }

const lockHeader = `# Written by etcdgen; public. Commit it: it keeps a checkout without the current
# files from making a second CA, or from undoing an apply, a renewal or a revocation.
`

func (l lockFile) text() []byte { return yamltext.Encode(lockHeader, l) }

// LockPath is the path of cluster.lock, which is named after the cluster file.
func (st Store) LockPath() string { return lockBeside(st.home()) }

func lockBeside(file string) string {
	if ext := filepath.Ext(file); ext != ".lock" {
		file = strings.TrimSuffix(file, ext)
	}
	return file + ".lock"
}

func (st Store) readLock() (lockFile, error) { return readLockAt(st.LockPath()) }

// readOwnLock refuses the lock file of another cluster.
func (st Store) readOwnLock() (lockFile, error) {
	lock, err := st.readLock()
	if name := st.Cluster.Name; err == nil && lock.exists() && lock.Cluster != name {
		return lockFile{}, st.Cluster.Problem("name",
			fmt.Sprintf("is %s, but %s belongs to the cluster %s", name, st.LockPath(), lock.Cluster),
			fmt.Sprintf("change it back; for a new cluster, copy this file to another name or delete %s", st.LockPath()))
	}
	return lock, err
}

func readLockAt(path string) (lockFile, error) {
	data, err := maxLockSize.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return lockFile{}, nil
	}
	if err != nil {
		return lockFile{}, err
	}
	if data, err = maxLockSize.Decode(path, data); err == nil {
		if line := conflictLine(data); line > 0 {
			return lockFile{}, problem.Problem{
				Pos:  problem.Pos{File: path, Line: line, Col: 1},
				Msg:  "the lock file has an unresolved merge conflict",
				Hint: "keep the lines from the checkout that ran `etcdgen apply` last, and delete the markers",
			}
		}
	}
	var root *yaml.Node
	if err == nil {
		root, err = maxLockSize.Parse(path, data)
	}
	var lock lockFile
	if err == nil {
		err = root.Decode(&lock)
	}
	switch {
	case lock.Version > newestFormat:
		return lockFile{}, problem.InFile(path,
			fmt.Sprintf("format %d is newer than this etcdgen reads", lock.Version), "upgrade etcdgen")
	case err != nil, lock.Cluster == "", lock.CA == "", lock.Secrets != "" && !hashPattern.MatchString(lock.Secrets),
		!lock.Credentials.IsValid():
		return lockFile{}, problem.InFile(path, "this is not a lock file of etcdgen, or it is damaged",
			"restore it from version control; if you have the right secrets file, delete it and render again")
	}
	return lock, nil
}

// conflictLine is the number of the first line that is a conflict marker of git, or 0.
func conflictLine(text []byte) int {
	return 1 + slices.IndexFunc(strings.Split(string(text), "\n"), conflictMarker.MatchString)
}

var conflictMarker = regexp.MustCompile(`^(<{7}|={7}|>{7})`)

// A LockWriteError says that cluster.lock could not be written. Commands show it
// as a warning and go on, since a lock file that is behind is still accepted.
type LockWriteError struct{ problem.Problem }

func (e LockWriteError) Unwrap() error { return e.Problem }

func (st Store) lockWriteError(err error) error {
	return LockWriteError{problem.Problem{
		Pos:  problem.Pos{File: st.LockPath()},
		Msg:  "cannot write the lock file, so it is out of date: " + problem.Cause(err),
		Hint: "make its directory writable; the next `etcdgen apply` brings it up to date",
	}}
}

// editLock changes some of the lock file's records and keeps the others. If the
// edit changes nothing, it writes nothing, and otherwise the newest format. It may call edit twice.
func (st Store) editLock(edit func(*lockFile)) error {
	edited := func() (text []byte, changed bool, err error) {
		lock, err := st.readLock()
		if err != nil {
			return nil, false, err
		}
		before := lock.text()
		if edit(&lock); bytes.Equal(lock.text(), before) || lock.isOld() && lock.differsOnlyInCertificates(before) {
			return nil, false, nil
		}
		// Every lock file names the cluster and its CA, and has the certificates unless the secrets here are older.
		if lock.Certificates == nil {
			switch s, err := st.Open(); {
			case err == nil && lock.precedes(s):
				lock.setCA(s)
			case err != nil && !lock.exists():
				return nil, false, err
			}
		}
		if lock.Version != 0 && lock.Version < recordsFormat {
			lock.UpgradedFrom = lock.Version
		}
		lock.Version, lock.File = newestFormat, filepath.Base(st.home())
		return lock.text(), true, nil
	}
	if _, changed, err := edited(); err != nil || !changed {
		return err
	}
	release, err := excludeWriters(st.LockPath())
	if err != nil {
		return st.lockWriteError(err)
	}
	defer release()
	text, changed, err := edited()
	if err != nil || !changed {
		return err
	}
	// No command could read it again.
	if len(text) > int(maxLockSize) {
		return st.lockWriteError(fmt.Errorf("it would be larger than %d MiB", maxLockSize>>20))
	}
	if err := atomicfile.Write(st.LockPath(), text, 0o644); err != nil {
		return st.lockWriteError(err)
	}
	return nil
}

// excludeWriters waits until no other process writes path. The secrets' own mutex
// will not do, since --secrets moves it and its directory may be read-only. This one
// is a file in the user's repository, and so is deleted on release.
func excludeWriters(path string) (release func(), err error) {
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".mutex")
	for {
		mutex := flock.New(name)
		if err := mutex.Lock(); err != nil {
			return nil, err
		}
		// Windows deletes no file that is open, here or in a process that waits for it.
		if runtime.GOOS == "windows" {
			return func() { _, _ = mutex.Unlock(), os.Remove(name) }, nil
		}
		held, heldErr := mutex.Stat()
		named, err := os.Stat(name)
		if heldErr == nil && err == nil && os.SameFile(held, named) {
			return func() { _, _ = os.Remove(name), mutex.Unlock() }, nil
		}
		// The last holder deleted the file that this process was waiting for.
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err := errors.Join(err, mutex.Unlock()); err != nil {
			return nil, err
		}
	}
}
