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
	"github.com/etcdgen/etcdgen/internal/member"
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

// CompareHashes lists the serving voters whose data differs from that of most. If
// no hash has a majority, it lists them all. Learners give no hash.
//
// An error means that nothing is known.
func (o *Observer) CompareHashes(ctx context.Context, report *health.Report) (differing []string, err error) {
	return compareHashes(ctx, report.Serving(), o.catchUp, o.hashes(ctx))
}

// AgreeOnHash is [Observer.CompareHashes] for members of one release. If none differs, it gives their hash.
func (o *Observer) AgreeOnHash(ctx context.Context, report *health.Report) (hash member.KeyHash, differing []string, err error) {
	members := report.Serving()
	differing, err = compareHashes(ctx, members, o.catchUp, func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
		reply, err := o.hashes(ctx)(m, revision)
		if err == nil && m.Name == members[0].Name {
			hash = keyHash(m, revision, reply)
		}
		return reply, err
	})
	return hash, differing, err
}

// WithoutChanged takes the majority out of an agreement if it no longer gives that hash. After a compaction nobody can tell.
func (o *Observer) WithoutChanged(
	ctx context.Context, report *health.Report, last member.Agreement, differing []string,
) (member.Agreement, error) {
	one, all := report.Witnesses(last, differing)
	if len(all) == 0 {
		return last, nil
	}
	changed, err := o.hasChanged(ctx, one, last.Hash)
	if changed {
		last = last.WithoutChanged(all...)
	}
	return last, err
}

// hasChanged reports whether a member now gives another hash for the same revisions. It is false if that cannot be told.
func (o *Observer) hasChanged(ctx context.Context, m health.Member, earlier member.KeyHash) (bool, error) {
	if earlier.Version != m.Version {
		return false, nil
	}
	revision := unlessNewest(earlier.Revision, m)
	reply, err := o.hashes(ctx)(m, revision)
	if err == nil && keyHash(m, revision, reply).Revision != earlier.Revision {
		revision = earlier.Revision
		reply, err = o.hashes(ctx)(m, revision)
	}
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		return false, nil
	case errors.Is(err, rpctypes.ErrFutureRev):
		return true, nil // it once had that revision
	case err != nil:
		return false, fmt.Errorf("cannot get the hash of %s: %w", m.Name, err)
	}
	now := keyHash(m, revision, reply)
	return now.Compacted == earlier.Compacted && now.Value != earlier.Value, nil
}

func keyHash(m health.Member, revision int64, reply *pb.HashKVResponse) member.KeyHash {
	return member.KeyHash{
		Version: m.Version, Revision: cmp.Or(revision, reply.Header.Revision), Compacted: reply.CompactRevision, Value: reply.Hash,
	}
}

// unlessNewest is 0 for a revision that no member has passed. Asked for the revision
// of a compaction by its number, etcd gives the hash that it had then, and reads nothing.
func unlessNewest(revision int64, members ...health.Member) int64 {
	if slices.ContainsFunc(members, func(m health.Member) bool { return m.Revision != revision }) {
		return revision
	}
	return 0
}

func (o *Observer) hashes(ctx context.Context) hashFunc {
	return func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
		client, err := o.Client(m.Target)
		if err != nil {
			return nil, err
		}
		reply, err := pb.NewMaintenanceClient(client.ActiveConnection()).HashKV(ctx, &pb.HashKVRequest{Revision: revision})
		return reply, rpctypes.Error(err)
	}
}

// A hashFunc asks a member for its hash up to a revision, or up to its newest if that is 0.
type hashFunc func(m health.Member, revision int64) (*pb.HashKVResponse, error)

// catchUp is a [catchUpFunc]. Its read is that of [Observer.ask], which works under an alarm.
func (o *Observer) catchUp(ctx context.Context, m health.Member) (int64, error) {
	client, err := o.Client(m.Target)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	conn := client.ActiveConnection()
	if _, err := pb.NewClusterClient(conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: true}); err != nil {
		return 0, err
	}
	reply, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	return reply.GetHeader().GetRevision(), err
}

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

// level lets the members reach the highest revision that one of them has shown. A sound one that has caught
// up has it, so those that stay behind have lost a write. If one cannot catch up in time, none counts as behind.
func level(ctx context.Context, members []health.Member, catchUp catchUpFunc) (levelled, behind []health.Member, err error) {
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
	if err := group.Wait(); err != nil {
		return levelled, nil, err
	}
	for _, m := range levelled {
		if m.Revision < newest {
			behind = append(behind, m)
		}
	}
	return slices.DeleteFunc(levelled, func(m health.Member) bool { return m.Revision < newest }), behind, nil
}

func compareHashes(ctx context.Context, members []health.Member, catchUp catchUpFunc, ask hashFunc) ([]string, error) {
	if len(members) < 2 {
		return nil, nil
	}
	others, behind, _ := level(ctx, members, catchUp) // one that fails is only slow
	// Even the slowest of them has applied this revision.
	revision := unlessNewest(slices.MinFunc(others, byRevision).Revision, others...)
	var suspected []string
	// ahead has the hashes of a few with revisions that most lack.
	var ahead []memberHash
	isSplit := false
	for range hashAttempts {
		hashes, err := askHashes(others, revision, ask)
		// Those behind give their newest, since the writes that follow a lost one may all depend on it.
		apart, apartErr := askHashes(behind, 0, ask.after(ctx, catchUp))
		switch err = cmp.Or(err, apartErr); {
		case err != nil || isSplit:
		case areAllBefore(apart, hashes) && len(behind) > len(others):
			// The larger side is compared anew. Those that have lost different writes agree up to the first of them.
			for i := range behind {
				behind[i].Revision = apart[i].revision
			}
			if others, behind, err = level(ctx, behind, catchUp); err == nil {
				ahead, revision = append(ahead, hashes...), 0
				continue
			}
		case areAllBefore(apart, hashes):
			// The two sides stay apart: one refuses the other's compactions, and may have no revision in common with it.
			isSplit = true
		case !slices.EqualFunc(apart, behind, isAtRest):
			// Once they take writes too, a lost one shows at any later revision.
			hashes, others, apart, behind = append(hashes, apart...), append(others, behind...), nil, nil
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
			differing := inOrderOf(members, outsideMajority(slices.Concat(ahead, hashes, apart)))
			if len(differing) == 0 || slices.Equal(differing, suspected) {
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

func inOrderOf(members []health.Member, names []string) (ordered []string) {
	for _, m := range members {
		if slices.Contains(names, m.Name) {
			ordered = append(ordered, m.Name)
		}
	}
	return ordered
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
