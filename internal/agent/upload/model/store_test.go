package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

type object struct {
	content []byte
	stored  time.Time
}

// A fault is what the store does wrong for the agents. Each holds open a moment at which one could die.
type fault struct {
	// down is a member that cannot reach the store, or "all".
	down string
	// refused and unanswered are parts of names. A write of the second kind is carried out.
	refused, unanswered string
	// last is a part of the name of an object after which every write is refused.
	last string
}

// A bucket is an S3 store in memory.
type bucket struct {
	mu      sync.Mutex
	objects map[string]object
	fault   fault
	// onPut is told of each object, and whether its name is new.
	onPut func(name string, content []byte, isNew bool)
}

func (b *bucket) set(f fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = f
}

// A visitor is one program's way to the bucket. It meets no faults unless it has a name.
type visitor struct {
	*bucket
	name string
	// wait comes before each request, and is false if that is not sent.
	wait func(*http.Request) bool
}

func (b *bucket) open(name string, wait func(*http.Request) bool) *s3store.Store {
	place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
	return must.Get(s3store.OpenOver(place, teststore.Keys, visitor{b, name, wait}))
}

var errDown = errors.New("the store is down")

func (v visitor) RoundTrip(r *http.Request) (*http.Response, error) {
	if v.wait != nil && !v.wait(r) {
		return nil, context.Canceled
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	name, f := strings.TrimPrefix(r.URL.Path, "/bucket/"), v.fault
	hits := func(part string) bool { return v.name != "" && part != "" && strings.Contains(name, part) }
	old, found := v.objects[name]
	status, body := http.StatusOK, []byte(nil)
	switch {
	case v.name != "" && (f.down == v.name || f.down == "all"), r.Method == http.MethodPut && hits(f.refused):
		return nil, errDown
	case r.Method == http.MethodPut:
		v.objects[name] = object{must.Get(io.ReadAll(r.Body)), time.Now()}
		if hits(f.last) {
			v.fault.refused = "/"
		}
		if v.onPut(name, v.objects[name].content, !found); hits(f.unanswered) {
			return nil, errDown
		}
	case r.Method == http.MethodDelete:
		delete(v.objects, name)
		status = http.StatusNoContent
	case r.URL.Query().Has("uploads"):
		body = []byte("<ListMultipartUploadsResult/>")
	case name == "":
		body = v.list(r.URL.Query().Get("prefix"), r.URL.Query().Get("start-after"))
	case found:
		body = old.content
	default:
		status, body = http.StatusNotFound, []byte("<Error><Code>NoSuchKey</Code></Error>")
	}
	header := http.Header{"Last-Modified": {old.stored.UTC().Format(http.TimeFormat)}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body)), Request: r}, nil
}

func (b *bucket) list(prefix, after string) []byte {
	entries := map[string]string{}
	for name, o := range b.objects {
		rest, has := strings.CutPrefix(name, prefix)
		switch dir, _, isDeeper := strings.Cut(rest, "/"); {
		case !has || name <= after:
		case isDeeper:
			entries[dir] = "<CommonPrefixes><Prefix>" + prefix + dir + "/</Prefix></CommonPrefixes>"
		default:
			entries[dir] = fmt.Sprintf("<Contents><Key>%s</Key><Size>%d</Size><LastModified>%s</LastModified></Contents>",
				name, len(o.content), o.stored.UTC().Format(time.RFC3339))
		}
	}
	return []byte("<ListBucketResult>" + strings.Join(slices.Collect(maps.Values(entries)), "") + "</ListBucketResult>")
}
