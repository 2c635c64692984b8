package s3store

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// A Head says how far a series goes. It is written after the objects that it counts,
// so one of those that is not there has been lost.
type Head struct {
	// RestoredFrom lists the clusters that the data was in before, the first first.
	RestoredFrom []member.ID `json:"restoredFrom,omitempty"`
	// Replaces lists the clusters whose place this one has taken. A copy has taken none, so its list is
	// empty. It is nil if that was not recorded.
	Replaces []member.ID `json:"replaces,omitzero"`
	// RolledBack is true if the cluster was found with another past than the series before this one has.
	RolledBack bool `json:"rolledBack,omitzero"`
	// Retain is the uploader's backups.retain, or 0.
	Retain time.Duration `json:"retain,omitzero"`
	// Snapshot is the newest one, or zero before the first.
	Snapshot HeadSnapshot `json:"snapshot,omitzero"`
	// The snapshot of the revision EarliestIn has etcd's history back to Earliest, and so
	// covers part of the gap before the series. Both are 0 if that is of no use.
	Earliest   int64 `json:"earliest,omitzero"`
	EarliestIn int64 `json:"earliestIn,omitzero"`
	// Revision is the last one among the changes, and Fingerprint is of its first event. Both are 0 without changes.
	Revision    int64  `json:"revision,omitzero"`
	Fingerprint uint32 `json:"fingerprint,omitzero"`
	// Time is such that the series has every write that was acknowledged before it.
	Time time.Time `json:"time"`
}

// A HeadSnapshot is what a head knows of a snapshot.
type HeadSnapshot struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Size     int64     `json:"size"`
	// Etcd is the cluster's version when it was taken, such as "3.6", or empty.
	Etcd string `json:"etcd,omitzero"`
	// Recipients is a digest of those to whom it is encrypted, or empty.
	Recipients string `json:"recipients,omitzero"`
}

// RecipientsDigest is for [HeadSnapshot.Recipients].
func RecipientsDigest(recipients []string) string {
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(recipients)), "\n")))
	return fmt.Sprintf("%x", digest[:8])
}

func (s Snapshot) inHead() HeadSnapshot {
	return HeadSnapshot{Revision: s.Revision, Time: s.Time, Size: s.Size}
}

func (h HeadSnapshot) matches(s Snapshot) bool { return s.Revision == h.Revision && s.Size == h.Size }
