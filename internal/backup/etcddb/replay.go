package etcddb

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A Replay turns a snapshot into the database that etcd had at a later revision. It adds
// entries to the file as etcd would, and runs no etcd, so no lease expires meanwhile.
type Replay struct {
	*writer

	// revision is the last that was added, and index counts its events.
	revision, index int64
	target          int64
	// skipping is true during a revision that is there already, or is after the target.
	skipping bool
	// leases maps those that the changes name to their seconds.
	leases map[int64]int64
}

// OpenReplay verifies a snapshot, takes it back to the revision base, and from then
// on changes the file. It takes no revision after target. The caller closes it.
func OpenReplay(path string, base, target int64, log io.Writer) (*Replay, error) {
	info, err := read(path, false, log)
	if err != nil {
		return nil, err
	}
	if info.Revision < base {
		return nil, fmt.Errorf("ends at revision %d, before %d", info.Revision, base)
	}
	if err := os.Truncate(path, info.Size-sha256.Size); err != nil {
		return nil, err
	}
	r := &Replay{revision: base, target: target, leases: map[int64]int64{}}
	if r.writer, err = newWriter(path); err != nil {
		return nil, err
	}
	if err := r.trim(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// trim drops what etcd applied between the reading of the revision and the snapshot.
func (r *Replay) trim() error {
	if compacted := r.compacted(); compacted > r.revision {
		return fmt.Errorf("is compacted to revision %d, after %d", compacted, r.revision)
	}
	isLater := func(entry []byte) bool { return revisionOf(entry) > r.revision }
	if err := deleteWhere(r.tx.Bucket(keyBucket), isLater); err != nil {
		return err
	}
	return r.commit()
}

func (r *Replay) compacted() int64 { return compactedIn(r.tx.Bucket(metaBucket)) }

func storedRevision(revision, index int64) []byte {
	stored := append(binary.BigEndian.AppendUint64(make([]byte, 0, revisionSize+1), uint64(revision)), '_')
	return binary.BigEndian.AppendUint64(stored, uint64(index))
}

// Close leaves the file to the caller to remove.
func (r *Replay) Close() {
	_ = r.tx.Rollback() // nothing is left to do about it
	_ = r.db.Close()
}

// Reached is the revision that the database is at.
func (r *Replay) Reached() int64 { return r.revision }

// Revision begins a revision. One that is there already is passed over, since two agents may have uploaded it.
func (r *Replay) Revision(revision int64, _ time.Time) error {
	if r.skipping = revision <= r.revision || revision > r.target; r.skipping {
		return nil
	}
	if revision != r.revision+1 {
		return fmt.Errorf("the revisions %d to %d are missing", r.revision+1, revision-1)
	}
	r.revision, r.index = revision, 0
	return nil
}

// Put adds a KeyValue in its stored form, which it keeps.
func (r *Replay) Put(keyValue []byte) error { return r.add("", keyValue) }

// Delete adds a key's deletion.
func (r *Replay) Delete(key []byte) error {
	tombstone, _ := (&mvccpb.KeyValue{Key: key}).Marshal() // it has only bytes
	return r.add("t", tombstone)
}

func (r *Replay) add(mark string, value []byte) error {
	if r.skipping {
		return nil
	}
	entry := append(storedRevision(r.revision, r.index), mark...)
	r.index++
	return r.put(keyBucket, entry, value)
}

// Lease notes the seconds that a lease was granted for, or 0 if they are not known.
func (r *Replay) Lease(id, ttl int64) {
	if ttl > 0 && (!r.skipping || r.leases[id] == 0) {
		r.leases[id] = ttl
	}
}

// An entryID is where a version of a key is in the key bucket.
type entryID [revisionSize]byte

// A liveSet has the version that each key has at one revision, by a digest of the key.
type liveSet map[[16]byte]entryID

// eachEntry goes through the key bucket up to a revision. The pair is valid only during the call.
func (r *Replay) eachEntry(revision int64, visit func(entry, stored []byte, pair *mvccpb.KeyValue) error) error {
	var pair mvccpb.KeyValue
	cursor := r.tx.Bucket(keyBucket).Cursor()
	for entry, stored := cursor.First(); entry != nil && revisionOf(entry) <= revision; entry, stored = cursor.Next() {
		pair = mvccpb.KeyValue{Key: pair.Key[:0], Value: pair.Value[:0]}
		if pair.Unmarshal(stored) != nil {
			return fmt.Errorf("an entry of revision %d is damaged", revisionOf(entry))
		}
		if err := visit(entry, stored, &pair); err != nil {
			return err
		}
	}
	return nil
}

func keyDigest(key []byte) [16]byte {
	sum := sha256.Sum256(key)
	return [16]byte(sum[:16])
}

func (r *Replay) liveAt(revision int64) (liveSet, error) {
	live := liveSet{}
	return live, r.eachEntry(revision, func(entry, _ []byte, pair *mvccpb.KeyValue) error {
		if len(entry) > revisionSize {
			delete(live, keyDigest(pair.Key))
		} else {
			live[keyDigest(pair.Key)] = entryID(entry)
		}
		return nil
	})
}

func (live liveSet) has(entry, key []byte) bool { return live[keyDigest(key)] == entryID(entry) }

// eachLive gives the keys that exist at the revision that was reached.
func (r *Replay) eachLive(visit func(entry, stored []byte, pair *mvccpb.KeyValue) error) error {
	live, err := r.liveAt(r.revision)
	if err != nil {
		return err
	}
	return r.eachEntry(r.revision, func(entry, stored []byte, pair *mvccpb.KeyValue) error {
		// A restore leaves an entry without a key.
		if len(pair.Key) == 0 || !live.has(entry, pair.Key) {
			return nil
		}
		return visit(entry, stored, pair)
	})
}

// Keys gives the keys with a prefix as they are at the revision that was reached, in no order.
func (r *Replay) Keys(prefix string, visit func(*mvccpb.KeyValue)) error {
	return r.eachLive(func(_, _ []byte, pair *mvccpb.KeyValue) error {
		if bytes.HasPrefix(pair.Key, []byte(prefix)) {
			own := *pair
			own.Key, own.Value = slices.Clone(pair.Key), slices.Clone(pair.Value)
			visit(&own)
		}
		return nil
	})
}

// ErrHashOutOfReach is for a hash that covers history which the database does not have.
var ErrHashOutOfReach = errors.New("the hash covers other revisions than the database has")

// HashKV is what etcd answers for a revision while it is compacted to an earlier one, or to
// -1 if never. It covers all later entries, and of the rest those that are still current.
// etcd hashes otherwise if no key exists, but a backup's hash is taken while the uploader's does.
func (r *Replay) HashKV(revision, compacted int64) (uint32, error) {
	if revision > r.revision || max(compacted, 0) < r.compacted() {
		return 0, ErrHashOutOfReach
	}
	live, err := r.liveAt(revision)
	if err != nil {
		return 0, err
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	hash.Write(keyBucket)
	err = r.eachEntry(revision, func(entry, stored []byte, pair *mvccpb.KeyValue) error {
		if revisionOf(entry) > compacted || live.has(entry, pair.Key) {
			hash.Write(entry)
			hash.Write(stored)
		}
		return nil
	})
	return hash.Sum32(), err
}
