//go:build linux

package s3store

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// With changes: off, nothing else would write the head before the next snapshot.
func TestALostHeadIsPutBack(t *testing.T) {
	t.Parallel()
	_, store := startStore(t)
	s := beginSeries(t, store, "prod", 1, 1)
	s.snapshot(epoch)
	must.Succeed(t, store.remove(t.Context(), s.ID.dir()+headName))
	found := must.Get(s.Inspect(t.Context()))
	if _, err := must.Get(store.Histories(t.Context()))[0].Latest(); err != nil || found != (Finding{}) {
		t.Errorf("the uploader finds %+v, and a restore %v", found, err)
	}
}

// A copy of the members' disks has the cluster's ID, and starts the next series.
func TestASeriesThatRestoreNoLongerTakesIsNoticed(t *testing.T) {
	t.Parallel()
	_, store := startStore(t)
	s, later := beginSeries(t, store, "prod", 1, 1), beginSeries(t, store, "prod", 1, 2)
	s.snapshot(epoch)
	later.changes(epoch.Add(time.Hour))
	if found := must.Get(s.Inspect(t.Context())); found != (Finding{}) {
		t.Errorf("beside a series without a snapshot, the uploader finds %+v", found)
	}
	later.snapshot(epoch.Add(time.Hour))
	if found := must.Get(s.Inspect(t.Context())); !found.Overtaken {
		t.Error("the uploader finds nothing, though a restore takes the other series")
	}
}

func TestADrillDoesNotSucceedAClusterWhoseHeadIsLost(t *testing.T) {
	t.Parallel()
	_, store := startStore(t)
	prod, drill := beginSeries(t, store, "prod", 1, 1), beginSeries(t, store, "prod", 2, 1)
	drill.Writer = must.Get(store.Begin(drill.ID, Head{RestoredFrom: []member.ID{1}}, nil))
	prod.snapshot(epoch)
	drill.snapshot(epoch.Add(time.Hour))
	prod.changes(epoch.Add(2 * time.Hour))
	must.Succeed(t, store.remove(t.Context(), prod.ID.dir()+headName))
	if all := must.Get(store.Histories(t.Context())); all[1].Succeeds(all[0], all) {
		t.Error("a restore of production would take the drill's backups")
	}
}
