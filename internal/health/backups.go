package health

import (
	"cmp"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/target"
)

// Backups is what the agents know of the store.
type Backups struct {
	Store target.URL `json:"store"`
	// Uploader is the member whose turn it is, if there is one.
	Uploader string `json:"uploader,omitzero"`
	// Every write before SafeTime is in the store, and that was AgeSeconds ago. The three
	// are left out if no backup is known to be there.
	SafeTime     time.Time `json:"safeTime,omitzero"`
	SafeRevision int64     `json:"safeRevision,omitzero"`
	AgeSeconds   *float64  `json:"ageSeconds,omitzero"`
	SnapshotTime time.Time `json:"snapshotTime,omitzero"`
}

func (b Backups) String() string {
	if b.AgeSeconds == nil {
		return "backups: no agent knows of one; `etcdgen backup list` shows what is in " + string(b.Store)
	}
	return fmt.Sprintf("backups: every write until %s ago (revision %d) is in %s", b.age(), b.SafeRevision, b.Store)
}

func (b Backups) age() time.Duration {
	return time.Duration(*b.AgeSeconds * float64(time.Second)).Round(time.Second)
}

// addBackups gives only warnings, since the cluster serves without backups.
func (a *assessment) addBackups() {
	uploads := a.evidence.Uploads
	if uploads == nil {
		return
	}
	b := &Backups{Store: a.cluster.Backups.To}
	a.Backups = b
	var now time.Time
	cause := ""
	for _, m := range a.cluster.Members {
		status := uploads[m.Name]
		if status.SafeTime.After(b.SafeTime) {
			b.SafeTime, b.SafeRevision, b.SnapshotTime, now =
				status.SafeTime.UTC(), status.SafeRevision, status.SnapshotTime, status.Now
			b.AgeSeconds = new(max(now.Sub(b.SafeTime), 0).Round(time.Millisecond).Seconds())
		}
		if status.Uploading {
			b.Uploader = m.Name
		}
		// A member that is down has its own fault, and says nothing of the store.
		if status.Error != "" && (cause == "" || a.Member(m.Name).State == Voter) {
			cause = m.Name + ": " + status.Error
		}
	}
	switch {
	case len(uploads) == 0:
		a.warn("no agent tells of the backups; run %s, and allow port %d from here", a.Hint("apply"),
			a.cluster.Agent.MetricsPort)
	case cause != "" && b.Uploader == "":
		a.warn("no backups are being uploaded; %s", cause)
	case b.AgeSeconds == nil:
		a.warn("the first snapshot is not in the store yet; %s", a.uploadHint(cause))
	case b.age() > a.cluster.MaxBackupAge():
		a.warn("the backups are %s behind; %s", b.age(), a.uploadHint(cause))
	case now.Sub(b.SnapshotTime) > a.cluster.MaxSnapshotAge():
		a.warn("the newest snapshot in the store is of %s; %s", b.SnapshotTime.Format(time.RFC3339), a.uploadHint(cause))
	}
	if failure := uploads[b.Uploader].RetentionError; failure != "" {
		a.warn("expired backups are not deleted: %s", failure)
	}
}

func (a *assessment) uploadHint(cause string) string {
	if cause != "" || a.Backups.Uploader == "" {
		return cmp.Or(cause, "see `journalctl -u etcd-agent` on the members")
	}
	return a.seeJournal(a.Backups.Uploader, "etcd-agent")
}
