//go:build linux

package s3store

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// A mock answers in place of the network, so that a test can use any host name and any clock.
type mock http.HandlerFunc

func (m mock) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	m(reply, r)
	result := reply.Result()
	result.Request = r
	return result, nil
}

func TestTheHostThatIsAsked(t *testing.T) {
	for want, place := range map[string]target.Store{
		"bucket.s3.eu-west-1.amazonaws.com/a":           {Endpoint: "https://s3.eu-west-1.amazonaws.com"},
		"bucket.s3.dualstack.eu-west-1.amazonaws.com/a": {Endpoint: "https://s3.dualstack.eu-west-1.amazonaws.com"},
		"bucket.s3.xx-new-9.amazonaws.com/a":            {Endpoint: "https://s3.xx-new-9.amazonaws.com"},
		"bucket.s3.dualstack.xx-new-9.amazonaws.com/a":  {Region: "xx-new-9"},
		"bucket.s3-fips.us-east-2.amazonaws.com/a":      {Endpoint: "https://s3-fips.us-east-2.amazonaws.com"},
		"s3.eu-west-1.amazonaws.com/bucket/a":           {Endpoint: "https://s3.eu-west-1.amazonaws.com", Addressing: target.Path},
		"s3.eu-west-1.amazonaws.com/with.dot/a":         {Endpoint: "https://s3.eu-west-1.amazonaws.com", URL: "s3://with.dot"},
		"bucket.storage.googleapis.com/a":               {Endpoint: "https://storage.googleapis.com", Region: "auto"},
		"objects.test/bucket/a":                         {Endpoint: "https://objects.test", Region: "auto"},
		"bucket.objects.test/a":                         {Endpoint: "https://objects.test", Region: "auto", Addressing: target.VirtualHost},
	} {
		var asked []string
		place.URL = cmp.Or(place.URL, "s3://bucket")
		store := must.Get(OpenOver(place, teststore.Keys, mock(func(_ http.ResponseWriter, r *http.Request) {
			asked = append(asked, r.URL.Host+r.URL.Path)
		})))
		if _, err := store.put(t.Context(), "a", strings.NewReader("x"), 1); err != nil || !slices.Equal(asked, []string{want}) {
			t.Errorf("%+v asks %q, want %s: %v", place, asked, want, err)
		}
	}
}

func TestGooglesStoreGetsASnapshotOfUnknownSize(t *testing.T) {
	var sizes []int64
	place := target.Store{URL: "s3://bucket", Endpoint: "https://storage.googleapis.com", Region: "auto"}
	store := must.Get(OpenOver(place, teststore.Keys, mock(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			sizes = append(sizes, r.ContentLength)
		} else {
			fmt.Fprint(w, "<Result><Bucket>bucket</Bucket><UploadId>1</UploadId></Result>")
		}
	})))
	must.Get(store.put(t.Context(), "a", bytes.NewReader(make([]byte, partSize+5)), -1))
	if !slices.Equal(sizes, []int64{partSize, 5}) {
		t.Errorf("the parts have the sizes %v", sizes)
	}
}

func TestAMinuteOfRefusalsIsRiddenOut(t *testing.T) {
	for _, c := range []struct {
		status   int
		lasts    time.Duration
		patient  bool
		requests int
		want     string
	}{
		{http.StatusServiceUnavailable, time.Minute, true, 20, "<nil>"},
		{http.StatusTooManyRequests, time.Minute, true, 20, "<nil>"},
		{http.StatusServiceUnavailable, time.Hour, true, 30, "the store stays busy"},
		{http.StatusServiceUnavailable, time.Hour, false, quickAttempts, "the store stays busy"},
		{http.StatusNotFound, time.Hour, true, quickAttempts, "not as an S3 store does"},
		{http.StatusForbidden, time.Hour, true, 1, "the store refuses access"},
		{http.StatusInsufficientStorage, time.Hour, true, 1, "the store is full"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, requests := time.Now(), 0
			place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
			store := must.Get(OpenOver(place, teststore.Keys, mock(func(w http.ResponseWriter, _ *http.Request) {
				if requests++; time.Since(began) < c.lasts {
					w.WriteHeader(c.status)
				}
				fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
			})))
			if c.patient {
				store = store.Patient()
			}
			if _, err := store.list(t.Context(), "", ""); !strings.Contains(fmt.Sprint(err), c.want) || requests > c.requests {
				t.Errorf("%+v gives %v, after %d requests", c, err, requests)
			}
		})
	}
}

func TestAHeadIsRewrittenOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writes := map[string]int{}
		place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
		store := must.Get(OpenOver(place, teststore.Keys, mock(func(_ http.ResponseWriter, r *http.Request) { writes[r.URL.Path]++ })))
		id := NewSeriesID("prod", 1, 1)
		for range 600 {
			must.Succeed(t, store.putHead(t.Context(), id, Head{}))
			time.Sleep(time.Second)
		}
		if heads := writes["/bucket/"+id.dir()+headName]; heads != 10 || len(writes) != 591 {
			t.Errorf("ten minutes give %d heads, and %d names", heads, len(writes))
		}
	})
}

func TestLargeObjectsPassAStrictAndFailingStore(t *testing.T) {
	t.Parallel()
	server := teststore.Start(t)
	proxy := server.Strict()
	store := storeAt(server).Patient()
	content := make([]byte, 2*partSize+12345)
	must.Get(rand.Read(content))
	s := beginSeries(t, store, "prod", 1, 1)
	s.changes(epoch)
	proxy.Set(teststore.Faults{BusyEvery: 4, CutAfter: 3 << 20})
	must.Get(s.PutSnapshot(t.Context(), Checkpoint{Revision: s.revision, Time: epoch},
		func(to io.Writer) error { _, err := to.Write(content); return err }))
	s.changes(epoch)

	// Another process sees the last object, though the head is from before it.
	reader := Reader{Store: storeAt(server).Patient(), Progress: io.Discard}
	history := must.Get(reader.Histories(t.Context()))[0]
	point := must.Get(history.Latest())
	var got bytes.Buffer
	must.Get(reader.ReadSnapshot(t.Context(), point.Snapshot, &got))
	if head := history.Newest().Head; !bytes.Equal(got.Bytes(), content) || head.Revision != s.revision {
		t.Errorf("%d of %d bytes came back, and the head is %+v", got.Len(), len(content), head)
	}
	proxy.Set(teststore.Faults{})
	server.Remove("etcd/" + point.Changes[0].Name)
	if _, err := must.Get(reader.Histories(t.Context()))[0].Latest(); !strings.Contains(fmt.Sprint(err), "is missing the changes") {
		t.Errorf("the loss of the last object gives %v", err)
	}
}

// A tripFunc is a transport.
type tripFunc func(*http.Request) (*http.Response, error)

func (f tripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnUploadWhoseLastReplyIsLost(t *testing.T) {
	t.Parallel()
	server, roots := teststore.Start(t), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(server.CA))
	onward := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	place := target.Store{URL: "s3://" + teststore.Bucket, Endpoint: server.Endpoint()}
	// With DELETE the upload has been aborted, and not completed.
	for _, method := range []string{http.MethodPost, http.MethodDelete} {
		lost := false
		store := must.Get(OpenOver(place, teststore.Keys, tripFunc(func(r *http.Request) (*http.Response, error) {
			if lost || r.Method != http.MethodPost || !r.URL.Query().Has("uploadId") {
				return onward.RoundTrip(r)
			}
			if lost = true; method == http.MethodDelete {
				must.Succeed(t, storeAt(server).client.AbortMultipartUpload(r.Context(), teststore.Bucket, method, r.URL.Query().Get("uploadId")))
			} else {
				must.Succeed(t, must.Get(onward.RoundTrip(r)).Body.Close())
			}
			return nil, io.EOF
		})))
		_, err := store.put(t.Context(), method, bytes.NewReader(make([]byte, partSize)), -1)
		if stored := slices.Contains(server.List(), method); stored != (method == http.MethodPost) || stored != (err == nil) {
			t.Errorf("after %s the store has %q, and the error is %v", method, server.List(), err)
		}
	}
}

// The agent logs a fault again whenever its text changes.
func TestAClosedConnectionReadsTheSameEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
		store := must.Get(OpenOver(place, teststore.Keys, tripFunc(func(*http.Request) (*http.Response, error) { return nil, io.EOF })))
		_, first := store.put(t.Context(), "a", strings.NewReader("x"), 1)
		if _, second := store.put(t.Context(), "b", strings.NewReader("x"), 1); first == nil || first.Error() != fmt.Sprint(second) {
			t.Errorf("the errors are %v and %v", first, second)
		}
	})
}

// A gateway such as Traefik answers so while the store behind it restarts.
func TestAGatewaysNotFoundIsNoMissingObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var storeIsBack time.Time
		place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
		store := must.Get(OpenOver(place, teststore.Keys, mock(func(w http.ResponseWriter, r *http.Request) {
			if time.Now().Before(storeIsBack) {
				http.NotFound(w, r)
			} else {
				http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
			}
		})))
		isMissing := func(s *Store) bool {
			_, err := s.readHead(t.Context(), "a")
			_, damaged := errors.AsType[DamageError](err)
			return damaged
		}
		if !isMissing(store) || store.remove(t.Context(), "a") != nil {
			t.Error("the store's own answer is not believed")
		}
		storeIsBack = time.Now().Add(time.Minute)
		if isMissing(store) {
			t.Error("an object counts as missing")
		}
		if store.remove(t.Context(), "a") == nil {
			t.Error("an object counts as deleted")
		}
		if !isMissing(store.Patient()) || time.Now().Before(storeIsBack) {
			t.Error("a command does not wait for the store")
		}
	})
}

func TestAHeadThatIsRewrittenDuringABrokenDownload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []byte
		serve := mock(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				stored = must.Get(io.ReadAll(r.Body))
			} else {
				http.ServeContent(w, r, "", epoch, bytes.NewReader(stored))
			}
		})
		place := target.Store{URL: "s3://bucket", Endpoint: "https://objects.test", Region: "auto"}
		id, uploader, broken := NewSeriesID("prod", 1, 1), must.Get(OpenOver(place, teststore.Keys, serve)), false
		must.Succeed(t, uploader.writeHead(t.Context(), id, Head{Revision: 1}, true))
		reader := must.Get(OpenOver(place, teststore.Keys, tripFunc(func(r *http.Request) (*http.Response, error) {
			reply, err := serve.RoundTrip(r)
			if !broken {
				broken = true
				reply.Body = io.NopCloser(io.MultiReader(io.LimitReader(reply.Body, 40), iotest.ErrReader(io.ErrUnexpectedEOF)))
				must.Succeed(t, uploader.writeHead(t.Context(), id, Head{Revision: 2}, true))
			}
			return reply, err
		})))
		if head, err := reader.readHead(t.Context(), id.dir()+headName); err != nil || head.Revision != 2 {
			t.Errorf("the head is %+v: %v", head, err)
		}
	})
}
