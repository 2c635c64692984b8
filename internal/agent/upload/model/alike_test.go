package model

import (
	"testing"
	"time"
)

// A fingerprint lacks the value. Few random histories have two alike at the very revision where a series ends.
func TestAWriteMayLookLikeTheOneThatWasUndone(t *testing.T) {
	do := func(w *world, habits ...habit) {
		w.etcd.locked(func() {
			for _, h := range habits {
				w.etcd.commit(w.nextWrite(h))
			}
		})
	}
	// The undone write is the last of a series, six revisions after the copy of the disks.
	rollBack := func(w *world, quiet time.Duration) (a *agent, writeAlike func()) {
		w.settings.Changes, w.settings.Every = 2*time.Second, time.Hour
		a = w.agents[0]
		a.start()
		time.Sleep(20 * time.Second)
		before, spool := w.etcd.disk(), a.readSpool()
		do(w, creates, creates, creates, creates, creates, rewrites)
		time.Sleep(quiet)
		a.stop(true)
		a.writeSpool(spool)
		w.abandon(before.past)
		w.etcd.boot(before)
		return a, func() {
			for w.etcd.disk().revision() < before.revision()+5 {
				do(w, creates)
			}
			do(w, rewrites)
			time.Sleep(5 * time.Second)
			do(w, creates)
			time.Sleep(5 * time.Second)
		}
	}
	for name, history := range map[string]func(*world){
		"before any turn, after a quiet minute": func(w *world) {
			_, writeAlike := rollBack(w, 70*time.Second)
			writeAlike()
		},
		"before any turn, within a minute": func(w *world) {
			_, writeAlike := rollBack(w, 5*time.Second)
			writeAlike()
		},
		"before the uploader has reached the store": func(w *world) {
			a, writeAlike := rollBack(w, 5*time.Second)
			w.bucket.set(fault{down: "all"})
			a.start()
			time.Sleep(20 * time.Second)
			writeAlike()
			w.bucket.set(fault{})
			time.Sleep(time.Minute)
		},
		"in a leftover spool": func(w *world) {
			a, writeAlike := rollBack(w, 5*time.Second)
			a.start()
			time.Sleep(20 * time.Second)
			w.bucket.set(fault{refused: "/"})
			writeAlike()
			a.stop(true)
		},
	} {
		t.Run(name, func(t *testing.T) { play(t, 0, history) })
	}
}

// The spool is older than the series' last revision, which another agent has read after the rollback.
func TestAKeptSpoolMayHaveAWriteLikeTheOneThatEndsTheSeries(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 2*time.Second, time.Hour
		keeper, other := w.agents[0], w.agents[1]
		keeper.start()
		time.Sleep(20 * time.Second)
		before := w.etcd.disk()
		writeUpToAlike := func(more ...habit) {
			w.etcd.locked(func() {
				for w.etcd.revision() < before.revision()+5 {
					w.etcd.commit(w.nextWrite(creates))
				}
				for _, h := range append([]habit{rewrites}, more...) {
					w.etcd.commit(w.nextWrite(h))
				}
			})
			time.Sleep(5 * time.Second)
		}
		w.bucket.set(fault{down: "all"})
		writeUpToAlike(creates, creates)
		keeper.stop(true)
		w.abandon(before.past)
		w.etcd.boot(before)
		w.bucket.set(fault{})
		other.start()
		time.Sleep(20 * time.Second)
		writeUpToAlike()
		other.stop(true)
		keeper.start()
		time.Sleep(20 * time.Second)
	})
}
