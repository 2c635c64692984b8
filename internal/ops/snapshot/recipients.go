package snapshot

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// leastAgentMemory is how long a series' recipients count as the cluster's, once no agent adds to it.
const leastAgentMemory = 48 * time.Hour

// checkRecipients keeps a file that is out of date from encrypting all data to a key that has been taken
// out since, or to none. An edit in an up-to-date checkout needs no apply first.
func checkRecipients(ctx context.Context, view *fleet.View, to target.URL, stored *s3store.History, recipients []string) error {
	if behind := view.Report.Behind; behind != nil && !hasRecipientsOf(ctx, view, behind.ID) {
		return problem.New(health.BehindWarning(*behind)+"; nothing was uploaded, since that may have other recipients",
			health.UpdateCheckout)
	}
	if len(view.Machines.Reached()) > 0 {
		return nil
	}
	// Without a login, as for a backup job, only the agents' uploads tell.
	c, histories := view.Cluster, []*s3store.History{stored}
	if c.UploadsBackups() && c.Backups.To != to {
		// The credentials may be for the other store alone.
		if store, err := pitr.OpenStore(c, c.Backups.To); err == nil {
			if theirs, err := store.Heads(ctx, stored.Cluster, stored.ID); err == nil {
				histories = append(histories, theirs)
			}
		}
	}
	digest := agentsRecipients(histories, time.Now().Add(-max(c.MaxBackupAge(), leastAgentMemory)))
	if digest != "" && digest != s3store.RecipientsDigest(recipients) {
		return problem.InFile(c.File, "the agents encrypt to other recipients than this file; nothing was uploaded",
			health.UpdateCheckout+"; if the file is the newer, apply it first, or upload from where SSH reaches a member")
	}
	return nil
}

// hasRecipientsOf is false if the generation cannot be read.
func hasRecipientsOf(ctx context.Context, view *fleet.View, id history.ID) bool {
	named := func(s history.Settings) string { return cmp.Or(s["backups.encryptTo"], s["certs.encryptTo"]) }
	ctx, cancel := context.WithTimeout(ctx, view.Progress.Timeout)
	defer cancel()
	for _, m := range view.Machines.Reached() {
		if g, err := m.Session.ReadGeneration(ctx, id); err == nil {
			return named(g.Settings) == named(view.Cluster.RecordedSettings())
		}
	}
	return false
}

// agentsRecipients is the last digest of them that an agent has stored since that time, or empty.
// The agents may have moved from one store to another.
func agentsRecipients(histories []*s3store.History, since time.Time) (digest string) {
	for _, h := range histories {
		for _, series := range slices.Backward(h.Series) {
			if head := series.Head; head.Snapshot.Recipients != "" && head.Time.After(since) {
				digest, since = head.Snapshot.Recipients, head.Time
				break
			}
		}
	}
	return digest
}
