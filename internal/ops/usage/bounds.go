package usage

import (
	"bytes"
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdgen/etcdgen/internal/health"
)

const (
	// keysPerBound is how many keys lie between two bounds, on average.
	keysPerBound = 1024
	// These limit the memory for bounds, whatever the keys are.
	maxBounds, longestBound = 1 << 15, 256
	// A database below fewKeysSize has too few keys for a count to hold up writes.
	fewKeysSize = 8 << 20
	// sampleTime is short, since etcd reuses no page that it frees during a snapshot, and a defragmentation waits for it.
	sampleTime = 10 * time.Second
	// The database is therefore watched meanwhile, and taken to grow by at most fastestGrowth bytes a second.
	growthInterval, fastestGrowth, leastRoom = 50 * time.Millisecond, 32 << 20, 16 << 20
)

// sampleLimit is the size in use up to which a snapshot may stay open: halfway to the quota. It is zero if none is to be taken.
func sampleLimit(m health.Member) int64 {
	switch room := m.Quota - m.DBSizeInUse; {
	case m.DBSizeInUse <= fewKeysSize, m.Quota > 0 && room < leastRoom:
		return 0
	case m.Quota == 0:
		return 2 * m.DBSizeInUse
	default:
		return m.DBSizeInUse + room/2
	}
}

// awaitGrowth returns once the database may have more in use than the limit.
func awaitGrowth(ctx context.Context, client pb.MaintenanceClient, limit int64, patience time.Duration) {
	for {
		asking, cancel := context.WithTimeout(ctx, patience)
		status, err := client.Status(asking, &pb.StatusRequest{})
		if cancel(); err != nil || status.DbSizeInUse > limit {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(growthInterval):
		}
	}
}

// sampleBounds gives some keys with the prefix, in order, from a snapshot of which it keeps nothing else.
// No range can find the first key without counting all. Bounds change only what a scan costs, so it gives
// what it has when the time or the room is up, and none to a client that may not take a snapshot.
func sampleBounds(ctx context.Context, client pb.MaintenanceClient, m health.Member, prefix string) []string {
	limit := sampleLimit(m)
	if limit == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	go func() {
		defer cancel()
		awaitGrowth(ctx, client, limit, time.Second/fastestGrowth*time.Duration(limit-m.DBSizeInUse))
	}()
	stream, err := client.Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return nil
	}
	bounds := map[string]bool{}
	for len(bounds) < maxBounds {
		part, err := stream.Recv()
		if err != nil {
			break
		}
		keysIn(part.Blob, func(key []byte) {
			// By its hash, so that a key with many revisions counts once.
			if crc32.ChecksumIEEE(key)%keysPerBound == 0 && strings.HasPrefix(string(key), prefix) {
				bounds[string(key[:min(len(key), len(prefix)+longestBound)])] = true
			}
		})
	}
	return slices.Sorted(maps.Keys(bounds))
}

// keysIn finds most keys in a part of a database file, deleted ones too, and perhaps bytes that only look like one.
// A record is a revision, which is two numbers of 8 bytes around a "_", and then a KeyValue with the key first.
func keysIn(part []byte, found func(key []byte)) {
	const mark, restOfRevision, keyTag = "_\x00\x00\x00\x00\x00\x00", 2, 1<<3 | byte(protowire.BytesType)
	for {
		if _, part, _ = bytes.Cut(part, []byte(mark)); len(part) <= restOfRevision {
			return
		}
		if key, n := protowire.ConsumeBytes(part[restOfRevision+1:]); part[restOfRevision] == keyTag && n > 0 {
			found(key)
		}
	}
}
