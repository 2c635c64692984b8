package pitr

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Database is etcd's at one point, in a temporary directory.
type Database struct {
	*etcddb.Replay
	Point s3store.Point
	// Proven is the highest revision at which it has the hash that the live cluster had, or 0.
	Proven int64

	catalog *Catalog
	dir     string
}

// Rebuild downloads, decrypts and replays a point, and compares it with the first and
// the last hash that were recorded along the way. The caller closes the database.
func (c *Catalog) Rebuild(ctx context.Context, point s3store.Point) (*Database, error) {
	dir, err := etcddb.TempDir("backup")
	if err != nil {
		return nil, err
	}
	d := &Database{Point: point, catalog: c, dir: dir}
	if err := d.rebuild(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) rebuild(ctx context.Context) error {
	reader, point := d.catalog.reader, d.Point
	reader.Progress = etcddb.NewMeter(d.catalog.log, "downloading", point.Size())
	objects := []s3store.Object{point.Snapshot.Object}
	for _, changes := range point.Changes {
		objects = append(objects, changes.Object)
	}
	reader, stop := reader.Prefetch(ctx, objects...)
	defer stop()
	path := filepath.Join(d.dir, "replay.db")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	first, err := reader.ReadSnapshot(ctx, point.Snapshot, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	// A point in a gap comes from the history in the next snapshot, without the entries that its hash covers.
	if first.Revision > point.Revision {
		first = s3store.Hash{}
	}
	if d.Replay, err = etcddb.OpenReplay(path, min(point.Snapshot.Revision, point.Revision), point.Revision, d.catalog.log); err != nil {
		return d.mismatch(point.Snapshot.Name + " " + problem.Cause(err))
	}
	var last s3store.Hash
	for _, changes := range point.Changes {
		hash, err := reader.ReadChanges(ctx, changes, d)
		if err != nil {
			return err
		}
		if hash.Revision > first.Revision && hash.Revision <= point.Revision {
			last = hash
		}
	}
	if d.Reached() != point.Revision {
		return d.mismatch(fmt.Sprintf("the backup ends at revision %d, before %d", d.Reached(), point.Revision))
	}
	if err := d.compare(first); err != nil {
		return err
	}
	return d.compareChanges(last)
}

// compareChanges cannot tell a wrong backup from a member whose data has rotted since the snapshot. So the operator decides.
func (d *Database) compareChanges(want s3store.Hash) error {
	err := d.compare(want)
	differs, ok := errors.AsType[hashError](err)
	switch {
	// One that was taken just before the snapshot may cover entries which that no longer has.
	case errors.Is(err, etcddb.ErrHashOutOfReach):
		return nil
	case !ok:
		return err
	case d.catalog.IgnoreHash:
		fmt.Fprintf(d.catalog.log, "warning: %s; it is taken all the same\n", differs.Msg)
		return nil
	}
	differs.Hint = "if the uploader's member was corrupt and no disks were rolled back, the backup may be sound, " +
		"and restore and rewind take it with --ignore-hash; otherwise " + differs.Hint
	return differs
}

// A hashError is about a backup whose objects are all whole.
type hashError struct{ problem.Problem }

func (e hashError) Unwrap() error { return e.Problem }

// Revision also learns the point's time, where the listing could not tell it.
func (d *Database) Revision(revision int64, seen time.Time) error {
	if revision == d.Point.Revision && d.Point.Time.IsZero() {
		d.Point.Time = seen
	}
	return d.Replay.Revision(revision, seen)
}

func (d *Database) compare(want s3store.Hash) error {
	if want.Revision == 0 {
		return nil
	}
	got, err := d.HashKV(want.Revision, want.CompactRevision)
	switch {
	case err != nil:
		return fmt.Errorf("cannot check %s at revision %d: %w", d.catalog.URL, want.Revision, err)
	case got != want.Hash:
		return hashError{d.mismatch(fmt.Sprintf("the backup has the hash %d at revision %d, where the cluster had %d",
			got, want.Revision, want.Hash))}
	}
	d.Proven = want.Revision
	return nil
}

func (d *Database) mismatch(cause string) problem.Problem {
	return problem.Problem{Msg: string(d.catalog.URL) + ": " + cause, Hint: "choose an earlier point with --at; " +
		"if the cluster still runs, see `etcdgen status`, and upload a new snapshot with `etcdgen backup --to URL`"}
}

// Snapshot writes the database as a snapshot, which lasts until [Database.Close].
func (d *Database) Snapshot() (etcddb.Info, error) {
	return d.Save(filepath.Join(d.dir, "snapshot.db"), d.catalog.log)
}

func (d *Database) String() string {
	when := "as of " + d.Point.ExactTime()
	if d.Point.IsInGap() {
		when = "from before " + d.Point.Snapshot.Time.Format(time.RFC3339)
	}
	return fmt.Sprintf("the backup of %s (cluster %s) %s", d.Point.History.Cluster, d.Point.History.ID, when)
}

// Close removes the files, which hold all of etcd's data in the clear.
func (d *Database) Close() {
	if d.Replay != nil {
		d.Replay.Close()
	}
	_ = os.RemoveAll(d.dir) // nothing is left to do about it
}
