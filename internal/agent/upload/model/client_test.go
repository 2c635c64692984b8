package model

import (
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A habit is how the client writes. All but the first give two pasts the same fingerprints.
type habit string

const creates, rewrites, deletes habit = "creates", "rewrites", "deletes"

func (w *world) write() { w.writeSome(pick(w, 1, 1, 2, 3, 8)) }

func (w *world) writeSome(count int) {
	w.etcd.locked(func() {
		for range count {
			w.etcd.commit(w.nextWrite(w.habit))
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
