package day2

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// An operation is one client's read or write of one key. Times count from the
// start of the history.
type operation struct {
	write bool
	key   string
	// value is empty for a key that does not exist. No two writes have the same.
	value         string
	called, ended time.Duration
	member        string
	// cluster and revision are from the reply. A write without one may still take effect, at any later time.
	cluster  uint64
	revision int64
}

func (o operation) answered() bool { return o.cluster != 0 }

func (o operation) String() string {
	verb := "read"
	if o.write {
		verb = "write"
	}
	text := fmt.Sprintf("%.3fs to %.3fs: %s %s=%q on %s", o.called.Seconds(), o.ended.Seconds(), verb, o.key,
		o.value, o.member)
	if !o.answered() {
		return text + ", with no answer"
	}
	return fmt.Sprintf("%s, cluster %x, revision %d", text, o.cluster, o.revision)
}

// An announcement is a restore's statement that it keeps nothing after a revision.
type announcement struct {
	began    time.Duration
	revision int64
	// orLater is true if it also said that it may find later writes.
	orLater bool
}

// A timeline is what one cluster answered, and what it has to remember.
type timeline struct {
	cluster uint64
	// own is in the order of the replies.
	own []operation
	// inherited is what a restore promised to bring over from earlier clusters.
	inherited []operation
}

// checkLinearizable checks each cluster's operations together with those that
// it inherited. Every cluster but the first needs a restore of its own, and the
// newest has to be the one that is left. So a write may be missing only if a
// restore said so; that includes what an abandoned cluster accepts afterwards.
func checkLinearizable(operations []operation, restores []announcement, survivor uint64) error {
	timelines, unanswered := splitByCluster(operations)
	if len(timelines) == 0 {
		return fmt.Errorf("no client got an answer")
	}
	if err := timelines[0].check(unanswered); err != nil {
		return err
	}
	if err := inherit(timelines, 1, restores, unanswered); err != nil {
		return err
	}
	if newest := timelines[len(timelines)-1].cluster; newest != survivor {
		return fmt.Errorf("the cluster %x is left, and what the newer cluster %x acknowledged is gone", survivor, newest)
	}
	return nil
}

// splitByCluster orders the clusters by their first answer. It drops unanswered
// writes that nobody read: they may never have happened, and each one doubles the search.
func splitByCluster(operations []operation) (timelines []*timeline, unanswered []operation) {
	operations = slices.SortedFunc(slices.Values(operations),
		func(a, b operation) int { return cmp.Compare(a.ended, b.ended) })
	read := map[string]bool{}
	for _, o := range operations {
		read[o.value] = read[o.value] || !o.write
	}
	for _, o := range operations {
		i := slices.IndexFunc(timelines, func(t *timeline) bool { return t.cluster == o.cluster })
		switch {
		case i >= 0:
			timelines[i].own = append(timelines[i].own, o)
		case o.answered():
			timelines = append(timelines, &timeline{cluster: o.cluster, own: []operation{o}})
		case read[o.value]:
			unanswered = append(unanswered, o)
		}
	}
	return timelines, unanswered
}

// inherit finds the restores that made the clusters from next on. Since a restore can fail or be cancelled,
// that is any which began before the cluster's first answer, and explains its answers and those of the later ones.
func inherit(timelines []*timeline, next int, restores []announcement, unanswered []operation) error {
	if next == len(timelines) {
		return nil
	}
	t, earlier := timelines[next], timelines[:next]
	born := t.own[0].ended
	err := fmt.Errorf("the cluster %x answered at %.3fs, and no restore had announced it", t.cluster, born.Seconds())
	for i, restore := range restores {
		if restore.began > born {
			break
		}
		// A restore raises the revision by a billion, so a revision tells its cluster.
		source := slices.MinFunc(earlier, func(a, b *timeline) int {
			return cmp.Compare(a.distance(restore.revision), b.distance(restore.revision))
		})
		for _, revision := range source.cuts(restore) {
			t.inherited = slices.DeleteFunc(slices.Concat(source.inherited, source.own), func(o operation) bool {
				return o.revision > revision || !o.write && o.ended > restore.began
			})
			if err = t.check(unanswered); err != nil {
				continue
			}
			if err = inherit(timelines, next+1, restores[i+1:], unanswered); err == nil {
				return nil
			}
		}
		err = fmt.Errorf("after the restore that promised revision %d: %w", restore.revision, err)
	}
	return err
}

// cuts lists the revisions up to which a restore may have kept this cluster's writes.
func (t *timeline) cuts(restore announcement) []int64 {
	revisions := []int64{restore.revision}
	for _, o := range t.own {
		if restore.orLater && o.write && o.revision > restore.revision {
			revisions = append(revisions, o.revision)
		}
	}
	return revisions
}

func (t *timeline) distance(revision int64) int64 {
	nearest := int64(math.MaxInt64)
	for _, o := range t.own {
		nearest = min(nearest, max(o.revision-revision, revision-o.revision))
	}
	return nearest
}

// register models one key.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		o := input.(operation)
		return o.write || o.value == state, o.value
	},
}

func (t *timeline) check(unanswered []operation) error {
	byKey := map[string][]porcupine.Operation{}
	for _, o := range slices.Concat(t.inherited, t.own, unanswered) {
		checked := porcupine.Operation{Input: o, Call: int64(o.called), Return: int64(o.ended)}
		if !o.answered() {
			checked.Return = math.MaxInt64
		}
		byKey[o.key] = append(byKey[o.key], checked)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if porcupine.CheckOperations(register, byKey[key]) {
			continue
		}
		var lines strings.Builder
		for _, checked := range byKey[key] {
			fmt.Fprintf(&lines, "\n  %s", checked.Input)
		}
		return fmt.Errorf("no order explains what the cluster %x answered for %s:%s", t.cluster, key, &lines)
	}
	return nil
}
