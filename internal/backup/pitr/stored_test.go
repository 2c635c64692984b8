//go:build linux

package pitr

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestMain(m *testing.M) { netlab.Main(m) }

func storedCatalog(t *testing.T, format string) *Catalog {
	fixtures := "../../../testdata/" + format + "/"
	server, objects := teststore.Start(t), os.DirFS(fixtures+"store")
	must.Succeed(t, fs.WalkDir(objects, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			server.Put(name, must.Get(fs.ReadFile(objects, name)))
		}
		return err
	}))
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(dir+"/ca.crt", []byte(server.CA), 0o600),
		os.WriteFile(dir+"/s3.ini", []byte(teststore.Keys.File()), 0o600))
	c := must.Get(spec.Parse(dir+"/cluster.yaml", []byte("name: test\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\n"+
		"backups: {s3: {endpoint: '"+server.Endpoint()+"', ca: ca.crt, credentials: s3.ini}}")))
	return must.Get(List(t.Context(), c, "s3://"+teststore.Bucket, fixtures+"identity.txt", io.Discard))
}

func TestAPrintedTimeFindsItsRevisionAgain(t *testing.T) {
	catalog := storedCatalog(t, "format-3")
	database := must.Get(catalog.Rebuild(t.Context(), must.Get(catalog.Choose(t.Context(), Choice{At: s3store.At{Revision: 8}}))))
	defer database.Close()
	var at s3store.At
	_, printed, _ := strings.Cut(database.String(), " as of ")
	must.Succeed(t, at.Set(printed))
	if point, err := catalog.Choose(t.Context(), Choice{At: at}); err != nil || point.Revision != 8 {
		t.Errorf("%s finds revision %d: %v", printed, point.Revision, err)
	}
}

func TestAPointInAGapIsNotGivenTheTimeOfTheSnapshotAfterIt(t *testing.T) {
	catalog := storedCatalog(t, "format-3")
	series := catalog.Histories[0].Series[0]
	first := series.Snapshots[0]
	series.Head.Earliest, series.Head.EarliestIn = first.Revision-1, first.Revision
	point := must.Get(catalog.Choose(t.Context(), Choice{At: s3store.At{Revision: first.Revision - 1}}))
	database := must.Get(catalog.Rebuild(t.Context(), point))
	defer database.Close()
	if want := " from before " + first.Time.Format(time.RFC3339); !strings.HasSuffix(database.String(), want) {
		t.Errorf("it is %s", database)
	}
	_, err := catalog.Choose(t.Context(), Choice{History: point.History.ID, At: s3store.At{Time: first.Time.Add(-time.Hour)}})
	if want := fmt.Sprintf("revision %d, from before ", point.Revision); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("the error is %v", err)
	}
}

func TestAPointBetweenALossAndItsRestoreIsRefusedWithTheLastBeforeIt(t *testing.T) {
	catalog := storedCatalog(t, "format-3")
	last := must.Get(catalog.Histories[0].Latest()).Revision
	_, err := catalog.Choose(t.Context(), Choice{At: s3store.At{Revision: last + 1}})
	if want := fmt.Sprintf("the last point before it is revision %d ", last); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("the error is %v", err)
	}
}

func TestTheBackupsOfFormat3Restore(t *testing.T) {
	catalog := storedCatalog(t, "format-3")
	if len(catalog.Histories) != 2 || len(catalog.latest(catalog.Histories)) != 1 {
		t.Fatalf("the store has %s", describeAll(catalog.Histories))
	}
	for revision, want := range map[int64]string{
		0: "/app/a=third /app/leased=x", 5: "/app/a=first", 7: "/app/a=second /app/b=first /app/leased=x", 8: "/app/a=second /app/leased=x",
	} {
		point := must.Get(catalog.Choose(t.Context(), Choice{At: s3store.At{Revision: revision}}))
		database := must.Get(catalog.Rebuild(t.Context(), point))
		defer database.Close()
		var got []string
		must.Succeed(t, database.Keys("/app/", func(pair *mvccpb.KeyValue) { got = append(got, string(pair.Key)+"="+string(pair.Value)) }))
		if slices.Sort(got); strings.Join(got, " ") != want || database.Proven == 0 {
			t.Errorf("revision %d has %q, and is proven at %d", revision, got, database.Proven)
		}
	}

	t.Log("a backup that differs from what the cluster had fails, though each object is whole")
	database := must.Get(catalog.Rebuild(t.Context(), must.Get(catalog.Choose(t.Context(), Choice{}))))
	defer database.Close()
	hash := s3store.Hash{Revision: database.Reached(), CompactRevision: database.Reached()}
	if err := database.compare(hash); err == nil || !strings.Contains(err.Error(), "where the cluster had 0") {
		t.Errorf("the error is %v", err)
	}
}

// They are of a cluster, the one that replaced it, and a copy of that named staging.
func TestTheBackupsOfFormat6Restore(t *testing.T) {
	catalog := storedCatalog(t, "format-6/backups")
	for i, h := range catalog.Histories {
		if s := Summarize(h); s.Copy != (i == 2) || (len(s.Replaces) == 1) != (i == 1) || len(s.Damage) > 0 {
			t.Errorf("history %d is %+v", i, s)
		}
	}
	for history, want := range map[member.ID]string{0: "second", catalog.Histories[0].ID: "first", catalog.Histories[2].ID: "staging"} {
		point := must.Get(catalog.Choose(t.Context(), Choice{History: history}))
		database := must.Get(catalog.Rebuild(t.Context(), point))
		defer database.Close()
		var got string
		must.Succeed(t, database.Keys("/app/", func(pair *mvccpb.KeyValue) { got += string(pair.Value) }))
		// Only a progress object counts the last changes.
		if head := point.History.Newest().Head; got != want || head.Revision != point.Revision {
			t.Errorf("the history %s has %q, and the head %+v", history, got, head)
		}
	}
}
