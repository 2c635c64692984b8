package model

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// What finds a rollback must cost nothing where there was none.
func TestAClusterWithoutARollbackComesToRest(t *testing.T) {
	for seed := *first; seed < *first+*seeds/5; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			play(t, uint64(seed), func(w *world) {
				w.settings.Changes, w.settings.Every = pick(w, time.Second, 5*time.Second), time.Hour
				w.each((*agent).start)
				for range 5 + w.random.IntN(30) {
					time.Sleep(pick[time.Duration](w, 0, 100, 700, 2000, 4000, 9000, 65000) * time.Millisecond)
					pick(w, w.write, w.write, w.compact, w.stopAgent, w.stopAgent, w.stall, w.breakStore, w.breakStore, w.mend, w.backUp)()
				}
				w.settle()
				w.settle()
				rested := w.etcd.disk().revision()
				time.Sleep(3 * time.Minute)
				if now := w.etcd.disk().revision(); now != rested {
					w.t.Errorf("an idle cluster goes from revision %d to %d", rested, now)
				}
				w.logMu.Lock()
				defer w.logMu.Unlock()
				if log := w.log.String(); strings.Contains(log, "rolledBack true") || strings.Contains(log, "is not the one") {
					w.t.Error("an agent has found a rollback")
				}
			})
		})
	}
}
