package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// deleteOldData has data that was set aside deleted once it is old, but only while the cluster is healthy and not paused.
func (a *agent) deleteOldData(ctx context.Context, s *session) {
	isPaused := func() bool { return s.lock.Pause != nil || readPause() != nil }
	isHealthy := func() bool {
		_, err := a.observeHealthy(ctx, s)
		return err == nil
	}
	differs := func() bool { return a.checkNoDifference(ctx, s.self.ClusterID()) != nil || a.board.read().suspect }
	// The others are asked only if there is anything to delete.
	if !a.tidy.isDue() || !health.MayDeleteOldData(isPaused, func() bool { return a.findOldData(ctx) && isHealthy() }, differs) {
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

// findOldData reports whether there may be any, and sets when to look again.
func (a *agent) findOldData(ctx context.Context) bool {
	if dirs, err := askRoot(ctx, "list", ""); err == nil && dirs == "" {
		a.journal.waiting(member.WaitsToDelete, nil)
		_ = a.tidy.wait(time.Hour, nil)
		return false
	}
	_ = a.tidy.wait(time.Minute, nil)
	return true
}
