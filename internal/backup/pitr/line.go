package pitr

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A line is one cluster's history, and then those of the clusters whose place it has taken, the latest first.
// A copy is in no line but its own.
type line []*s3store.History

func (c *Catalog) history(id member.ID) *s3store.History {
	var found *s3store.History
	for _, h := range c.Histories {
		// A cluster that was renamed has two.
		if h.ID == id && (found == nil || h.Ended().After(found.Ended())) {
			found = h
		}
	}
	return found
}

func (c *Catalog) where(test func(*s3store.History) bool) []*s3store.History {
	return slices.DeleteFunc(slices.Clone(c.Histories), func(h *s3store.History) bool { return !test(h) })
}

// lineOf takes what the record says over what release 2 leaves to be inferred.
func (c *Catalog) lineOf(h *s3store.History, record member.Lineage) line {
	replaced := h.Replaced(record)
	earlier := c.where(func(other *s3store.History) bool {
		return other != h && (other.ID == h.ID || slices.Contains(replaced, other.ID) || replaced == nil && h.Claims(other))
	})
	slices.SortStableFunc(earlier, func(a, b *s3store.History) int { return b.Ended().Compare(a.Ended()) })
	return append(line{h}, earlier...)
}

// ownLine is that of the cluster which a choice means.
func (c *Catalog) ownLine(choice Choice) (line, error) {
	if choice.History != 0 {
		if h := c.history(choice.History); h != nil {
			return c.lineOf(h, choice.Record), nil
		}
		return nil, c.lacks("the cluster " + choice.History.String())
	}
	record := choice.Record
	own := c.history(record.ID)
	var candidates []*s3store.History
	switch {
	case record.ID == 0:
		candidates = c.where(func(h *s3store.History) bool { return h.Cluster == c.name })
	case choice.Purpose != ToRewind:
		// The lock file may be from before a restore.
		recorded := own
		if own == nil {
			recorded = &s3store.History{Cluster: c.name, ID: record.ID}
		}
		candidates = c.where(func(h *s3store.History) bool {
			return h.Succeeds(recorded, c.Histories) && !slices.Contains(record.Replaces, h.ID)
		})
	}
	switch {
	case len(candidates) > 0:
	case own != nil:
		return c.lineOf(own, record), nil
	// The backups of a cluster that is gone say nothing of the one that runs now.
	case choice.Purpose != ToVerify || !choice.At.IsZero():
		candidates = c.where(func(h *s3store.History) bool { return slices.Contains(record.Replaces, h.ID) })
	}
	switch candidates = c.latest(candidates); {
	case len(candidates) == 1:
		return c.lineOf(candidates[0], record), nil
	case len(candidates) > 1:
		return nil, c.ambiguous(candidates)
	case record.ID == 0:
		return nil, c.lacks("a cluster named " + c.name)
	}
	return nil, c.lacks("the cluster " + record.ID.String())
}

// latest leaves out the histories whose place another has taken.
func (c *Catalog) latest(histories []*s3store.History) []*s3store.History {
	return slices.DeleteFunc(slices.Clone(histories), func(h *s3store.History) bool {
		return slices.ContainsFunc(histories, func(other *s3store.History) bool {
			return other.Succeeds(h, c.Histories) || other.ID == h.ID && c.history(h.ID) != h
		})
	})
}

// rivals are the namesakes that never ran beside a line's cluster, and that may hold the data
// which is wanted. A record cannot rule them out, since it may have been lost along with the disks.
func (c *Catalog) rivals(l line) []*s3store.History {
	own := l[0]
	return c.latest(c.where(func(h *s3store.History) bool {
		cameLater := !slices.Contains(l, h) && !own.Ended().After(h.Began())
		// A cluster that was founded after a total loss is empty.
		cameBefore := len(own.RestoredFrom) == 0 && !h.Ended().After(own.Began())
		return h.ID != own.ID && h.Cluster == own.Cluster && (cameLater || cameBefore)
	}))
}

// isInferred reports whether h is in the line only if a namesake that release 2 restored is no copy.
// Release 2 did not say which it is, and the snapshots that show a copy running beside its original expire.
func (l line) isInferred(h *s3store.History, record member.Lineage) bool {
	isRecorded := func(id member.ID) bool { return id == record.ID || slices.Contains(record.Replaces, id) }
	return record.ID != 0 && l[0].Replaces == nil && !isRecorded(l[0].ID) && !isRecorded(h.ID)
}

// covering is the history in which to look for a point. For one that none has, it is the one that best explains that.
func (l line) covering(at s3store.At) *s3store.History {
	own := l[0]
	if at.IsZero() {
		return own
	}
	// A restored cluster goes on above all earlier revisions, but one that was founded counts from 1 again.
	if at.Revision != 0 {
		l = slices.DeleteFunc(slices.Clone(l), func(h *s3store.History) bool {
			switch {
			case h.ID == own.ID:
				return false
			case len(own.RestoredFrom) == 0 || own.HasPointBefore(at):
				return true
			}
			return len(h.RestoredFrom) == 0 && !slices.Contains(own.RestoredFrom, h.ID)
		})
	}
	i := slices.IndexFunc(l, func(h *s3store.History) bool { return h.Covers(at) })
	if i < 0 {
		// The error should name the last point before a loss, and not the first after its restore.
		i = slices.IndexFunc(l, func(h *s3store.History) bool { return h.HasPointBefore(at) })
	}
	return l[max(i, 0)]
}

func (c *Catalog) lacks(cluster string) error {
	return problem.New(fmt.Sprintf("%s has no backup of %s", c.URL, cluster),
		"it has "+describeAll(c.Histories)+"; to take one of those, name it with --history ID. "+
			"A restored cluster has backups of its own only after `etcdgen apply`")
}
