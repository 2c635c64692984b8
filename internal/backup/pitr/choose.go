package pitr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Purpose is what a point is chosen for.
type Purpose int

const (
	// ToRestore asks where the data may be another history's, since a mistake replaces everything.
	ToRestore Purpose = iota
	// ToVerify wants the newest point to be of the cluster that runs now.
	ToVerify
	// ToRewind has the record of the running cluster, which is never out of date.
	ToRewind
)

// A Choice says which point is meant.
type Choice struct {
	At s3store.At
	// History is a cluster ID, or 0 for the cluster's own line.
	History member.ID
	// Record says which cluster that is. If it is zero, the cluster file's name does.
	Record  member.Lineage
	Purpose Purpose
}

// An AmbiguousError lists the histories that a choice could mean.
type AmbiguousError struct {
	problem.Problem
	Candidates []*s3store.History
}

func (e AmbiguousError) Unwrap() error { return e.Problem }

func (c *Catalog) ambiguous(candidates []*s3store.History) error {
	candidates = c.where(func(h *s3store.History) bool { return slices.Contains(candidates, h) })
	return AmbiguousError{problem.Problem{
		Msg:  fmt.Sprintf("%s has the backups of several clusters: %s", c.URL, describeAll(candidates)),
		Hint: "choose one with --history ID; one that was not restored may be an empty cluster, founded after a total loss",
	}, candidates}
}

// Choose finds the point, and reads at most the objects around a time.
func (c *Catalog) Choose(ctx context.Context, choice Choice) (s3store.Point, error) {
	if len(c.Histories) == 0 {
		return s3store.Point{}, problem.New("there is no backup in "+string(c.URL),
			"check the bucket and the prefix; `etcdgen status` says whether the agents upload any")
	}
	own, err := c.ownLine(choice)
	if err != nil {
		return s3store.Point{}, err
	}
	at := choice.At
	has := func(h *s3store.History) bool { return at.IsZero() || h.Covers(at) }
	meant := own.covering(at)
	if choice.Purpose == ToRestore && choice.History == 0 && has(meant) {
		rivals := slices.DeleteFunc(c.rivals(own), func(h *s3store.History) bool { return h == meant || !has(h) })
		if own.isInferred(meant, choice.Record) {
			rivals = append(rivals, c.where(func(h *s3store.History) bool { return h.ID != meant.ID && slices.Contains(own, h) })...)
		}
		if len(rivals) > 0 {
			return s3store.Point{}, c.ambiguous(append(rivals, meant))
		}
	}
	point, err := c.reader.Find(ctx, meant, at)
	if refusal, ok := errors.AsType[problem.Problem](err); ok && !has(meant) {
		if others := c.where(has); len(others) > 0 {
			refusal.Hint += ". Other clusters cover it, which --history ID takes: " + describeAll(others)
			return point, refusal
		}
	}
	if err == nil && at.Revision != 0 && choice.History == 0 && point.IsRolledBack() {
		return point, problem.New(
			fmt.Sprintf("%s has revision %d only from before the cluster's data was rolled back, and the cluster may have "+
				"used that number again", c.URL, at.Revision),
			fmt.Sprintf("give a time, or add --history %s if the revision is from before the rollback", meant.ID))
	}
	return point, err
}

// Replaced lists the clusters whose place a restore takes, going by the store. Some may be later than
// the record. It is empty without a record, since a name alone does not tell a cluster from its copy.
func (c *Catalog) Replaced(record member.Lineage, source *s3store.History) (ids []member.ID) {
	if record.ID == 0 {
		return nil
	}
	own, _ := c.ownLine(Choice{Record: record}) // the store then knows of none
	for _, h := range own {
		// What may be a copy joins the line only if the restore goes on from it.
		if !own.isInferred(h, record) || h.ID == source.ID || source.Claims(h) {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

// Witness is as in [s3store.Reader.Witness].
func (c *Catalog) Witness(ctx context.Context, point s3store.Point) (s3store.Witness, error) {
	return c.reader.Witness(ctx, point)
}

func describeAll(histories []*s3store.History) string {
	var parts []string
	for _, h := range histories {
		parts = append(parts, Summarize(h).String())
	}
	return strings.Join(parts, "; ")
}
