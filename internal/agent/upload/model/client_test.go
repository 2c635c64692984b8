package model

import (
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

// A habit is how the client writes. All but the first give two pasts the same fingerprints.
type habit string

const creates, rewrites, deletes habit = "creates", "rewrites", "deletes"

func (w *world) write() { w.writeSome(pick(w, 1, 1, 2, 3, 8)) }

// writeSome keeps to the manual's limit: until a rollback is noticed, no write looks like the one that it has undone.
func (w *world) writeSome(count int) {
	mayBeAlike := w.isMarked()
	w.etcd.locked(func() {
		for range count {
			event := w.nextWrite(w.habit)
			if at := w.etcd.revision(); !mayBeAlike && slices.ContainsFunc(w.abandoned, func(p past) bool {
				return int64(len(p)) > at && s3store.Fingerprint(p[at].events[0]) == s3store.Fingerprint(event)
			}) {
				event = w.nextWrite(creates)
			}
			w.etcd.commit(event)
		}
		w.note("writes up to revision %d", w.etcd.revision())
	})
}

func (w *world) nextWrite(h habit) *mvccpb.Event {
	w.written++
	key, value := []byte("key"), fmt.Appendf(nil, "%04d", w.written)
	switch {
	case h == creates:
		key = append(key, value...)
	case h == deletes && w.etcd.get(key, w.etcd.revision()).Version > 0:
		return &mvccpb.Event{Type: mvccpb.DELETE, Kv: &mvccpb.KeyValue{Key: key}}
	}
	return w.etcd.eventOf(&pb.PutRequest{Key: key, Value: value})
}
