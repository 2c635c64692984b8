package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// lockFile is cluster.lock. It is committed, and so tells a fresh clone that the
// cluster already has a CA.
type lockFile struct {
	Version int    `yaml:"version"`
	Cluster string `yaml:"cluster"`
	CA      string `yaml:"ca"`
}

func (st Store) lockPath() string {
	file := st.Cluster.File
	if ext := filepath.Ext(file); ext != ".lock" {
		file = strings.TrimSuffix(file, ext)
	}
	return file + ".lock"
}

// readLock returns nil if there is no lock file.
func (st Store) readLock() (*lockFile, error) {
	path := st.lockPath()
	data, err := yamltext.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var lock lockFile
	root, err := yamltext.Document(path, data)
	if err == nil {
		err = root.Decode(&lock)
	}
	switch {
	case lock.Version > formatVersion:
		return nil, problem.InFile(path, fmt.Sprintf("format %d is newer than this etcdgen reads", lock.Version), "upgrade etcdgen")
	case err != nil || lock.Cluster == "" || lock.CA == "":
		return nil, problem.InFile(path, "this is not a lock file of etcdgen, or it is damaged", "restore it from version control; if you have the right secrets file, delete it and render again")
	}
	return &lock, nil
}

func lockOf(s *Secrets) lockFile {
	return lockFile{Version: formatVersion, Cluster: s.Cluster, CA: s.Issuer().Fingerprint()}
}

func (st Store) writeLock(s *Secrets) error {
	want := lockOf(s)
	have, err := st.readLock()
	if err != nil || have != nil && *have == want {
		return err
	}
	write := atomicfile.Write
	if have == nil { // a first one that a power cut undoes is written again
		write = atomicfile.WriteWhole
	}
	text := fmt.Sprintf("# Written by etcdgen; public. Commit it: it keeps a checkout without the secrets\n# file from making a second CA for this cluster.\nversion: %d\ncluster: %q\nca: %s\n",
		want.Version, want.Cluster, want.CA)
	return write(st.lockPath(), []byte(text), 0o644)
}
