package etcddb

import (
	"errors"
	"hash/crc32"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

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
