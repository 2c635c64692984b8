package project

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/output/dir"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Credentials joins what the lock file, the secrets the default output directory and any other one record.
func Credentials(store secrets.Store, s *secrets.Secrets, directory string, now time.Time) (credentials.Record, error) {
	out := dir.Dir{Path: cmp.Or(directory, DefaultDir(store.Cluster)), Cluster: store.Cluster.Name}
	record, err := store.Credentials(s, now, unlistedClients(store.Cluster, out.Path)...)
	issued := issuedInto(defaultDir(store.Cluster), s)
	if directory != "" {
		issued = credentials.Merge(issued, issuedInto(out, s))
	}
	return credentials.Merge(record, issued.WithoutExpired(now)), err
}

func defaultDir(c *spec.Cluster) dir.Dir { return dir.Dir{Path: DefaultDir(c), Cluster: c.Name} }

func isFrom(issued dir.Issued, s *secrets.Secrets) bool {
	return slices.ContainsFunc(s.CAs, func(ca *certs.CA) bool { return ca.Fingerprint() == issued.CA })
}

// issuedInto leaves out what an earlier cluster of the same name has left there.
func issuedInto(out dir.Dir, s *secrets.Secrets) credentials.Record {
	if issued := out.Issued(); isFrom(issued, s) {
		return issued.Credentials
	}
	return nil
}

// recordInDefaultDir is for a render into another directory, of which apply and status do not know.
func (r *Result) recordInDefaultDir(now time.Time) error {
	out, next := defaultDir(r.Cluster), r.issued(now)
	err := out.EditIssued(func(issued dir.Issued, hasFiles bool) dir.Issued {
		if isFrom(issued, r.Secrets) {
			next.Credentials = credentials.Merge(issued.Credentials, next.Credentials).WithoutExpired(now)
		} else if hasFiles && issued.CA != "" {
			return issued // another cluster of the same name uses the directory
		}
		return next
	})
	// The record is for a lock file that is put back, which a read-only checkout rules out.
	if err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return problem.InFile(out.Path, "cannot record the certificates here, so only the lock file has them: "+problem.Cause(err),
		"commit the lock file")
}

// issued is the output directory's record once it has this render.
func (r *Result) issued(now time.Time) dir.Issued {
	record := credentials.Merge(issuedInto(r.outdir(), r.Secrets), r.rendered(now))
	return dir.Issued{CA: r.Secrets.Issuer().Fingerprint(), Credentials: record.WithoutExpired(now)}
}

// rendered is what the render hands out. From the cluster's first generation on, deleting a name revokes it.
func (r *Result) rendered(now time.Time) credentials.Record {
	record := r.Renderer.Credentials(now)
	if generations, _ := r.store.Generations(); generations.Confirmed.Number > 0 { // opening the secrets has reported it
		return record.As(credentials.Managed)
	}
	return record
}

// unlistedClients have a certificate in an output directory, and are not in the file.
func unlistedClients(c *spec.Cluster, directory string) (names []string) {
	paths, _ := fs.Glob(os.DirFS(directory), "clients/*/client.crt") // the pattern is valid
	for _, certificate := range paths {
		name := path.Base(path.Dir(certificate))
		if _, err := c.Client(name); err != nil && spec.IsClientName(name) {
			names = append(names, name)
		}
	}
	return names
}

// recordCredentials notes what the render hands out, so that it can be revoked even if no apply ever sees it.
func (r *Result) recordCredentials(now time.Time) error {
	// A render that hands out nothing new leaves a committed file as it is.
	if len(unlistedClients(r.Cluster, r.Dir)) == 0 && r.store.OldLockHasClients(r.Secrets) {
		return nil
	}
	return r.RecordChangeFrom(r.stored, now)
}

// RecordChangeFrom records what the render hands out, and what only the secrets that it has replaced can tell.
func (r *Result) RecordChangeFrom(before *secrets.Secrets, now time.Time) error {
	record, err := Credentials(r.store, r.Secrets, r.Dir, now)
	if err != nil {
		return err
	}
	record = credentials.Merge(record, r.rendered(now))
	return r.store.RecordCredentials(credentials.Merge(record, before.ReplacedBy(r.Secrets, record, now)), now)
}

// CheckNotRevoked is for a command that hands out keys, and cannot save new ones.
func (p *Project) CheckNotRevoked(now time.Time, holders ...credentials.Holder) error {
	record, err := Credentials(p.store, p.Secrets, "", now)
	if err != nil {
		return err
	}
	for _, h := range holders {
		if p.Secrets.IsRevoked(record, h) {
			return problem.InFile(p.store.Path(), "the keys of "+h.String()+" were revoked",
				"get the current secrets file; if this is it, run `etcdgen render` once, which saves new keys")
		}
	}
	return p.store.CheckKnowsOfLeavers(p.Secrets)
}

// CheckRecorded is for a command that hands out a client's key, and cannot record that. Deleting
// the client would revoke nothing. A cluster that is only a query's text, and was never applied, has no records.
func (p *Project) CheckRecorded(now time.Time, client credentials.Holder, isFile bool) error {
	record, err := p.store.Credentials(p.Secrets, now)
	isRecorded := record.StateOf(credentials.Entry{Holder: client, Keys: p.Secrets.KeysOf(client)}) != ""
	if err != nil || isRecorded || client.Client == spec.Admin || p.store.LockIsOld() {
		return err
	}
	generations, err := p.store.Generations()
	if err != nil || !isFile && generations.Confirmed.Number == 0 {
		return err
	}
	return problem.InFile(p.store.LockPath(), client.String()+" is not on record, so it could not be revoked",
		"run `etcdgen render` once on a file that lists it, and commit the lock file")
}

// EmbeddedHolders are the members whose keys are in their configs.
func (p *Project) EmbeddedHolders() []credentials.Holder {
	return slices.DeleteFunc(p.Cluster.Holders(), func(h credentials.Holder) bool {
		return h.Member == "" || p.Cluster.Certs.Delivery != spec.Embedded
	})
}
