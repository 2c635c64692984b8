package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/member"
)

// Backups is what the agents know of the store.
type Backups struct {
	// Store and Recipients are those that the agents use. They are the file's only if no agent tells.
	Store      target.URL `json:"store"`
	Recipients []string   `json:"recipients,omitzero"`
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
	a.addSnapshotFailures()
	if a.evidence.Agents == nil {
		return
	}
	a.addAgentReports()
	a.compareStores()
	if !a.cluster.UploadsBackups() {
		return
	}
	agents := slices.DeleteFunc(a.agents(), func(agent agentView) bool {
		return !agent.answered || agent.Store == "" && agent.Members != nil
	})
	b := &Backups{Store: a.cluster.Backups.To}
	a.Backups = b
	if len(agents) == 0 {
		a.warn("no agent tells of the backups; run %s, and allow port %d from here", a.Hint("apply"),
			a.cluster.Agent.MetricsPort)
		return
	}
	best := slices.MinFunc(agents, compareKnowledge)
	b.Store, b.Recipients = cmp.Or(best.Store, b.Store), best.Recipients
	if best.Uploading {
		b.Uploader = best.name
	}
	if age, known := best.age(); known {
		b.SafeTime, b.SafeRevision, b.SnapshotTime = best.SafeTime.UTC(), best.SafeRevision, best.SnapshotTime
		b.AgeSeconds = new(age.Round(time.Millisecond).Seconds())
	}
	a.warnOfUploads(best, agents)
}

// compareKnowledge puts the uploader first, since the others may not know of damage, and then the latest backup.
func compareKnowledge(x, y agentView) int {
	xAge, xKnows := x.age()
	yAge, yKnows := y.age()
	return cmp.Or(cmp.Compare(count(y.Uploading), count(x.Uploading)), cmp.Compare(count(yKnows), count(xKnows)),
		cmp.Compare(xAge, yAge))
}

// age goes by the agent's own clock. A time that is still to come by that says nothing.
func (v agentView) age() (age time.Duration, known bool) {
	if age = v.Now.Sub(v.SafeTime); v.SafeTime.IsZero() || age < 0 {
		return 0, false
	}
	return age, true
}

func (a *assessment) warnOfUploads(best agentView, agents []agentView) {
	b, cause := a.Backups, ""
	for _, agent := range agents {
		// A member that is down has its own fault, and says nothing of the store.
		if agent.Error != "" && (cause == "" || a.Member(agent.name).State == Voter) {
			cause = agent.name + ": " + agent.Error
		}
	}
	if b.Uploader != "" && best.Error != "" {
		cause = best.name + ": " + best.Error
	}
	// etcd then ends no lease, so to the agents the last uploader still seems to have the turn.
	if cause == "" && b.Uploader == "" && a.Alarmed(Corrupt) {
		cause = "no agent can take over until the alarm " + Corrupt + " is cleared"
	}
	switch {
	case cause != "" && (b.Uploader == "" || best.Error != ""):
		a.warn("no backups are being uploaded; %s", cause)
	case best.SnapshotError != "":
		a.warn("no snapshots are being uploaded; %s: %s", best.name, best.SnapshotError)
	case b.AgeSeconds == nil:
		a.warn("the first snapshot is not in the store yet, or a new one that repairs damage; %s", a.uploadHint(cause))
	case b.age() > a.cluster.MaxBackupAge():
		a.warn("the backups are %s behind; %s", b.age(), a.uploadHint(cause))
	case best.Now.Sub(b.SnapshotTime).Abs() > a.cluster.MaxSnapshotAge():
		a.warn("the newest snapshot in the store is of %s; %s", b.SnapshotTime.Format(time.RFC3339), a.uploadHint(cause))
	}
	if best.Uploading && best.RetentionError != "" {
		a.warn("expired backups are not deleted: %s", best.RetentionError)
	}
}

func (a *assessment) uploadHint(cause string) string {
	if cause != "" || a.Backups.Uploader == "" {
		return cmp.Or(cause, "see `journalctl -u etcd-agent` on the members")
	}
	return a.seeJournal(a.Backups.Uploader, "etcd-agent")
}

// compareStores looks at every agent, since any of them may get the turn.
func (a *assessment) compareStores() {
	var want member.AgentStatus
	if a.cluster.UploadsBackups() {
		want.Store, want.Endpoint = a.cluster.Backups.To, a.cluster.Backups.S3.Endpoint
		want.Recipients, _ = a.cluster.BackupRecipients() // a valid file with a store has made that choice
	}
	a.warnOfAgents(func(agent agentView) string {
		switch {
		case agent.Members == nil:
			return "is of an earlier release, and does not tell where it uploads to"
		case agent.Store == "" && want.Store != "":
			return "uploads no backups"
		case agent.Store != want.Store:
			return fmt.Sprintf("uploads to %s, and the file names %s", agent.Store, cmp.Or(want.Store, "no store"))
		case agent.Endpoint != want.Endpoint:
			return fmt.Sprintf("uploads to the store at %s, and not to the file's", cmp.Or(agent.Endpoint, "Amazon S3"))
		case sameSet(agent.Recipients, want.Recipients):
			return ""
		case len(agent.Recipients) == 0:
			return "uploads without encryption, and the file has recipients"
		}
		return "encrypts to " + strings.Join(agent.Recipients, ", ") + ", and the file names other recipients"
	})
}

func (a *assessment) addSnapshotFailures() {
	for _, m := range a.cluster.Members {
		if failure := a.evidence.Machines[m.Name].SnapshotFailure; failure != "" {
			a.warn("the last scheduled snapshot on %s has failed: %s; %s", m.Name, failure, a.seeJournal(m.Name, "etcd-backup"))
		}
	}
}
