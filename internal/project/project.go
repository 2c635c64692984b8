// Package project joins a cluster file to its secrets and its output directory.
package project

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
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

	store secrets.Store
}

// Open reads the store's secrets. It never writes, and fails if there are none.
func Open(store secrets.Store, now time.Time) (*Project, error) {
	s, err := store.Open()
	if err != nil {
		return nil, err
	}
	return with(store, s, now)
}

// OpenForKeys is [Open] for a command that hands out keys, and cannot record them.
func OpenForKeys(store secrets.Store, now time.Time) (*Project, error) {
	p, err := Open(store, now)
	if err == nil && p.Cluster.Certs.Delivery == spec.Embedded {
		p.Warnings = append(p.Warnings, p.store.UnrecordedWarnings(p.Renderer.Credentials(now))...)
	}
	return p, err
}

// OpenForConfigs is [OpenForKeys] for a command that renders only the members' configs. Under push they hold
// no key, so the lock file will do, and then the project's secrets can issue nothing.
func OpenForConfigs(store secrets.Store, now time.Time) (*Project, error) {
	if store.Cluster.Certs.Delivery == spec.Embedded {
		return OpenForKeys(store, now)
	}
	s, err := store.OpenWithoutAsking()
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
	warnings = slices.Concat(c.Warnings, warnings, s.Unfinished(c))
	if s.HasKeys() {
		warnings = append(warnings, store.FreshnessWarnings(s)...)
	}
	warnings = slices.Concat(warnings, store.LinkWarnings(s), store.TwinWarnings(s))
	// The store keeps its paths, even if the caller goes on to call the file by another name.
	store.Cluster = new(*c)
	return &Project{Cluster: c, Secrets: s, Renderer: render.New(c, s), Warnings: warnings, store: store}, nil
}

// A Result is what a render did, or would do.
type Result struct {
	*Project
	Dir string
	// NewSecrets is true if the cluster had none.
	NewSecrets bool
	// NewKeys are those whose keys were revoked, and that are in the file again.
	NewKeys []credentials.Holder
	Files   []render.File
	Changes []dir.Change

	// stored are the secrets without the new keys.
	stored *secrets.Secrets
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
	kept, err := store.Keep(result.stored)
	unwritten, lockIsBehind := errors.AsType[secrets.LockWriteError](err)
	if err != nil && !lockIsBehind {
		return nil, err
	}
	if !kept.Equal(result.stored) { // another run stored its secrets first
		if result, err = renderWith(store, kept, directory, now); err != nil {
			return nil, err
		}
	}
	if lockIsBehind {
		result.Warnings.Add(unwritten.Problem)
	}
	if len(result.NewKeys) > 0 {
		if err := store.Replace(result.stored, result.Secrets); err != nil {
			return nil, fmt.Errorf("%s was revoked, and needs new keys, which cannot be saved:\n%w", result.NewKeys[0], err)
		}
	}
	// Before anyone can have the new files, and before the old ones go, which may be the only trace of a client.
	if err := result.recordCredentials(now); err != nil && !lockIsBehind {
		result.Warnings.Absorb(err)
	}
	if result.Dir != DefaultDir(result.Cluster) {
		result.Warnings.Absorb(result.recordInDefaultDir(now))
	}
	result.Changes, err = result.outdir().Write(result.Files, result.issued(now))
	return result, err
}

func prepare(store secrets.Store, directory string, now time.Time) (*Result, error) {
	if err := store.Cluster.CheckInTrial(cmp.Or(directory, DefaultDir(store.Cluster))); err != nil {
		return nil, err
	}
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

func renderWith(store secrets.Store, stored *secrets.Secrets, directory string, now time.Time) (*Result, error) {
	p, err := with(store, stored, now)
	if err != nil {
		return nil, err
	}
	result := &Result{Project: p, Dir: cmp.Or(directory, DefaultDir(p.Cluster)), stored: stored}
	record, err := Credentials(store, stored, result.Dir, now)
	if err != nil {
		return nil, err
	}
	if err := p.store.CheckKnowsOfLeavers(stored); err != nil {
		return nil, err
	}
	p.Secrets, result.NewKeys = stored.WithNewKeys(record, p.Cluster.Holders(), now)
	p.Renderer = render.New(p.Cluster, p.Secrets)
	result.Files, err = p.Renderer.Files()
	p.Warnings = slices.Concat(p.Warnings, store.LimitWarnings(), p.ConfigWarnings())
	return result, err
}

// ConfigWarnings are for a command that has rendered the members' configs.
func (p *Project) ConfigWarnings() problem.List {
	warnings := p.Renderer.Warnings()
	if !p.Cluster.Certs.DeliveryNamed && p.store.UpgradeIsUnapplied() {
		warnings.Add(p.Cluster.Problem("certs.delivery",
			"is now push by default, so a machine that boots from these configs has no keys, and does not join by itself",
			"run `etcdgen apply` for each new machine before you replace the next, or set `certs.delivery: embedded`"))
	}
	return warnings
}

// DefaultDir is the output directory unless another is named.
func DefaultDir(c *spec.Cluster) string { return c.Path(filepath.Join("out", c.Name)) }

func (r *Result) outdir() dir.Dir { return dir.Dir{Path: r.Dir, Cluster: r.Cluster.Name} }
