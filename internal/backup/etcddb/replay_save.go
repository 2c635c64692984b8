package etcddb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/encoding/protowire"
)

// endedLeaseTTL is for a lease that had ended before anyone asked for its length.
// Without a lease its keys would stay for ever.
const endedLeaseTTL = 10

// Save writes the revision that was reached as a snapshot. It is compacted: the cluster's own
// compactions are not among the changes, and without them the history could exceed the quota.
func (r *Replay) Save(path string, log io.Writer) (Info, error) {
	to, err := newWriter(path)
	if err != nil {
		return Info{}, err
	}
	err = r.copyTo(to)
	_ = to.tx.Rollback() // it is closed, if all went well
	return finish(to.db, err, log)
}

func (r *Replay) copyTo(to *writer) error {
	err := r.tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if _, err := to.tx.CreateBucket(name); err != nil || bytes.Equal(name, keyBucket) {
			return err
		}
		return bucket.ForEach(func(key, value []byte) error { return to.put(name, key, value) })
	})
	if err != nil {
		return err
	}
	used := map[uint64]bool{}
	err = r.eachLive(func(entry, stored []byte, pair *mvccpb.KeyValue) error {
		if pair.Lease != 0 {
			used[uint64(pair.Lease)] = true
		}
		return to.put(keyBucket, entry, stored)
	})
	if err == nil {
		_, err = to.tx.CreateBucketIfNotExists(leaseBucket)
	}
	// bbolt splits pages only at a commit, so keys that come out of order would each move all the others.
	if err == nil {
		err = to.commit()
	}
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(used)) {
		if err := r.addLease(to, int64(id)); err != nil {
			return err
		}
	}
	for _, mark := range compactionMarks {
		err = errors.Join(err, to.put(metaBucket, mark, storedRevision(r.revision, 0)))
	}
	if err != nil {
		return err
	}
	return to.tx.Commit()
}

// addLease writes etcd's record of a lease that was granted after the snapshot.
func (r *Replay) addLease(to *writer, id int64) error {
	key, ttl := binary.BigEndian.AppendUint64(nil, uint64(id)), r.leases[id]
	if ttl == 0 {
		if to.tx.Bucket(leaseBucket).Get(key) != nil {
			return nil
		}
		ttl = endedLeaseTTL
	}
	const idField, ttlField = 1, 2
	record := protowire.AppendVarint(protowire.AppendTag(nil, idField, protowire.VarintType), uint64(id))
	record = protowire.AppendVarint(protowire.AppendTag(record, ttlField, protowire.VarintType), uint64(ttl))
	return to.put(leaseBucket, key, record)
}
