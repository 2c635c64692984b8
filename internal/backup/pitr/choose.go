package pitr

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Choice says which point is meant.
type Choice struct {
	At s3store.At
	// History is a cluster ID, or 0 to leave it to the catalog.
	History member.ID
}

// An AmbiguousError lists the histories that a choice could mean.
type AmbiguousError struct {
	problem.Problem
	Candidates []*s3store.History
}

func (e AmbiguousError) Unwrap() error { return e.Problem }

func (c *Catalog) history(id member.ID) *s3store.History {
	var found *s3store.History
	for _, h := range c.Histories {
		// A cluster that was renamed has two.
		if h.ID == id && (found == nil || h.Newest().Head.Time.After(found.Newest().Head.Time)) {
			found = h
		}
	}
	return found
}

// Current lists the histories that no other was restored from. The newest is never
// preferred: it may be an empty cluster that was founded after the real one was lost.
func (c *Catalog) Current() []*s3store.History {
	return slices.DeleteFunc(slices.Clone(c.Histories), func(h *s3store.History) bool {
		return slices.ContainsFunc(c.Histories, func(other *s3store.History) bool {
			return slices.Contains(other.RestoredFrom, h.ID)
		})
	})
}

// Successor is the one current history that is this cluster's or was restored from it. Otherwise it is id.
func (c *Catalog) Successor(id member.ID) member.ID {
	successors := slices.DeleteFunc(c.Current(), func(h *s3store.History) bool {
		return !slices.Contains(h.RestoredFrom, id)
	})
	if len(successors) == 1 {
		return successors[0].ID
	}
	return id
}

// covering goes back through the clusters that h was restored from, for a point before that restore.
func (c *Catalog) covering(h *s3store.History, at s3store.At) *s3store.History {
	if at.IsZero() {
		return h
	}
	line := []*s3store.History{h}
	for _, id := range slices.Backward(h.RestoredFrom) {
		if earlier := c.history(id); earlier != nil {
			line = append(line, earlier)
		}
	}
	i := slices.IndexFunc(line, func(h *s3store.History) bool { return h.Covers(at) })
	if i < 0 {
		// The error should name the last point before a loss, and not the first after its restore.
		i = slices.IndexFunc(line, func(h *s3store.History) bool { return h.HasPointBefore(at) })
	}
	return line[max(i, 0)]
}

// Choose finds the point, and reads at most the objects around a time.
func (c *Catalog) Choose(ctx context.Context, choice Choice) (s3store.Point, error) {
	if len(c.Histories) == 0 {
		return s3store.Point{}, problem.New("there is no backup in "+string(c.URL),
			"check the bucket and the prefix; `etcdgen status` says whether the agents upload any")
	}
	candidates := c.Current()
	if choice.History != 0 {
		if candidates = []*s3store.History{c.history(choice.History)}; candidates[0] == nil {
			return s3store.Point{}, problem.New(fmt.Sprintf("%s has no backup of the cluster %s", c.URL, choice.History),
				"it has "+describeAll(c.Histories)+"; choose one with --history ID. "+
					"A restored cluster has backups of its own only after `etcdgen apply`")
		}
	}
	var meant []*s3store.History
	for _, h := range candidates {
		if h = c.covering(h, choice.At); !slices.Contains(meant, h) {
			meant = append(meant, h)
		}
	}
	if len(meant) != 1 {
		return s3store.Point{}, AmbiguousError{problem.Problem{
			Msg:  fmt.Sprintf("%s has the backups of several clusters: %s", c.URL, describeAll(candidates)),
			Hint: "choose one with --history ID; one that was not restored may be an empty cluster, founded after a total loss",
		}, candidates}
	}
	return c.reader.Find(ctx, meant[0], choice.At)
}

func describeAll(histories []*s3store.History) string {
	var parts []string
	for _, h := range histories {
		parts = append(parts, Summarize(h).String())
	}
	return strings.Join(parts, "; ")
}
