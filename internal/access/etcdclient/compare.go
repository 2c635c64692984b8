package etcdclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/internal/health"
)

const (
	hashAttempts = 8
	hashPause    = 200 * time.Millisecond
)

// A memberHash is one member's hash of its keys and their history.
type memberHash struct {
	name, version string
	hash          uint32
	// The hash covers the revisions after compacted, up to revision.
	compacted, revision int64
}

// A hashFunc asks a member for its hash up to a revision, or up to its newest if that is 0.
type hashFunc func(m health.Member, revision int64) (*pb.HashKVResponse, error)

// A catchUpFunc gives a member's revision once it has applied all that was committed before the call.
type catchUpFunc func(ctx context.Context, m health.Member) (revision int64, err error)

// after has a member catch up before each answer. Otherwise a slow one would seem to take no writes.
func (ask hashFunc) after(ctx context.Context, catchUp catchUpFunc) hashFunc {
	return func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
		if _, err := catchUp(ctx, m); err != nil {
			return nil, err
		}
		return ask(m, revision)
	}
}

func byRevision(a, b health.Member) int { return cmp.Compare(a.Revision, b.Revision) }

// findSides lets the members reach the highest revision that one of them has shown. A sound one that has caught
// up has it, so those that stay behind have lost a write. If one cannot catch up in time, none counts as behind.
func findSides(ctx context.Context, members []health.Member, catchUp catchUpFunc) (s sides) {
	levelled, newest := slices.Clone(members), slices.MaxFunc(members, byRevision).Revision
	var group errgroup.Group
	for i, m := range members {
		if m.Revision < newest {
			group.Go(func() error {
				revision, err := catchUp(ctx, m)
				if err == nil {
					levelled[i].Revision = revision
				}
				return err
			})
		}
	}
	if group.Wait() != nil {
		return sides{level: levelled}
	}
	for _, m := range levelled {
		if m.Revision < newest {
			s.behind = append(s.behind, m)
		} else {
			s.level = append(s.level, m)
		}
	}
	return s
}

// sides are the members that have the newest revision, and those that have lost a write.
type sides struct {
	level, behind []health.Member
	// isSplit is true once they stay apart: one refuses the other's compactions, and may have no revision in common with it.
	isSplit bool
}

// regroup joins the sides if those behind have caught up through later writes. A lost one then shows at any revision.
func (s *sides) regroup(hashes, apart []memberHash) (_, _ []memberHash) {
	if s.isSplit = s.isSplit || areAllBefore(apart, hashes); s.isSplit || slices.EqualFunc(apart, s.behind, isAtRest) {
		return hashes, apart
	}
	s.level, s.behind = append(s.level, s.behind...), nil
	return append(hashes, apart...), nil
}

func compareHashes(ctx context.Context, members []health.Member, catchUp catchUpFunc, ask hashFunc) ([]string, error) {
	if len(members) < 2 {
		return nil, nil
	}
	return findSides(ctx, members, catchUp).compare(ctx, members, catchUp, ask)
}

func (s sides) compare(ctx context.Context, members []health.Member, catchUp catchUpFunc, ask hashFunc) ([]string, error) {
	// They may have lost an acknowledged write that only the few still have, so they outvote nobody.
	if len(s.behind) > len(s.level) {
		return namesOf(members), nil
	}
	// Even the slowest of them has applied this revision.
	revision := unlessNewest(slices.MinFunc(s.level, byRevision).Revision, s.level...)
	var suspected []string
	for range hashAttempts {
		hashes, err := askHashes(s.level, revision, ask)
		// Those behind give their newest, since the writes that follow a lost one may all depend on it.
		apart, apartErr := askHashes(s.behind, 0, ask.after(ctx, catchUp))
		if err = cmp.Or(err, apartErr); err == nil {
			hashes, apart = s.regroup(hashes, apart)
		}
		switch {
		case errors.Is(err, rpctypes.ErrCompacted):
			revision = 0
		case err != nil:
			return nil, fmt.Errorf("cannot compare the members' hashes: %w", err)
		case slices.ContainsFunc(hashes, func(h memberHash) bool { return h.revision != hashes[0].revision }):
			revision = slices.MinFunc(hashes, byHashedRevision).revision
			continue
		case slices.ContainsFunc(hashes, func(h memberHash) bool { return h.compacted != hashes[0].compacted }):
			// A compaction has reached only some of them.
		default:
			// A difference counts once it has been seen twice.
			outvoted := outsideMajority(slices.Concat(hashes, apart))
			differing := slices.DeleteFunc(namesOf(members), func(name string) bool { return !slices.Contains(outvoted, name) })
			if len(differing) == 0 {
				return nil, nil
			} else if slices.Equal(differing, suspected) {
				return differing, nil
			}
			suspected = differing
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("cannot compare the members' hashes: %w", ctx.Err())
		case <-time.After(hashPause):
		}
	}
	return nil, errors.New("cannot compare the members' hashes: they have not compacted to the same revision")
}

func namesOf(members []health.Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func byHashedRevision(a, b memberHash) int { return cmp.Compare(a.revision, b.revision) }

// areAllBefore reports whether some members, which have caught up since the others answered, still lack a revision of each.
func areAllBefore(some, others []memberHash) bool {
	return len(some) > 0 && slices.MaxFunc(some, byHashedRevision).revision < slices.MinFunc(others, byHashedRevision).revision
}

func isAtRest(h memberHash, m health.Member) bool { return h.revision == m.Revision }

func askHashes(members []health.Member, revision int64, ask hashFunc) ([]memberHash, error) {
	hashes := make([]memberHash, len(members))
	var group errgroup.Group
	for i, m := range members {
		group.Go(func() error {
			reply, err := ask(m, revision)
			if err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			hashes[i] = memberHash{m.Name, m.Version, reply.Hash, reply.CompactRevision, cmp.Or(revision, reply.Header.Revision)}
			return nil
		})
	}
	return hashes, group.Wait()
}

func outsideMajority(hashes []memberHash) (differing []string) {
	votes, bySeries, conflict := map[uint32]int{}, map[string]uint32{}, false
	for _, h := range hashes {
		votes[h.hash]++
		series := h.version[:max(strings.LastIndex(h.version, "."), 0)]
		if other, seen := bySeries[series]; seen && other != h.hash {
			conflict = true
		}
		bySeries[series] = h.hash
	}
	// etcd does not promise that two series hash the same data alike.
	if !conflict {
		return nil
	}
	for _, h := range hashes {
		if votes[h.hash] < health.Majority(len(hashes)) {
			differing = append(differing, h.name)
		}
	}
	return differing
}
