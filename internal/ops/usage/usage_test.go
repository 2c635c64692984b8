package usage

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A model answers as etcd does, and counts the work.
type model struct {
	keys  []string
	value func(key string) []byte

	// bounds are what a snapshot has given.
	bounds []string

	requests, counted, widest, largestPage int
}

func (m *model) read(_ context.Context, r *pb.RangeRequest, maxBytes int) (*pb.RangeResponse, error) {
	from, _ := slices.BinarySearch(m.keys, string(r.Key))
	to, _ := slices.BinarySearch(m.keys, string(r.RangeEnd))
	if string(r.RangeEnd) == toTheEnd {
		to = len(m.keys)
	}
	page, bytes := &pb.RangeResponse{Count: int64(to - from), More: int64(to-from) > r.Limit}, 0
	for _, key := range m.keys[from:min(to, from+int(r.Limit))] {
		page.Kvs = append(page.Kvs, &mvccpb.KeyValue{Key: []byte(key), Value: m.value(key)})
		bytes += len(m.value(key))
	}
	m.requests, m.counted, m.widest = m.requests+1, m.counted+to-from, max(m.widest, to-from)
	if bytes > maxBytes {
		return nil, status.Error(codes.ResourceExhausted, "too large")
	}
	m.largestPage = max(m.largestPage, bytes)
	return page, nil
}

func (m *model) check(t *testing.T, prefix string) {
	t.Helper()
	var got []string
	must.Succeed(t, scan(t.Context(), m.read, prefix, m.bounds, func(key string, _ int64) { got = append(got, key) }))
	want := slices.DeleteFunc(slices.Clone(m.keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	if !slices.Equal(got, want) {
		t.Errorf("with the prefix %q, %d keys were visited and not %d", prefix, len(got), len(want))
	}
}

func TestEachKeyIsVisitedOnceAtABoundedCost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, key := range map[string]func(i int) string{
		"numbered": func(i int) string { return fmt.Sprintf("/app/%d", i) },
		"padded":   func(i int) string { return fmt.Sprintf("/app/%020d", i) },
		"random":   func(int) string { return fmt.Sprintf("/app/%016x", random.Uint64()) },
		"kubernetes": func(i int) string {
			return fmt.Sprintf("/registry/%s/team-%d/web-%x", []string{"pods", "events", "secrets"}[i%3], i%50, random.Uint32())
		},
		"extreme bytes": func(int) string {
			key := make([]byte, 1+random.IntN(16))
			for i := range key {
				key[i] = "\x00\x01\xfe\xff"[random.IntN(4)]
			}
			return string(key)
		},
	} {
		m := &model{value: func(string) []byte { return nil }}
		for i := range 200_000 {
			m.keys = append(m.keys, key(i))
		}
		slices.Sort(m.keys)
		m.keys = slices.Compact(m.keys)
		m.check(t, "")
		t.Logf("%s: %d keys, %d requests, %d counted", name, len(m.keys), m.requests, m.counted)
		// Plain paging would count each key 780 times.
		if m.counted > 50*len(m.keys) || m.requests > len(m.keys)/25 {
			t.Errorf("%s: %d keys took %d requests, in which etcd counted %d", name, len(m.keys), m.requests, m.counted)
		}
		for _, prefix := range []string{"/app/1", "/registry/pods/", "\xff", "\xfe\xff", "\x00", "none"} {
			m.check(t, prefix)
		}
	}
}

func TestLargeValuesAfterSmallOnesComeInSmallPages(t *testing.T) {
	large := make([]byte, 10<<20)
	m := &model{value: func(key string) []byte {
		return large[:map[byte]int{'a': 10, 'b': 1 << 20, 'c': len(large)}[key[0]]]
	}}
	for i := range 1501 {
		m.keys = append(m.keys, fmt.Sprintf("%c%04d", "aabc"[i/500], i))
	}
	if m.check(t, ""); m.largestPage != len(large) {
		t.Errorf("a page had %d bytes", m.largestPage)
	}
}

func tallyOf(prefix string, keys ...string) *Report {
	t := tally{Report: &Report{Prefix: Name(prefix)}}
	for _, key := range slices.Sorted(slices.Values(keys)) {
		t.add(key, int64(len(key)))
	}
	t.finish()
	return t.Report
}

func TestPrefixesGoTwoPartsBelowTheOneAskedFor(t *testing.T) {
	keys := []string{"/r/pods/a/1", "/r/pods/b/22", "/r/pods.x", "/r/z", "/r/", "/r"}
	for prefix, want := range map[string][]Prefix{
		"":   {{"/r/", 5, 39}, {"/r/pods/", 2, 23}},
		"/r": {{"/r/pods/", 2, 23}, {"/r/pods/b/", 1, 12}, {"/r/pods/a/", 1, 11}},
	} {
		if got := tallyOf(prefix, keys...); !reflect.DeepEqual(got.Prefixes, want) || got.Keys != 6 || got.Bytes != 41 ||
			got.LargestKeys[0] != (Key{"/r/pods/b/22", 12}) {
			t.Errorf("below %q: %+v", prefix, got)
		}
	}
}

func TestTheReportKeepsTheLargest(t *testing.T) {
	var keys []string
	for i := range 100 {
		keys = append(keys, fmt.Sprintf("%d/%s", i, strings.Repeat("x", 2*i)))
	}
	if r := tallyOf("", keys...); len(r.Prefixes) != maxPrefixes || r.OmittedPrefixes != 60 || r.Prefixes[0].Prefix != "99/" ||
		r.Prefixes[39].Prefix != "60/" || len(r.LargestKeys) != maxKeys {
		t.Errorf("%+v", r)
	}
}

func TestAKeyCannotReachTheTerminalOrBeLostInJSON(t *testing.T) {
	for name, want := range map[Name]string{"/café": `/café "/café"`, "a\x1b[2J": `"a\x1b[2J" "a\u001b[2J"`, "\xff": `"\xff" "\"\\xff\""`} {
		if got := name.String() + " " + string(must.Get(json.Marshal(name))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
