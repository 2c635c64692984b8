package usage

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A snapshot sends a file in etcd's parts, and then ends with err.
type snapshot struct {
	pb.MaintenanceClient
	grpc.ClientStream
	rest []byte
	err  error
}

func (s *snapshot) Snapshot(context.Context, *pb.SnapshotRequest, ...grpc.CallOption) (pb.Maintenance_SnapshotClient, error) {
	return s, nil
}

func (s *snapshot) Recv() (*pb.SnapshotResponse, error) {
	if len(s.rest) == 0 {
		return nil, s.err
	}
	part := s.rest[:min(len(s.rest), 32<<10)]
	s.rest = s.rest[len(part):]
	return &pb.SnapshotResponse{Blob: part}, nil
}

// databaseOf has a revision for each key.
func databaseOf(t *testing.T, keys []string) []byte {
	path := filepath.Join(t.TempDir(), "db")
	db := must.Get(bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true}))
	must.Succeed(t, db.Update(func(tx *bbolt.Tx) error {
		bucket := must.Get(tx.CreateBucket([]byte("key")))
		for i, key := range keys {
			revision := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, uint64(i/128)), '_'), uint64(i%128))
			must.Succeed(t, bucket.Put(revision, protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), key)))
		}
		return nil
	}))
	must.Succeed(t, db.Close())
	return must.Get(os.ReadFile(path))
}

func TestNoRangeHasManyKeysOnceASnapshotHasGivenBounds(t *testing.T) {
	var written []string
	for i := range 150_000 {
		written = append(written, fmt.Sprintf("/registry/%s/team-%d/web-%d", []string{"pods", "events", "secrets"}[i%3], i%50, i))
	}
	file := databaseOf(t, written)
	// The first third was deleted since.
	keys := slices.Sorted(slices.Values(written[50_000:]))
	for name, c := range map[string]struct {
		sent   []byte
		end    error
		widest int
	}{
		"whole":   {file, io.EOF, 10 * keysPerBound},
		"cut off": {file[:len(file)/4], context.DeadlineExceeded, 30 * keysPerBound},
		"refused": {nil, rpctypes.ErrGRPCPermissionDenied, len(keys)},
	} {
		for _, prefix := range []string{"", "/registry/pods/", "none"} {
			m := &model{keys: keys, value: func(string) []byte { return nil }}
			m.bounds = sampleBounds(t.Context(), &snapshot{rest: c.sent, err: c.end}, prefix)
			if m.check(t, prefix); m.widest > c.widest || m.requests > len(keys)/25 {
				t.Errorf("%s, below %q: %d requests, in one of which etcd counted %d keys", name, prefix, m.requests, m.widest)
			}
		}
	}
}

func TestNoSnapshotIsTakenOfASmallOrNearlyFullDatabase(t *testing.T) {
	for inUse, want := range map[int64]bool{1 << 20: false, 1 << 30: true, 1950 << 20: false} {
		var m health.Member
		if m.DBSizeInUse, m.Quota = inUse, 2<<30; wantsBounds(m) != want {
			t.Errorf("with %d bytes in use, a snapshot is wanted: %t", inUse, !want)
		}
	}
}
