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
)

func (t *turn) isQuickToHash(ctx context.Context) bool {
	status, err := t.etcdStatus(ctx)
	return err == nil && status.DbSizeInUse <= quickHashSize
}

// hashIfDue gives none rather than hold up the changes, or etcd.
func (t *turn) hashIfDue(ctx context.Context, revision int64) s3store.Hash {
	if time.Now().UnixNano() < t.nextHash.Load() || !t.restorable.Load() || t.IsTakingSnapshot() || !t.isQuickToHash(ctx) {
		return s3store.Hash{}
	}
	hash, _ := t.hash(ctx, revision)
	return hash
}

// hash gives only one that a replay can compute too.
func (t *turn) hash(ctx context.Context, revision int64) (s3store.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	began := time.Now()
	reply, err := pb.NewMaintenanceClient(t.Client.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
	t.nextHash.Store(time.Now().Add(hashPauseFactor * time.Since(began)).UnixNano())
	if err != nil {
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
