package rewind

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A keySpace answers ranges as etcd does, and counts what that would cost it.
type keySpace struct {
	pb.KVClient
	keys                           []string
	value                          func(index int) []byte
	requests, counted, largestPage int
}

func (s *keySpace) Range(_ context.Context, r *pb.RangeRequest, _ ...grpc.CallOption) (*pb.RangeResponse, error) {
	from, _ := slices.BinarySearch(s.keys, string(r.Key))
	to, _ := slices.BinarySearch(s.keys, string(r.RangeEnd))
	if string(r.RangeEnd) == noEnd {
		to = len(s.keys)
	}
	reply := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: 1}, Count: int64(to - from), More: int64(to-from) > r.Limit}
	for i := from; i < min(to, from+int(r.Limit)); i++ {
		reply.Kvs = append(reply.Kvs, &mvccpb.KeyValue{Key: []byte(s.keys[i]), Value: s.value(i)})
	}
	s.requests, s.counted, s.largestPage = s.requests+1, s.counted+to-from, max(s.largestPage, reply.Size())
	return reply, nil
}

func TestPagesAreBoundedInBytesAndInWhatEtcdCounts(t *testing.T) {
	const count = 100_000
	dice, large := rand.New(rand.NewPCG(1, 0)), make([]byte, 1_400_000)
	for prefix, key := range map[string]func(int) string{
		"/registry/": func(i int) string { return fmt.Sprintf("/registry/pods/space-%d/pod-%d", dice.IntN(300), i) },
		"/a":         func(i int) string { return fmt.Sprintf("/a%09d", i) },
		"\xff":       func(i int) string { return "\xff" + string([]byte{255 - byte(i>>16), byte(i >> 8), byte(i)}) },
	} {
		// The large values come without warning, after many small ones.
		space := &keySpace{value: func(i int) []byte {
			if i >= count-2000 {
				return large
			}
			return nil
		}}
		for i := range count {
			space.keys = append(space.keys, key(i))
		}
		slices.Sort(space.keys)
		j := &Job{
			Request: Request{Prefix: prefix}, client: &clientv3.Client{KV: clientv3.NewKVFromKVClient(space, nil)},
			timeout: time.Minute, mostKeys: mostKeysInPage(3<<30, nil),
		}
		var got []string
		must.Succeed(t, j.read(t.Context(), 0, func(pair *mvccpb.KeyValue) { got = append(got, string(pair.Key)) }))
		if !slices.Equal(got, space.keys) || space.largestPage > largestPageBytes || space.counted > 150*count || space.requests > count/25 {
			t.Errorf("%q: %d keys in %d requests, which count %d; the largest has %d bytes",
				prefix, len(got), space.requests, space.counted, space.largestPage)
		}
	}
}

func TestKeysThatAreOnlyLeftAreNotSaidToBeAsTheyWere(t *testing.T) {
	var out strings.Builder
	(&Job{steps: []Step{{Action: Leave, Key: []byte("/lock")}}}).Print(&out)
	if !strings.HasSuffix(out.String(), "nothing to do: each key that differs had a lease that has ended\n") {
		t.Errorf("the plan is %q", out.String())
	}
}
