package etcdclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// CompareHashes lists the serving voters whose data differs from that of most. If
// no hash has a majority, or most lack revisions that the rest have, it lists them all.
// Learners give no hash.
//
// An error means that nothing is known.
func (o *Observer) CompareHashes(ctx context.Context, report *health.Report) (differing []string, err error) {
	return compareHashes(ctx, report.Serving(), o.catchUp, o.hashes(ctx))
}

// A Comparison is the result of [Observer.AgreeOnHash].
type Comparison struct {
	// Hash is that of all, if none is Differing.
	Hash      member.KeyHash
	Differing []string
	// Behind are those that lack another's revision, if no majority agrees.
	Behind []member.ID
}

// AgreeOnHash is [Observer.CompareHashes] for members of one release. Only those that have the newest revision agree.
func (o *Observer) AgreeOnHash(ctx context.Context, report *health.Report) (Comparison, error) {
	return agreeOnHash(ctx, report.Serving(), o.catchUp, o.hashes(ctx))
}

func agreeOnHash(ctx context.Context, members []health.Member, catchUp catchUpFunc, ask hashFunc) (c Comparison, err error) {
	if len(members) < 2 {
		return c, nil
	}
	s := findSides(ctx, members, catchUp)
	c.Differing, err = s.compare(ctx, members, catchUp, func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
		reply, err := ask(m, revision)
		if err == nil && m.Name == members[0].Name {
			c.Hash = keyHash(m, revision, reply)
		}
		return reply, err
	})
	newest := slices.MaxFunc(members, byRevision).Revision
	for _, m := range s.level {
		if err == nil && m.Revision < newest && !slices.Contains(c.Differing, m.Name) {
			return c, fmt.Errorf("cannot compare the members' hashes: %s has not reached the newest revision", m.Name)
		}
	}
	if len(c.Differing) == len(members) {
		for _, m := range s.behind {
			c.Behind = append(c.Behind, m.ID)
		}
	}
	return c, err
}

// WithoutChanged takes the majority out of an agreement if it no longer gives that hash. After a compaction nobody can tell.
// It takes all out if there is no majority.
func (o *Observer) WithoutChanged(
	ctx context.Context, report *health.Report, last member.Agreement, differing []string,
) (member.Agreement, error) {
	// No majority is to be trusted later either: further writes hide that it was behind, and it then outvotes the rest.
	if len(differing) > 2 && len(differing) == len(report.Serving()) && last.Cluster == report.ClusterID {
		return last.WithoutChanged(last.Voters...), nil
	}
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
