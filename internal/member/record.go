package member

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// recordVersion is the format of [RecordFile]. Format 5 has the fields of format 2. It keeps out
// the releases that know nothing of generations, and would undo one.
const recordVersion = 5

// A Record is what etcdgen's commands remember on a member's data disk. Any field
// may be empty: a machine has no record until apply or restore has reached it.
type Record struct {
	// Cluster is the cluster to keep. The member's own data may be of another.
	Cluster Lineage `json:"cluster,omitzero"`
	// Secrets is the hash of the secrets that were applied last.
	Secrets string `json:"secrets,omitzero"`
	// CancelledCAs are the fingerprints of those that older secrets must not bring back.
	CancelledCAs []string `json:"cancelledCAs,omitzero"`
	// AppliedBy is the user and host of the last apply or restore that changed the member.
	AppliedBy string    `json:"appliedBy,omitzero"`
	AppliedAt time.Time `json:"appliedAt,omitzero"`
}

type storedRecord struct {
	Version int `json:"version"`
	Record
}

// Text is the content of [RecordFile].
func (r Record) Text() string {
	text, _ := json.Marshal(storedRecord{recordVersion, r}) // its fields all have a JSON form
	return string(text) + "\n"
}

// ParseRecord reads [RecordFile]. An empty text is the zero Record.
func ParseRecord(text string) (Record, error) {
	var stored storedRecord
	if text == "" {
		return Record{}, nil
	}
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return Record{}, fmt.Errorf("%s is damaged; delete it, and apply writes it again: %w", RecordFile, err)
	}
	if stored.Version > recordVersion {
		return Record{}, fmt.Errorf("%s has format %d, which is newer than this etcdgen reads; upgrade etcdgen",
			RecordFile, stored.Version)
	}
	return stored.Record, nil
}

// A RestoreNote is what a restore leaves on each member from its stop until the end, so that
// another run, from any checkout, can finish or cancel it.
type RestoreNote struct {
	Cluster Lineage `json:"cluster"`
	// First is the member that starts from the snapshot.
	First string `json:"first"`
	// Source is the snapshot's hash, or the member whose data it is.
	Source string    `json:"source"`
	Began  time.Time `json:"began"`
	// Unlisted maps the members that are not in the file to their peer URLs.
	Unlisted map[string]string `json:"unlisted,omitzero"`
	// EarlierHold is the hold that this member had before, and WasStopped says that it did not run.
	EarlierHold Hold `json:"earlierHold,omitzero"`
	WasStopped  bool `json:"wasStopped,omitzero"`
	// Settings and Secrets are the digests of those that it began with.
	Settings string `json:"settings,omitzero"`
	Secrets  string `json:"secrets,omitzero"`
}

// Predates reports whether a cluster, the restore's own or another, was recorded after the restore began.
// One that could not see the note may have a lower generation, but is not among those that the note replaces.
func (n RestoreNote) Predates(recorded Lineage) bool {
	return recorded.Generation >= n.Cluster.Generation ||
		recorded.Generation > 0 && !slices.Contains(n.Cluster.Replaces, recorded.ID)
}
