package usage

import (
	"context"
	"errors"
	"math"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// etcd builds a whole page in memory, and the next values may each have the largest size.
	firstPage, largestPage = 8, 128
	// pageBytes is the size that pages aim for. One of more than maxPageBytes is not received, unless it has one key.
	pageBytes, maxPageBytes = 1 << 20, 8 << 20
	// wideRange is the number of keys above which a range is narrowed.
	wideRange = 4096
)

// A reader gives a page of a range, or ResourceExhausted if it has more than that many bytes.
type reader func(ctx context.Context, request *pb.RangeRequest, maxBytes int) (*pb.RangeResponse, error)

// toTheEnd is etcd's end of a range that has none.
const toTheEnd = "\x00"

var errEmptyPage = errors.New("etcd gave an empty page, and said that there is more")

// scan visits each key with the prefix once, in order.
//
// For each page etcd counts the rest of the range, and applies no write meanwhile. Plain paging would so
// take quadratic time. Here each range has only the keys that share their first depth bytes with the next,
// and none goes past a bound. Those are in order, and have the prefix.
func scan(ctx context.Context, read reader, prefix string, bounds []string, visit func(key string, size int64)) error {
	from, end := max(prefix, "\x00"), clientv3.GetPrefixRangeEnd(prefix)
	depth, limit, inRange := len(prefix), int64(firstPage), 0
	for {
		depth = min(depth, len(from))
		to := end
		if depth > len(prefix) {
			to = clientv3.GetPrefixRangeEnd(from[:depth])
		}
		for len(bounds) > 0 && bounds[0] <= from {
			bounds = bounds[1:]
		}
		if len(bounds) > 0 && (to == toTheEnd || bounds[0] < to) {
			to = bounds[0]
		}
		maxBytes := maxPageBytes
		if limit == 1 {
			maxBytes = math.MaxInt32
		}
		page, err := read(ctx, &pb.RangeRequest{Key: []byte(from), RangeEnd: []byte(to), Limit: limit, Serializable: true}, maxBytes)
		switch {
		case status.Code(err) == codes.ResourceExhausted && limit > 1:
			limit = 1
			continue
		case err != nil:
			return err
		case page.More && len(page.Kvs) == 0:
			return errEmptyPage
		}
		var bytes int64
		for _, kv := range page.Kvs {
			size := int64(len(kv.Key) + len(kv.Value))
			visit(string(kv.Key), size)
			bytes += size
		}
		if count := len(page.Kvs); count > 0 {
			inRange, limit = inRange+count, max(min(2*limit, largestPage, pageBytes*int64(count)/bytes), 1)
		}
		switch {
		case page.More:
			first, last := page.Kvs[0].Key, page.Kvs[len(page.Kvs)-1].Key
			if from = string(last) + "\x00"; page.Count > wideRange {
				depth, inRange = max(depth+1, sharedLength(first, last)), 0
			}
		case to == end || to == toTheEnd:
			return nil
		default:
			// The wider range may start with other values.
			if inRange < wideRange/16 {
				depth, limit = max(depth-1, len(prefix)), min(limit, 4*firstPage)
			}
			from, inRange = to, 0
		}
	}
}

func sharedLength(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
