package trial

import (
	"context"
	"os"
	"slices"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/credentials"
)

// Restorable is the path of the snapshot or, if that has a client which the old file lacks, of a copy at spare without
// etcdgen's users. The trial has no record that such a client was revoked, so every apply would fail until it is.
func (r Rehearsal) Restorable(spare string) (string, error) {
	hasLeft := func(name string) bool { return !slices.Contains(r.Old.Holders(), credentials.Holder{Client: name}) }
	if !slices.ContainsFunc(r.Snapshot.Clients, hasLeft) {
		return r.Snapshot.Path, nil
	}
	// restore adds those of the file.
	_, err := etcddb.CleanCopy(*r.Snapshot, spare, nil, r.Log)
	return spare, err
}

func (r Rehearsal) restore(ctx context.Context, d *draft) error {
	spare := d.path(snapshotFile)
	defer func() { _ = os.Remove(spare) }() // or else it goes with the trial
	path, err := r.Restorable(spare)
	if err != nil {
		return err
	}
	return d.run(ctx, d.Log, d.Log, "restore", "--from", path, "--yes", "--timeout", d.wait())
}
