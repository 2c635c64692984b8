package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	// replayPause is how long a revision must stand still for the log to count as replayed.
	// etcd writes its database file ten times as often.
	replayPause  = time.Second
	copyAttempts = 3
)

// A Position is how far a running member's data goes.
type Position struct {
	Member   string
	Cluster  member.ID
	Revision int64

	hash            uint32
	compactRevision int64
}

// AskPosition asks a member over SSH, which works without a quorum. It waits for a
// member without one to replay its log.
func AskPosition(ctx context.Context, m *fleet.Machine) (position Position, running bool) {
	for range 30 {
		reply, answered := m.Session.Hash(ctx, m.State)
		if !answered {
			return Position{}, false
		}
		previous, header := position, reply.Header
		position = Position{m.Name, member.ID(header.ClusterId), header.Revision, reply.Hash, reply.CompactRevision}
		if position == previous {
			break
		}
		time.Sleep(replayPause)
	}
	return position, true
}

// AskPositions is [AskPosition] for each of the machines on which etcd runs.
func AskPositions(ctx context.Context, machines []*fleet.Machine) []Position {
	positions := make([]Position, len(machines))
	var wg sync.WaitGroup
	for i, m := range machines {
		wg.Go(func() { positions[i], _ = AskPosition(ctx, m) })
	}
	wg.Wait()
	return slices.DeleteFunc(positions, func(p Position) bool { return p.Member == "" })
}

// FromDisk saves a member's database file. running says that its etcd is up, and idle.
func (s Saver) FromDisk(ctx context.Context, m *fleet.Machine, running bool) (info etcddb.Info, err error) {
	path, err := m.Session.DatabasePath(ctx)
	if err != nil {
		return etcddb.Info{}, err
	}
	if path == "" {
		return etcddb.Info{}, problem.New("has no database", "`etcdgen status` names the member with the newest data; "+
			"`restore --from` takes a copy of a member/snap/db that was set aside in "+member.StateDir)
	}
	fmt.Fprintf(s.Log, "%s: copying %s over SSH\n", m.Name, path)
	for range copyAttempts {
		info, err = s.save(ctx, 0, func(ctx context.Context, to io.Writer) error {
			return m.Session.CopyDatabase(ctx, path, running, to)
		})
		if !errors.Is(err, remote.ErrDatabaseChanged) {
			break
		}
	}
	return info, err
}

// errNoSurvivor means that SSH leads to no running member that is ahead of those that answer clients.
var errNoSurvivor = errors.New("no survivor was found over SSH")

// fromSurvivor saves the data of the furthest running member of a cluster without a quorum.
func (s Saver) fromSurvivor(ctx context.Context, f *fleet.Fleet) (etcddb.Info, error) {
	report := f.Etcd.Observe(ctx)
	if report.Quorum {
		return etcddb.Info{}, errNoSurvivor
	}
	best, err := furthest(report, AskPositions(ctx, f.Machines.Reached()))
	if err != nil {
		return etcddb.Info{}, err
	}
	m, err := f.Machines.Get(best.Member)
	if err != nil {
		return etcddb.Info{}, err
	}
	info, err := s.FromDisk(ctx, m, true)
	return info, m.Wrap(err)
}

func furthest(report *health.Report, positions []Position) (Position, error) {
	positions = slices.DeleteFunc(positions, func(p Position) bool {
		return report.Recorded.ID != 0 && p.Cluster != report.Recorded.ID || report.HasCorruptAlarm(report.Member(p.Member))
	})
	if len(positions) == 0 {
		return Position{}, errNoSurvivor
	}
	best := slices.MaxFunc(positions, func(a, b Position) int { return cmp.Compare(a.Revision, b.Revision) })
	for _, other := range positions {
		comparable := other.Revision == best.Revision && other.compactRevision == best.compactRevision
		if other.Cluster != best.Cluster || comparable && other.hash != best.hash {
			return Position{}, problem.New(
				fmt.Sprintf("no snapshot was saved: %s and %s have different data", best.Member, other.Member),
				"see `etcdgen status`; `etcdgen restore --from-member` takes the data of the one that you name")
		}
	}
	isAhead := func(m health.Member) bool { return m.Answered && !m.Foreign && m.Revision > best.Revision }
	if len(report.Where(isAhead)) > 0 {
		return Position{}, errNoSurvivor
	}
	return best, nil
}
