package upload

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

// etcd applies nothing on a member while that computes a hash.
const (
	hashTimeout = 5 * time.Minute
	// hashPauseFactor makes the pause after one so many times as long as it took.
	hashPauseFactor = 2000
	// quickHashSize is the database up to which clients hardly notice one.
	quickHashSize = 32 << 20
	// confirmTimeout is how long the changes wait for another member's.
	confirmTimeout = 200 * time.Millisecond
)

func (t *turn) isQuickToHash(ctx context.Context) bool {
	status, err := t.etcdStatus(ctx)
	return err == nil && status.DbSizeInUse <= quickHashSize
}

func (t *turn) pauseHashes(began time.Time) {
	t.nextHash.Store(time.Now().Add(hashPauseFactor * time.Since(began)).UnixNano())
}

// hashIfDue gives none rather than hold up the changes, or etcd.
func (t *turn) hashIfDue(ctx context.Context, revision int64) s3store.Hash {
	if time.Now().UnixNano() < t.nextHash.Load() || !t.restorable.Load() || t.IsTakingSnapshot() || !t.isQuickToHash(ctx) {
		return s3store.Hash{}
	}
	defer t.pauseHashes(time.Now())
	hash, err := t.hash(ctx, revision)
	if err != nil || !t.isConfirmed(ctx, hash) {
		return s3store.Hash{}
	}
	return hash
}

// isConfirmed asks the other members, if there are any, and the first answer counts. A member
// that has rotted since the snapshot sends sound changes, and its hash would make a restore refuse them.
func (t *turn) isConfirmed(ctx context.Context, hash s3store.Hash) bool {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	others := t.Others(ctx)
	for reply := range askEach(others, func(other *clientv3.Client) (*pb.HashKVResponse, error) {
		return pb.NewMaintenanceClient(other.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{Revision: hash.Revision})
	}) {
		return reply.CompactRevision == hash.CompactRevision && reply.Hash == hash.Hash
	}
	return len(others) == 0
}

// hash gives only one that a replay can compute too.
func (t *turn) hash(ctx context.Context, revision int64) (s3store.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	began := time.Now()
	reply, err := pb.NewMaintenanceClient(t.Client.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
	if t.pauseHashes(began); err != nil {
		return s3store.Hash{}, rpctypes.Error(err)
	}
	// At a compaction's own revision etcd answers from a cache, with a hash of entries that are gone.
	if _, err := t.Client.Get(ctx, uploaderKey, clientv3.WithRev(revision-1), clientv3.WithSerializable()); err != nil {
		return s3store.Hash{}, err
	}
	// Where no key exists, the hash depends on how far a compaction has got.
	own, err := t.Client.Get(ctx, uploaderKey, clientv3.WithRev(revision), clientv3.WithSerializable())
	if err != nil {
		return s3store.Hash{}, err
	} else if own.Count == 0 {
		return s3store.Hash{}, errTurnLost
	}
	return s3store.Hash{Revision: revision, CompactRevision: reply.CompactRevision, Hash: reply.Hash}, nil
}
