// Package project joins a cluster file to its secrets and its output directory.
package project

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/output/dir"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Project is a cluster with secrets that have not expired.
type Project struct {
	Cluster  *spec.Cluster
	Secrets  *secrets.Secrets
	Renderer *render.Renderer
	Warnings problem.List
}

// Open reads the store's secrets. It never writes, and fails if there are none.
func Open(store secrets.Store, now time.Time) (*Project, error) {
	s, err := store.Open()
	if err != nil {
		return nil, err
	}
	return with(store, s, now)
}

func with(store secrets.Store, s *secrets.Secrets, now time.Time) (*Project, error) {
	warnings, err := s.CheckExpiry(now)
	if err != nil {
		return nil, err
	}
	if store, err = store.WithRecordedAddresses(); err != nil {
		return nil, err
	}
	c := store.Cluster
	warnings = slices.Concat(c.Warnings, warnings, s.Unfinished(c), store.FreshnessWarnings(s), store.LinkWarnings(s))
	return &Project{Cluster: c, Secrets: s, Renderer: render.New(c, s), Warnings: warnings}, nil
}

// A Result is what a render did, or would do.
type Result struct {
	*Project
	Dir string
	// NewSecrets is true if the cluster had none.
	NewSecrets bool
	Files      []render.File
	Changes    []dir.Change
}

// Check compares the output directory, out/<name> if directory is empty, with a fresh render. It writes nothing.
func Check(store secrets.Store, directory string, now time.Time) (*Result, error) {
	result, err := prepare(store, directory, now)
	if err != nil {
		return nil, err
	}
	result.Changes, err = result.outdir().Diff(result.Files)
	return result, err
}

// Render writes the output directory, and the secrets if the cluster has none.
// Nothing is written unless everything rendered.
func Render(store secrets.Store, directory string, now time.Time) (*Result, error) {
	result, err := prepare(store, directory, now)
	if err != nil {
		return nil, err
	}
	kept, err := store.Keep(result.Secrets)
	unwritten, lockIsBehind := errors.AsType[secrets.LockWriteError](err)
	if err != nil && !lockIsBehind {
		return nil, err
	}
	if !kept.Equal(result.Secrets) { // another run stored its secrets first
		if result, err = renderWith(store, kept, directory, now); err != nil {
			return nil, err
		}
	}
	if lockIsBehind {
		result.Warnings.Add(unwritten.Problem)
	}
	// Before the render removes their files, which may be the only trace of them.
	if err := store.RecordClients(result.Secrets, UnlistedClients(result.Cluster, result.Dir)); err != nil && !lockIsBehind {
		result.Warnings.Absorb(err)
	}
	result.Changes, err = result.outdir().Write(result.Files)
	return result, err
}

func prepare(store secrets.Store, directory string, now time.Time) (*Result, error) {
	s, err := store.Open()
	isNew := errors.Is(err, secrets.ErrNone)
	if c := store.Cluster; isNew && c.Etcd.Join != nil && c.Certs.CA == nil {
		return nil, c.Problem("etcd.join", "needs the old cluster's CA, and a first render would make another",
			"name that CA's certificate and key in certs.ca")
	}
	if isNew {
		s, err = secrets.New(store.Cluster, now)
	}
	if err != nil {
		return nil, err
	}
	result, err := renderWith(store, s, directory, now)
	if err != nil {
		return nil, err
	}
	if result.NewSecrets = isNew; isNew {
		result.Warnings = append(result.Warnings, s.ChainWarnings(store.Cluster)...)
	}
	return result, nil
}

func renderWith(store secrets.Store, s *secrets.Secrets, directory string, now time.Time) (*Result, error) {
	p, err := with(store, s, now)
	if err != nil {
		return nil, err
	}
	if directory == "" {
		directory = DefaultDir(p.Cluster)
	}
	p.Warnings = append(p.Warnings, store.LimitWarnings()...)
	files, err := p.Renderer.Files()
	return &Result{Project: p, Dir: directory, Files: files}, err
}

// DefaultDir is the output directory unless another is named.
func DefaultDir(c *spec.Cluster) string { return c.Path(filepath.Join("out", c.Name)) }

// UnlistedClients have a certificate in an output directory, and are not in the file.
func UnlistedClients(c *spec.Cluster, directory string) (names []string) {
	paths, _ := fs.Glob(os.DirFS(directory), "clients/*/client.crt") // the pattern is valid
	for _, certificate := range paths {
		name := path.Base(path.Dir(certificate))
		if _, err := c.Client(name); err != nil && spec.IsClientName(name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *Result) outdir() dir.Dir { return dir.Dir{Path: r.Dir, Cluster: r.Cluster.Name} }
