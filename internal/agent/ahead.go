package agent

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// probeKey exists only for a moment. The lock's key cannot serve: its
// writes have conditions, which may hold on only some members that differ.
const probeKey = member.AgentKeys + "maintenance/probe"

// checkNotAhead goes by the revisions that one write gets. Clients' writes
// hide such a difference from a comparison, except under an alarm.
func (a *agent) checkNotAhead(ctx context.Context, v *survey, witness clientv3.KV) error {
	own, err := v.observer.Client(v.self.Target)
	if err != nil {
		return err
	}
	switch ahead, err := isAhead(ctx, own, witness); {
	case err != nil:
		return fmt.Errorf("cannot tell whether it is ahead of the others: %w", err)
	case !ahead:
		return nil
	}
	var others []member.ID
	for _, m := range v.Where(func(m health.Member) bool { return m.Votes && m.Name != v.self.Name }) {
		others = append(others, m.ID)
	}
	_ = a.noteChanges(ctx, v, []string{v.self.Name}, others...) // the refusal stands anyway
	return errors.New("it has more revisions than the others, which may have lost a write")
}

func isAhead(ctx context.Context, own, witness clientv3.KV) (bool, error) {
	written, err := witness.Put(ctx, probeKey, "")
	if err != nil {
		return false, err
	}
	defer func() { _, _ = witness.Delete(ctx, probeKey) }() // one that stays does no harm
	read, err := own.Get(ctx, probeKey)
	if err != nil {
		return false, err
	}
	if len(read.Kvs) == 0 {
		return false, errors.New(probeKey + " has just been deleted")
	}
	return read.Kvs[0].ModRevision > written.Header.Revision, nil
}
