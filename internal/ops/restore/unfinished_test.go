package restore

import (
	"fmt"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A restore changes the records and the store, so only one of the two runs may be asked which cluster is meant.
func TestTheSameCommandFinishesARestoreWhetherItAsksOrNot(t *testing.T) {
	const original, empty, restored = 0xa, 0xe, 0xf
	request := func(at string, named, found member.ID) Request {
		point := s3store.Point{History: &s3store.History{ID: found}}
		return Request{backup: &pitr.Database{Point: point}, asked: fmt.Sprintf("s3://bucket at %q", at), named: named}
	}
	for name, c := range map[string]struct {
		first, second Request
		resumes       bool
	}{
		"the same answer":        {request("", original, original), request("", original, original), true},
		"no question":            {request("", original, original), request("", 0, restored), true},
		"no question, at a time": {request("7", original, original), request("7", 0, original), true},
		"only the second asks":   {request("7", 0, original), request("7", original, original), true},
		"an earlier release":     {request("7", 0, 0), request("7", 0, original), true},
		"another answer":         {request("", empty, empty), request("", original, original), false},
		"another cluster":        {request("7", empty, empty), request("7", 0, original), false},
		"another time":           {request("7", original, original), request("8", 0, original), false},
		"the restored cluster":   {request("", original, original), request("", restored, restored), false},
	} {
		m := &fleet.Machine{}
		m.State.Restore.Note = &member.RestoreNote{Cluster: member.Lineage{ID: restored}, Source: c.first.source(), Began: time.Now()}
		j := &Job{request: c.second, participants: participants{m}, report: &health.Report{Quorum: true, ClusterID: restored}}
		if resumes := must.Get(j.findUnfinished(t.Context())); resumes != c.resumes {
			t.Errorf("%s: the second run finishes the first: %t", name, resumes)
		}
	}
}
