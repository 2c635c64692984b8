package usage

import (
	"context"
	"encoding/binary"
	"errors"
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

// A snapshot sends a file in etcd's parts, and then ends with err. Without one it stays open.
type snapshot struct {
	pb.MaintenanceClient
	grpc.ClientStream
	rest []byte
	err  error
	open context.Context
	// The database grows between two questions.
	inUse, growth int64
}

func (s *snapshot) Snapshot(ctx context.Context, _ *pb.SnapshotRequest, _ ...grpc.CallOption) (pb.Maintenance_SnapshotClient, error) {
	s.open = ctx
	return s, nil
}

func (s *snapshot) Status(context.Context, *pb.StatusRequest, ...grpc.CallOption) (*pb.StatusResponse, error) {
	s.inUse += s.growth
	return &pb.StatusResponse{DbSizeInUse: s.inUse}, nil
}

func (s *snapshot) Recv() (*pb.SnapshotResponse, error) {
	if len(s.rest) == 0 && s.err == nil {
		<-s.open.Done()
		return nil, s.open.Err()
	} else if len(s.rest) == 0 {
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
			m.bounds = sampleBounds(t.Context(), &snapshot{rest: c.sent, err: c.end}, using(1<<30), prefix)
			if m.check(t, prefix); m.widest > c.widest || m.requests > len(keys)/25 {
				t.Errorf("%s, below %q: %d requests, in one of which etcd counted %d keys", name, prefix, m.requests, m.widest)
			}
		}
	}
}

func using(bytes int64) (m health.Member) {
	m.DBSizeInUse, m.Quota = bytes, 2<<30
	return m
}

// A database that is nearly full is the usual reason to ask what fills it.
func TestNoSnapshotIsTakenOfASmallOrFullDatabase(t *testing.T) {
	for inUse, want := range map[int64]bool{1 << 20: false, 1 << 30: true, 1950 << 20: true, 2040 << 20: false, 2050 << 20: false} {
		s := &snapshot{err: io.EOF}
		if sampleBounds(t.Context(), s, using(inUse), ""); (s.open != nil) != want {
			t.Errorf("with %d bytes in use, a snapshot is taken: %t", inUse, !want)
		}
	}
}

func TestASnapshotEndsBeforeTheDatabaseReachesItsQuota(t *testing.T) {
	s := &snapshot{inUse: 1950 << 20, growth: 20 << 20}
	sampleBounds(t.Context(), s, using(s.inUse), "")
	if !errors.Is(s.open.Err(), context.Canceled) || s.inUse != 2010<<20 {
		t.Errorf("it ended with %v, at %d MiB", s.open.Err(), s.inUse>>20)
	}
}
