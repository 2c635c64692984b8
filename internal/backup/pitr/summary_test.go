package pitr

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
)

func TestTheNewestSnapshotMayBeAnOperators(t *testing.T) {
	at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	operators := &s3store.Series{Snapshots: []s3store.Snapshot{{Revision: 15, Time: at.Add(time.Hour)}}}
	agents := &s3store.Series{
		Snapshots: []s3store.Snapshot{{Revision: 10, Time: at}},
		Changes:   []s3store.Changes{{First: 11, Last: 20, Time: at.Add(2 * time.Hour)}},
	}
	operators.Snapshots[0].Size, agents.Snapshots[0].Size = 900, 100
	if s := Summarize(&s3store.History{Series: []*s3store.Series{operators, agents}}); s.SnapshotSize != 900 {
		t.Errorf("the newest snapshot is said to have %d bytes", s.SnapshotSize)
	}
}
