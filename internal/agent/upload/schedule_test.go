//go:build linux

package upload

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// turnChangesOff also gives etcd a version, which each check of the schedule asks for.
func (f *fixture) turnChangesOff() {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"etcdcluster": "3.6.0"}`)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	f.t.Cleanup(server.Close)
	f.Endpoint = watch.NewEndpoint(server.URL, server.Client().Transport.(*http.Transport).TLSClientConfig)
	f.t.Cleanup(f.Endpoint.Close)
	f.Settings.Changes, f.Settings.Every = 0, time.Hour
}

// storeSnapshot makes a series of one snapshot, after which no other is due.
func (f *fixture) storeSnapshot(number int, revision int64) *s3store.Writer {
	w := must.Get(f.Store.Begin(s3store.NewSeriesID("prod", f.clusterID, number), s3store.Head{}, nil))
	at := s3store.Checkpoint{Revision: revision, Began: time.Now(), Time: time.Now(), Etcd: "3.6", Recipients: s3store.RecipientsDigest(nil)}
	must.Get(w.PutSnapshot(f.t.Context(), at, func(io.Writer) error { return nil }))
	return w
}

func loseHead(server *teststore.Server, id s3store.SeriesID) {
	for _, key := range server.List() {
		if strings.HasSuffix(key, id.Token+"/head.json.zst") {
			server.Remove(key)
		}
	}
}

// An operator's snapshot is a series of its own. Without changes, the uploader's series stays behind that.
func TestWithoutChangesTheUploaderAnswersForTheSeriesThatRestoreTakes(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for name, c := range map[string]struct {
		number               int
		revision             int64
		lostHead, wantNewOne bool
	}{
		"an older snapshot":                 {number: 2, revision: 90},
		"a lost head of an earlier series":  {number: 1, revision: 90, lostHead: true},
		"a newer snapshot":                  {number: 2, revision: 110, wantNewOne: true},
		"a snapshot of an idle cluster":     {number: 2, revision: 100, wantNewOne: true},
		"a lost head of the newer snapshot": {number: 2, revision: 110, lostHead: true, wantNewOne: true},
		"a lost head of a later series":     {number: 3, revision: 110, lostHead: true, wantNewOne: true},
	} {
		t.Run(name, func(t *testing.T) {
			id++
			f := newFixture(t, server, id)
			f.turnChangesOff()
			s := &series{Writer: f.storeSnapshot(2, 100), isNew: true}
			must.Succeed(t, f.readHistory(t.Context()))
			if other := f.storeSnapshot(c.number, c.revision); c.lostHead {
				loseHead(server, other.ID)
			}
			err := f.snapshotIfDue(t.Context(), s)
			if c.wantNewOne != errors.Is(err, errNewSeries) || c.wantNewOne && s.ID.Number <= c.number {
				t.Errorf("the uploader is at series %d, and its snapshot has ended with %v", s.ID.Number, err)
			}
			if safe := !f.Status().SafeTime.IsZero(); safe == (c.lostHead && c.wantNewOne) {
				t.Errorf("the backups count as safe: %t", safe)
			}
		})
	}
}

// By the time of the next snapshot, the cluster may have passed the stored revision again.
func TestWithoutChangesARollbackStartsASeries(t *testing.T) {
	server, id := teststore.Start(t), member.ID(0)
	for revision, want := range map[int64]bool{1e6: false, 2e6: true} {
		id++
		f := newFixture(t, server, id)
		f.turnChangesOff()
		f.storeSnapshot(2, revision)
		ctx, cancel := context.WithCancel(t.Context())
		began, checks := false, 0
		f.Waiting = func(_ member.WaitTopic, err error) {
			// The first is for the reading of the history.
			if began, checks = errors.Is(err, errNewSeries), checks+1; checks > 1 {
				cancel()
			}
		}
		_ = f.uploadSnapshotsAlone(ctx)
		if cancel(); began != want {
			t.Errorf("the store has revision %d, and a snapshot follows: %t", revision, began)
		}
	}
}
