package rewind

import (
	"context"
	"strconv"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

// etcd holds a whole page in memory, and limits it only by its number of keys. So that follows
// the sizes that were seen, and stays low enough for values that are all as large as etcd takes.
const (
	usualPageBytes   = 8 << 20
	largestPageBytes = 128 << 20
	largestPageKeys  = 10_000
)

func mostKeysInPage(databaseSize int64, options etcdconfig.Options) int64 {
	if databaseSize <= largestPageBytes {
		return largestPageKeys
	}
	const defaultRequestBytes = 3 << 19
	requestBytes, _ := strconv.ParseInt(options["max-request-bytes"], 0, 64) // 0 if it is not set
	return max(largestPageBytes/max(requestBytes, defaultRequestBytes), 1)
}

// noEnd is the end of a range that has all later keys.
const noEnd = "\x00"

// read gives the keys under the prefix in order. It takes 0 for the present revision.
func (j *Job) read(ctx context.Context, revision int64, visit func(*mvccpb.KeyValue)) error {
	from, ends, limit := j.Prefix, []string{clientv3.GetPrefixRangeEnd(j.Prefix)}, int64(1)
	for len(ends) > 0 {
		end := ends[len(ends)-1]
		ctx, cancel := context.WithTimeout(ctx, j.timeout)
		page, err := j.client.Get(ctx, from, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithLimit(limit))
		cancel()
		if err != nil {
			return err
		}
		if revision == 0 {
			revision = page.Header.Revision
		}
		largest := 1
		for _, pair := range page.Kvs {
			largest = max(largest, pair.Size())
			visit(pair)
		}
		if !page.More {
			from, ends = end, ends[:len(ends)-1]
			continue
		}
		first, last := string(page.Kvs[0].Key), string(page.Kvs[len(page.Kvs)-1].Key)
		from, limit = last+"\x00", max(min(8*limit, int64(usualPageBytes/largest), j.mostKeys), 1)
		if page.Count > max(16*limit, 5000) && first != last {
			ends = narrowed(ends, first, last)
		}
	}
	return nil
}

// narrowed adds the ends of the prefixes that a page's keys share. For each page etcd counts all
// keys up to the range's end, which would take quadratic time if that stayed the prefix's.
func narrowed(ends []string, first, last string) []string {
	const deepest = 128
	for n := 0; n < min(len(first), len(last), deepest) && first[n] == last[n]; n++ {
		nearest := ends[len(ends)-1]
		if end := clientv3.GetPrefixRangeEnd(last[:n+1]); end != noEnd && (nearest == noEnd || end < nearest) {
			ends = append(ends, end)
		}
	}
	return ends
}
