package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

const clusterID = 7

// A revision is one write. Its text is the same in two pasts only if its events are.
type revision struct {
	events []*mvccpb.Event
	text   string
	time   time.Time
}

func describe(kv *mvccpb.KeyValue) string {
	return fmt.Sprintf("%s=%s v%d c%d l%d;", kv.Key, kv.Value, kv.Version, kv.CreateRevision, kv.Lease)
}

// A past has revision 1 first.
type past []revision

func (p past) texts() (texts []string) {
	for _, r := range p {
		texts = append(texts, r.text)
	}
	return texts
}

// shared counts the revisions that begin both.
func (p past) shared(texts []string) (n int) {
	for n < min(len(p), len(texts)) && p[n].text == texts[n] {
		n++
	}
	return n
}

// data is what the members' disks have of etcd.
type data struct {
	past      past
	compacted int64
	// leases has when each ends.
	leases map[int64]time.Time
}

func (d data) clone() data { return data{slices.Clip(d.past), d.compacted, maps.Clone(d.leases)} }

func (d data) revision() int64 { return int64(len(d.past)) }

// get gives a zero pair for a key that does not exist.
func (d data) get(key []byte, at int64) *mvccpb.KeyValue {
	for _, r := range slices.Backward(d.past[:at]) {
		for _, event := range r.events {
			if string(event.Kv.Key) == string(key) {
				return event.Kv
			}
		}
	}
	return &mvccpb.KeyValue{}
}

// An etcd is all members at once.
type etcd struct {
	mu sync.Mutex
	data
	leader    uint64
	lastLease int64
	booted    time.Time
	// changed is closed at the next write.
	changed chan struct{}
}

const leaseTime = 5 * time.Second

func (e *etcd) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *etcd) disk() (d data) {
	e.locked(func() { d = e.clone() })
	return d
}

// boot gives each lease its whole time again, as etcd does.
func (e *etcd) boot(d data) {
	e.locked(func() {
		e.data, e.booted = d.clone(), time.Now()
		for id := range e.leases {
			e.leases[id] = time.Now().Add(leaseTime)
		}
	})
}

func (e *etcd) runsSince(_ context.Context, since time.Time) (runs bool) {
	e.locked(func() { runs = e.booted.Before(since) })
	return runs
}

func (e *etcd) commit(events ...*mvccpb.Event) {
	r := revision{events: events, time: time.Now()}
	for _, event := range events {
		event.Kv.ModRevision = e.revision() + 1
		r.text += describe(event.Kv)
	}
	e.past = append(e.past, r)
	close(e.changed)
	e.changed = make(chan struct{})
}

func (e *etcd) put(r *pb.PutRequest) { e.commit(e.eventOf(r)) }

func (e *etcd) eventOf(r *pb.PutRequest) *mvccpb.Event {
	old := e.get(r.Key, e.revision())
	kv := &mvccpb.KeyValue{Key: r.Key, Value: r.Value, Lease: r.Lease, Version: old.Version + 1, CreateRevision: old.CreateRevision}
	if old.Version == 0 {
		kv.CreateRevision = e.revision() + 1
	}
	if r.IgnoreLease {
		kv.Lease = old.Lease
	}
	return &mvccpb.Event{Kv: kv}
}

func (e *etcd) revoke(id int64) {
	delete(e.leases, id)
	var events []*mvccpb.Event
	for _, key := range []string{"relief", "uploader"} {
		if kv := e.get([]byte("/etcdgen/backups/"+key), e.revision()); kv.Lease == id {
			events = append(events, &mvccpb.Event{Type: mvccpb.DELETE, Kv: &mvccpb.KeyValue{Key: kv.Key}})
		}
	}
	if len(events) > 0 {
		e.commit(events...)
	}
}

func (e *etcd) expireLeases(ctx context.Context) {
	for pause(ctx, time.Second) {
		e.locked(func() {
			for id, end := range e.leases {
				if time.Now().After(end) {
					e.revoke(id)
				}
			}
		})
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// answer serves the requests that an uploader makes, other than streams.
func (e *etcd) answer(member uint64, request, reply any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	header := &pb.ResponseHeader{ClusterId: clusterID, MemberId: member}
	defer func() { header.Revision = e.revision() }()
	switch r := request.(type) {
	case *pb.RangeRequest:
		at, answer := r.Revision, reply.(*pb.RangeResponse)
		switch {
		case at == 0:
			at = e.revision()
		case at < e.compacted:
			return rpctypes.ErrGRPCCompacted
		case at > e.revision():
			return rpctypes.ErrGRPCFutureRev
		}
		if answer.Header = header; e.get(r.Key, at).Version > 0 {
			answer.Count, answer.Kvs = 1, []*mvccpb.KeyValue{e.get(r.Key, at)}
		}
	case *pb.PutRequest:
		if _, found := e.leases[r.Lease]; r.Lease != 0 && !found {
			return rpctypes.ErrGRPCLeaseNotFound
		}
		e.put(r)
	case *pb.TxnRequest:
		test, answer := r.Compare[0], reply.(*pb.TxnResponse)
		kv := e.get(test.Key, e.revision())
		if answer.Header, answer.Succeeded = header, kv.Lease == test.GetLease(); test.Target == pb.Compare_MOD {
			answer.Succeeded = min(kv.Version, 1)*kv.ModRevision == test.GetModRevision()
		}
		if answer.Succeeded {
			e.put(r.Success[0].GetRequestPut())
		}
	case *pb.LeaseGrantRequest:
		e.lastLease++
		e.leases[e.lastLease] = time.Now().Add(leaseTime)
		*reply.(*pb.LeaseGrantResponse) = pb.LeaseGrantResponse{ID: e.lastLease, TTL: r.TTL}
	case *pb.LeaseRevokeRequest:
		e.revoke(r.ID)
	case *pb.LeaseTimeToLiveRequest:
		if _, found := e.leases[r.ID]; found {
			reply.(*pb.LeaseTimeToLiveResponse).GrantedTTL = int64(leaseTime.Seconds())
		}
	case *pb.StatusRequest:
		*reply.(*pb.StatusResponse) = pb.StatusResponse{Header: header, Leader: e.leader}
	case *pb.MemberListRequest:
		reply.(*pb.MemberListResponse).Header = header
	case *pb.HashKVRequest:
	default:
		return errors.ErrUnsupported
	}
	return nil
}
