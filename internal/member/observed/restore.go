package observed

import (
	"github.com/etcdgen/etcdgen/internal/member"
)

// Restore is what an unfinished restore has left on a machine, besides its hold.
type Restore struct {
	// Note is nil if there is none, or if Err says why it cannot be read. Release 1 left none.
	Note *member.RestoreNote
	Err  error
	// Unpacked is the ID of the cluster that its unpacked data would start.
	Unpacked member.ID
}

// HeldByRestore reports whether a restore keeps the member from starting.
func (s State) HeldByRestore() bool { return s.Hold.IsRestore() }

// MovedByRestore reports whether a restore may have moved the member's data.
func (s State) MovedByRestore() bool {
	return s.Hold == member.HeldForRestoredData || s.HeldByRestore() && s.Restore.Note == nil && !s.HasData
}

// LatestNote is that of the newest unfinished restore, or nil.
func LatestNote(machines []State) (latest *member.RestoreNote) {
	for _, m := range machines {
		if note := m.Restore.Note; note != nil && (latest == nil || isLater(note, latest)) {
			latest = note
		}
	}
	return latest
}

// isLater does not go by the generations. A restore that was cancelled leaves its note on a member
// that was down, and the next one, which cannot see that, may have the same generation or a lower one.
func isLater(note, other *member.RestoreNote) bool {
	return note.Cluster.Supersedes(other.Cluster) || !other.Cluster.Supersedes(note.Cluster) && note.Began.After(other.Began)
}
