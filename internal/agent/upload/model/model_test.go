package model

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var (
	seeds = flag.Int("seeds", 50, "how many histories to play with rollbacks; a fifth as many have none")
	first = flag.Int("first", 0, "the seed of the first history")
)

// A seed fixes the steps, but not the order of goroutines. So a failure prints all that has happened.
func TestNoRestoreMixesTwoPasts(t *testing.T) {
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			play(t, uint64(seed), (*world).wander)
		})
	}
}

// The changes were not uploaded as far as the snapshot, so the agents found no rollback when they began.
func TestASnapshotMayArriveAfterItsRollback(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 2*time.Second, time.Hour
		w.settle()
		before := w.etcd.disk()
		w.each(func(a *agent) { a.stop(true) })
		for range 20 {
			w.write()
		}
		w.backUpAfter(20 * time.Second)
		w.abandon(before.past)
		w.etcd.boot(before)
	})
}

// A quiet cluster's series ends with what the uploader last wrote, and the next agent recognizes the past by that.
func TestAnOutageEndsWithAWriteThatNoOtherPastHas(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 2*time.Second, time.Hour
		w.settle()
		w.bucket.set(fault{down: "all"})
		w.write()
		time.Sleep(time.Minute)
		w.settle()
		if d := w.etcd.disk(); d.past[d.revision()-1].events[0].Kv.Lease == 0 {
			w.t.Errorf("the last revision is %s, without the turn's lease", d.past[d.revision()-1].text)
		}
	})
}

// The spool is the head's own continuation, and the object that no head counts has the later time.
func TestAKeptSpoolMayComeAfterAnotherPastsObject(t *testing.T) {
	play(t, 0, func(w *world) {
		w.settings.Changes, w.settings.Every = 2*time.Second, time.Hour
		keeper, other := w.agents[0], w.agents[1]
		keeper.start()
		time.Sleep(20 * time.Second)
		before := w.etcd.disk()
		w.bucket.set(fault{down: "all"})
		w.writeSome(20)
		time.Sleep(3 * time.Second)
		keeper.stop(true)
		w.abandon(before.past)
		w.etcd.boot(before)
		w.bucket.set(fault{last: "/changes/"})
		w.writeSome(1)
		other.start()
		time.Sleep(time.Minute)
		other.stop(true)
		w.bucket.set(fault{})
		keeper.start()
		time.Sleep(20 * time.Second)
	})
}

// An image is a copy of all disks.
type image struct {
	data
	spools []files
}

type world struct {
	*oracle
	t        *testing.T
	random   *rand.Rand
	settings settings.Uploads
	etcd     *etcd
	bucket   *bucket
	agents   []*agent
	images   []image
	habit    habit
	written  int
	// operators are the runs of `backup --to URL`.
	operators sync.WaitGroup
	// whileHashing may be nil. It is set only while no agent runs.
	whileHashing func()

	logMu sync.Mutex
	log   strings.Builder
}

func (w *world) note(format string, values ...any) {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	fmt.Fprintf(&w.log, time.Now().UTC().Format("04:05.00 ")+format+"\n", values...)
}

func play(t *testing.T, seed uint64, history func(*world)) {
	// The library's shared decoder must not be made within a bubble.
	must.Get(zstd.DecodeTo(nil, nil))
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, seed)
		defer w.close()
		history(w)
		w.settle()
		w.check(true)
	})
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0))}
	w.settings = settings.Uploads{
		Cluster: "prod", Every: pick(w, 12*time.Second, time.Hour),
		Changes: pick(w, 0, 2*time.Second, 2*time.Second, 5*time.Second, 5*time.Second), Retain: pick(w, time.Minute, time.Hour, time.Hour),
	}
	if w.settings.Changes == 0 {
		w.settings.Every = 20 * time.Second
	}
	w.habit = []habit{creates, rewrites, deletes}[seed%3]
	w.note("%+v, and the client %s", w.settings, w.habit)
	w.etcd = &etcd{data: data{past: past{{}}, leases: map[int64]time.Time{}}, changed: make(chan struct{})}
	w.bucket = &bucket{objects: map[string]object{}, onPut: w.onPut}
	w.oracle = newOracle(w)
	go w.etcd.expireLeases(t.Context())
	for i, name := range []string{"a", "b", "c"} {
		w.agents = append(w.agents, &agent{world: w, id: uint64(i + 1), name: name, dir: t.TempDir()})
	}
	return w
}

func (w *world) close() {
	w.each(func(a *agent) { a.stop(true) })
	w.operators.Wait()
	// The clients' goroutines take a moment to end.
	time.Sleep(time.Minute)
	if w.t.Failed() {
		w.t.Log("\n" + w.log.String())
	}
}

func (w *world) wander() {
	w.each((*agent).start)
	steps := w.steps()
	for range 5 + w.random.IntN(30) {
		time.Sleep(pick[time.Duration](w, 0, 100, 700, 2000, 4000, 9000) * time.Millisecond)
		if synctest.Wait(); w.random.IntN(6) == 0 {
			w.check(false)
		}
		w.copyDisks()
		pick(w, steps...)()
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) each(do func(*agent)) {
	for _, a := range w.agents {
		do(a)
	}
}

// someAgent is mostly the one that has the turn.
func (w *world) someAgent() *agent {
	chosen, isAny := pick(w, w.agents...), w.random.IntN(4) == 0
	w.each(func(a *agent) {
		if !isAny && a.uploader != nil && a.uploader.Status().Uploading {
			chosen = a
		}
	})
	return chosen
}

// steps gives each kind another share in each history, so that rare pairs of them come up.
func (w *world) steps() (steps []func()) {
	for _, step := range []func(){w.write, w.write, w.compact, w.stopAgent, w.stall, w.breakStore, w.breakStore, w.mend, w.backUp, w.rollBack} {
		for range pick(w, 0, 1, 1, 3) {
			steps = append(steps, step)
		}
	}
	return append(steps, w.write, w.mend, w.rollBack)
}

func (w *world) stopAgent() {
	a, kill, keepsSpool, returns := w.someAgent(), pick(w, true, false), pick(w, true, true, false), pick(w, true, true, false)
	w.note("%s stops: killed %t, keeps its spool %t, returns %t", a.name, kill, keepsSpool, returns)
	if a.stop(kill); !keepsSpool {
		a.writeSpool(nil)
	}
	if returns {
		a.start()
	}
}

func (w *world) stall() {
	a := w.someAgent()
	w.note("%s stalls, and leads", a.name)
	a.wakes.Store(time.Now().Add(pick(w, 3*time.Second, 12*time.Second)).UnixNano())
	w.etcd.locked(func() { w.etcd.leader = a.id })
}

func (w *world) breakStore() {
	part := pick(w, ".json", ".json", "/changes/", "/snapshots/", "/")
	f := pick(w, fault{down: "all"}, fault{down: w.someAgent().name}, fault{refused: part}, fault{refused: part},
		fault{unanswered: part}, fault{last: part})
	w.note("the store: %+v", f)
	w.bucket.set(f)
}

func (w *world) copyDisks() {
	copied := image{data: w.etcd.disk()}
	w.each(func(a *agent) { copied.spools = append(copied.spools, a.readSpool()) })
	w.images = append(w.images, copied)
}

func (w *world) compact() {
	back := pick[int64](w, 0, 0, 3)
	w.etcd.locked(func() {
		w.etcd.compacted = max(w.etcd.compacted, w.etcd.revision()-back)
		w.note("compacted to revision %d", w.etcd.compacted)
	})
}

func (w *world) mend() {
	w.note("the store and all agents work")
	w.bucket.set(fault{})
	w.each((*agent).start)
}

// settle outlasts the longest pause after a failure, and the time to the next inspection.
func (w *world) settle() {
	w.mend()
	w.operators.Wait()
	time.Sleep(70 * time.Second)
	synctest.Wait()
}

func (w *world) rollBack() {
	at := max(len(w.images)-pick(w, 2, 2, 3, 4, 6, 10), 0)
	to := w.images[at]
	// Else a later rollback may return to the past that this one abandons.
	if pick(w, true, true, true, false) {
		w.images = w.images[:at+1]
	}
	spools := pick(w, "copied", "copied", "lost", "kept")
	w.each(func(a *agent) { a.stop(true) })
	for i, a := range w.agents {
		switch spools {
		case "copied":
			a.writeSpool(to.spools[i])
		case "lost":
			a.writeSpool(nil)
		}
	}
	w.note("ROLLED BACK from revision %d to %d, with the spools %s", w.etcd.disk().revision(), to.revision(), spools)
	w.abandon(to.past)
	w.etcd.boot(to.data)
	// No machine boots within a second.
	time.Sleep(2 * time.Second)
	if pick(w, true, false) {
		w.write()
	}
	if pick(w, true, false) {
		w.bucket.set(fault{})
	}
	if pick(w, true, true, true, false) {
		w.each((*agent).start)
	}
}

func (w *world) backUp() { w.backUpAfter(pick(w, 0, 0, 8*time.Second)) }

// backUpAfter does what `backup --to URL` does. The delay is between saving and uploading.
func (w *world) backUpAfter(delay time.Duration) {
	ctx, began, saved := context.Background(), time.Now(), w.etcd.disk()
	history := must.Get(w.store.Heads(ctx, "prod", clusterID))
	id := s3store.NewSeriesID("prod", clusterID, max(history.LastNumber(), 1))
	head := s3store.Head{RolledBack: saved.revision() < history.Reached()}
	if head.RolledBack {
		id.Number++
	}
	w.note("an operator saves revision %d", saved.revision())
	store := w.bucket.open("", func(r *http.Request) bool { return pause(ctx, uploadTime(r)) })
	w.operators.Go(func() {
		time.Sleep(delay)
		at := s3store.Checkpoint{Revision: saved.revision(), Began: began, Time: time.Now()}
		must.Get(must.Get(store.Begin(id, head, nil)).PutSnapshot(ctx, at, func(to io.Writer) error {
			_, err := io.WriteString(to, strings.Join(saved.past.texts(), "\n")+strings.Repeat(" ", hashSize))
			return err
		}))
		if w.etcd.disk().past.shared(saved.past.texts()) < len(saved.past) {
			w.straddled()
		}
	})
}

func (w *world) onPut(name string, content []byte, isNew bool) {
	short := strings.ReplaceAll(strings.SplitN(name, "/", 4)[3], "0000000000000000", "")
	if !strings.HasSuffix(name, ".json.zst") {
		w.note("    %s", short)
	} else if head := must.Get(zstd.DecodeTo(nil, content)); isNew && strings.Contains(name, "/head.") {
		isMark := bytes.Contains(head, []byte(`"rolledBack":true`))
		w.note("    %s, rolledBack %t", short, isMark)
		if isMark {
			w.marked()
		}
	}
}
