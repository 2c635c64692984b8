package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// deleteOldData has data that was set aside deleted once it is old, but only while the cluster is healthy and not paused.
func (a *agent) deleteOldData(ctx context.Context, s *session) {
	if !a.tidy.isDue() || s.lock.Pause != nil || readPause() != nil {
		return
	}
	if dirs, err := askRoot(ctx, "list", ""); err == nil && dirs == "" {
		a.journal.waiting(member.WaitsToDelete, nil)
		_ = a.tidy.wait(time.Hour, nil)
		return
	}
	_ = a.tidy.wait(time.Minute, nil)
	if _, err := a.observeHealthy(ctx, s); err != nil || a.checkNoDifference(ctx, s.self.ClusterID()) != nil || a.board.read().suspect {
		return
	}
	// What fails is tried again, and status shows what is left.
	_ = a.unlessPaused(ctx, "deleting old data", func(r *root) error {
		_ = a.tidy.wait(time.Hour, nil)
		// The request runs to its end anyway, and only its reply tells what to record.
		output, err := r.ask(context.WithoutCancel(ctx), "delete", "")
		deleted, failures := member.ParseDeletions(output)
		a.journal.waiting(member.WaitsToDelete, cmp.Or(err, failures))
		for _, dir := range deleted {
			evidence := fmt.Sprintf("%s was set aside over %d days ago, and every member serves", dir, member.DaysToKeep)
			a.journal.say("deleted old data: " + evidence)
			a.record(ctx, newAction(member.Deleted, s.self.Member, evidence), nil)
		}
		return nil
	})
}
