package model

import (
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// After a takeover with changes off, the agent's next snapshot begins a series. A large database takes long to hash.
func TestAnOperatorsSnapshotDuringTheAgentsHashIsTheNewest(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 0, 20*time.Second
		w.agents[0].start()
		time.Sleep(5 * time.Second)
		w.agents[0].stop(false)
		saved := make(chan int64)
		w.whileHashing = sync.OnceFunc(func() {
			w.writeSome(3)
			w.backUpAfter(0)
			saved <- w.etcd.disk().revision()
		})
		w.agents[1].start()
		revision := <-saved
		time.Sleep(10 * time.Second)
		history := must.Get(w.store.Histories(w.t.Context()))[0]
		if newest := must.Get(history.Latest()).Revision; newest < revision {
			w.t.Errorf("the newest point is revision %d, though %d was uploaded", newest, revision)
		}
		if must.Get(s3store.Reader{}.Find(w.t.Context(), history, s3store.At{Revision: revision})).IsRolledBack() {
			w.t.Errorf("revision %d counts as rolled back", revision)
		}
	})
}

func TestASnapshotByAClockThatIsSecondsAheadCountsAsSafe(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 0, time.Hour
		w.write()
		saved, taken := w.etcd.disk(), time.Now()
		ahead := taken.Add(5 * time.Second)
		at := s3store.Checkpoint{
			Revision: saved.revision(), Began: ahead, Time: ahead, Etcd: "3.6", Recipients: s3store.RecipientsDigest(nil),
		}
		writer := must.Get(w.store.Begin(s3store.NewSeriesID("prod", clusterID, 1), s3store.Head{}, nil))
		must.Get(writer.PutSnapshot(w.t.Context(), at, func(to io.Writer) error {
			_, err := io.WriteString(to, strings.Join(saved.past.texts(), "\n")+strings.Repeat(" ", hashSize))
			return err
		}))
		a := w.agents[0]
		a.start()
		time.Sleep(time.Minute)
		if safe := a.uploader.Status().SafeTime; safe.IsZero() || safe.After(taken) {
			w.t.Errorf("a snapshot of %s makes all before %s safe", taken, safe)
		}
		w.backUpAfter(0) // the last check wants the agent's own writes too
	})
}
