package dir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/gitignore"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

const (
	manifestName = leakguard.OutputManifest
	lockName     = ".etcdgen.lock"
)

type manifest struct {
	Cluster string `json:"cluster"`
	// Unfinished is set while files are being replaced.
	Unfinished bool     `json:"unfinished,omitempty"`
	Files      []string `json:"files"`
	Issued     Issued   `json:"issued,omitzero"`
}

// Issued are the certificates that a directory has ever held. The default one has those of the others too.
// So does cluster.lock, but a merge may give that file up after they were handed out.
type Issued struct {
	// CA is the fingerprint of the newest issuer.
	CA          string             `json:"ca"`
	Credentials credentials.Record `json:"credentials"`
}

// Issued is zero for a directory that has no such record, or is another cluster's.
func (d Dir) Issued() Issued {
	m, _ := d.readManifest() // writing to the directory reports it
	if !m.Issued.Credentials.IsValid() {
		return Issued{}
	}
	return m.Issued
}

// EditIssued changes the record of the certificates, and none of the directory's files.
func (d Dir) EditIssued(edit func(issued Issued, hasFiles bool) Issued) error {
	lock, err := d.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock() //nolint:errcheck // exiting releases it too

	m, err := d.readManifest()
	if err != nil {
		return err
	}
	issued := edit(d.Issued(), len(m.Files) > 0)
	if err := gitignore.Ensure(d.Path, ignoreRules); err != nil || reflect.DeepEqual(issued, m.Issued) {
		return err
	}
	m.Cluster, m.Issued = d.Cluster, issued
	return d.writeManifest(m)
}

func manifestOf(cluster string, files []render.File, issued Issued) manifest {
	m := manifest{Cluster: cluster, Issued: issued}
	for _, f := range files {
		m.Files = append(m.Files, f.Path)
	}
	slices.Sort(m.Files)
	return m
}

// with lists the files of both, for the time in which the directory changes from m to next.
func (m manifest) with(next manifest) manifest {
	files := slices.Concat(m.Files, next.Files)
	slices.Sort(files)
	return manifest{Cluster: next.Cluster, Unfinished: true, Files: slices.Compact(files), Issued: next.Issued}
}

func (d Dir) readManifest() (manifest, error) {
	data, err := os.ReadFile(d.join(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{}, nil
	}
	if err != nil {
		return manifest{}, problem.InFile(d.Path, problem.Cause(err), "choose another directory with --out")
	}
	var m manifest
	if json.Unmarshal(data, &m) != nil {
		return manifest{}, nil // without a list, nothing is removed
	}
	if m.Cluster != d.Cluster {
		return manifest{}, problem.InFile(d.Path, "this directory holds the output of another cluster",
			"give each cluster its own --out, or delete the directory")
	}
	m.Files = slices.DeleteFunc(m.Files, func(p string) bool { return !filepath.IsLocal(p) })
	return m, nil
}

func (d Dir) writeManifest(m manifest) error {
	data, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		return err
	}
	return atomicfile.Replace(d.join(manifestName), append(data, '\n'), 0o644)
}

// ignoreRules name our directories rather than "*", since --out may be a directory that holds more.
const ignoreRules = "# etcdgen: these hold private keys, and can be rendered again.\n" +
	"/members/\n/certs/\n/clients/\n/matchbox/\n/kubernetes/\n/.etcdgen.*\n"
