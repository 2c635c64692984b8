package s3store

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// The format's version is in the name of the top directory.
const (
	anyFormatDir = "etcdgen-v"
	formatDir    = anyFormatDir + "1/"
	snapshotsDir = "snapshots/"
	changesDir   = "changes/"
	progressDir  = "progress/"
	headName     = "head.json.zst"

	encryptedSuffix = ".age"
	timeLayout      = "20060102T150405Z"
)

// A SeriesID names a [Series].
type SeriesID struct {
	Cluster   string
	ClusterID member.ID
	// Number orders a history's series. Token keeps apart those that have the same.
	Number int
	Token  string
}

// NewSeriesID gives the name for a series that does not exist yet.
func NewSeriesID(cluster string, id member.ID, number int) SeriesID {
	return SeriesID{cluster, id, number, strings.ToLower(rand.Text()[:8])}
}

func (id SeriesID) dir() string {
	return fmt.Sprintf("%s%s/%s/%06d-%s/", formatDir, id.Cluster, id.ClusterID, id.Number, id.Token)
}

// Each parser takes only what it would itself write, so another's object is never taken for ours.

func parseSeriesID(dir string) (id SeriesID, ok bool) {
	fields := strings.ReplaceAll(strings.TrimPrefix(dir, formatDir), "/", " ")
	_, err := fmt.Sscanf(fields, "%s %x %d-%8s", &id.Cluster, (*uint64)(&id.ClusterID), &id.Number, &id.Token)
	return id, err == nil && id.dir() == dir
}

// A Snapshot is an object that restores to Revision, which had been written by Time.
type Snapshot struct {
	Object
	Revision int64
	Time     time.Time
}

func (id SeriesID) snapshotName(revision int64, t time.Time, encrypted bool) string {
	return fmt.Sprintf("%s%s%019d-%s.db.zst%s", id.dir(), snapshotsDir, revision, stamp(t), suffix(encrypted))
}

func (id SeriesID) parseSnapshot(object Object) (Snapshot, bool) {
	s, text := Snapshot{Object: object}, ""
	_, err := fmt.Sscanf(strings.TrimPrefix(object.Name, id.dir()+snapshotsDir), "%d-%16s", &s.Revision, &text)
	if err == nil {
		s.Time, err = time.Parse(timeLayout, text)
	}
	return s, err == nil && id.snapshotName(s.Revision, s.Time, object.isEncrypted()) == object.Name
}

// Changes is an object with the revisions from First to Last, which had been written by Time.
type Changes struct {
	Object
	First, Last int64
	Time        time.Time
}

// changesFrom is how the names of the objects that begin with that revision start.
func (id SeriesID) changesFrom(first int64) string {
	return fmt.Sprintf("%s%s%019d-", id.dir(), changesDir, first)
}

func (id SeriesID) changesName(first, last int64, t time.Time, encrypted bool) string {
	return fmt.Sprintf("%s%019d-%s.bin.zst%s", id.changesFrom(first), last, stamp(t), suffix(encrypted))
}

func (id SeriesID) parseChanges(object Object) (Changes, bool) {
	c, text := Changes{Object: object}, ""
	_, err := fmt.Sscanf(strings.TrimPrefix(object.Name, id.dir()+changesDir), "%d-%d-%16s", &c.First, &c.Last, &text)
	if err == nil {
		c.Time, err = time.Parse(timeLayout, text)
	}
	return c, err == nil && id.changesName(c.First, c.Last, c.Time, object.isEncrypted()) == object.Name
}

func (id SeriesID) progressName(sequence int64) string {
	return fmt.Sprintf("%s%s%019d.json.zst", id.dir(), progressDir, sequence)
}

func (id SeriesID) parseProgress(object Object) (sequence int64, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(object.Name, id.dir()+progressDir), "%d", &sequence)
	return sequence, err == nil && id.progressName(sequence) == object.Name
}

// stamp rounds up, so that what was written by t was also written by the time in the name.
func stamp(t time.Time) string { return roundUp(t).Format(timeLayout) }

func roundUp(t time.Time) time.Time { return t.UTC().Add(time.Second - 1).Truncate(time.Second) }

func suffix(encrypted bool) string {
	if encrypted {
		return encryptedSuffix
	}
	return ""
}

func (o Object) isEncrypted() bool { return strings.HasSuffix(o.Name, encryptedSuffix) }
