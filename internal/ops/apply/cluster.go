package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/executor"
	"github.com/etcdgen/etcdgen/internal/gitignore"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// live is the [executor.Cluster] of an open fleet.
type live struct {
	fleet   *fleet.Fleet
	records *Records
	nodes   planner.Nodes
	agents  map[string]*agentUpload
	// logins outlast a failure to log in again, after which their requests fail.
	logins []*fleet.Machine
}

func (l *live) Machine(n *planner.Node) executor.Machine { return l.machine(n.Name) }

func (l *live) machine(name string) machine {
	i := slices.IndexFunc(l.logins, func(m *fleet.Machine) bool { return m.Name == name })
	return machine{l.fleet, l.logins[i], l.nodes.Named(name)}
}

func (l *live) Observe(ctx context.Context) *health.Report { return l.fleet.Etcd.Observe(ctx) }

func (l *live) AwaitLock(ctx context.Context, name string) error {
	return l.fleet.Etcd.AwaitLock(ctx, name)
}

func (l *live) TransferLeadership(ctx context.Context, report *health.Report, name string) error {
	return l.fleet.Etcd.TransferLeadership(ctx, report, name)
}

func (l *live) SetPeerURL(ctx context.Context, report *health.Report, name, url string) error {
	return l.fleet.Etcd.Send(ctx, report, name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberUpdate(ctx, uint64(report.Member(name).ID), []string{url})
		return err
	})
}

func (l *live) Record(ctx context.Context, lineage member.Lineage) {
	if lineage.ID == 0 {
		return
	}
	if err := l.fleet.RecordCluster(ctx, lineage); err != nil {
		l.fleet.Progress.Logf("warning: cannot record which cluster is current: %s", problem.OneLine(err))
	}
}

func (l *live) Do(ctx context.Context, step planner.Step, report *health.Report) error {
	f := l.fleet
	switch step.Kind {
	case planner.Revoke, planner.RevokeMembers:
		return l.revoke(ctx, step)
	case planner.PullImage:
		return l.onEach(step, "has the image", func(m *fleet.Machine) error {
			ctx, cancel := context.WithTimeout(ctx, f.Progress.Timeout)
			defer cancel()
			return m.Session.FetchImage(ctx, l.nodes.Named(m.Name).Cluster)
		})
	case planner.SaveSnapshot:
		return l.saveSnapshot(ctx, report)
	case planner.StartDowngrade:
		return l.startDowngrade(ctx)
	case planner.CancelDowngrade, planner.EndDowngrade:
		return l.endDowngrade(ctx, step.Kind == planner.EndDowngrade)
	case planner.AwaitUpload:
		return l.awaitUpload(ctx)
	case planner.ReplaceMember:
		return l.evict(ctx, l.nodes.Named(step.Members[0]), report)
	case planner.RemoveMember:
		return membership.Remove(ctx, f, report.Member(step.Members[0]))
	case planner.SetRights, planner.GrantRights, planner.DisableAuth:
		return l.setRights(ctx, report, step)
	case planner.EndWatches:
		return f.Etcd.Send(ctx, report, step.Members[0], func(ctx context.Context, client *clientv3.Client) error {
			return etcdclient.MarkWatchesEnded(ctx, client, step.Members[0])
		})
	case planner.InstallAgent:
		return l.machine(step.Members[0]).installAgent(ctx, l.agents[step.Members[0]])
	case planner.RemoveAgent:
		return l.onEach(step, "its agent is removed", func(m *fleet.Machine) error { return m.Session.RemoveAgent(ctx) })
	}
	return fmt.Errorf("the step %s is the executor's own", step.Kind)
}

func (l *live) onEach(step planner.Step, outcome string, do func(*fleet.Machine) error) error {
	machines := slices.DeleteFunc(slices.Clone(l.logins), func(m *fleet.Machine) bool { return !slices.Contains(step.Members, m.Name) })
	if err := fleet.Each(machines, do); err != nil {
		return err
	}
	for _, m := range machines {
		l.fleet.Progress.Logf("%s: %s", m.Name, outcome)
	}
	return nil
}

func (l *live) revoke(ctx context.Context, step planner.Step) error {
	machines := slices.DeleteFunc(l.fleet.Machines.WithUnlisted(), func(m *fleet.Machine) bool {
		return l.nodes.Named(m.Name) == nil && step.Kind == planner.RevokeMembers && !slices.Contains(step.Members, m.Name)
	})
	unrecorded, err := l.records.revoke(ctx, l.fleet, step.Revokes, machines)
	for _, m := range machines {
		if n := l.nodes.Named(m.Name); n != nil {
			n.State.Revocations = m.State.Revocations
		}
		switch list := m.State.Revocations; {
		case !slices.Contains(step.Members, m.Name), !list.Listed.HasAll(l.records.Access.Refused):
		case list.Checked && m.State.HasData:
			l.fleet.Progress.Logf("%s: refuses new connections with the revoked certificates", m.Name)
		default:
			l.fleet.Progress.Logf("%s: has the revocation list, and checks it from its next start", m.Name)
		}
	}
	return errors.Join(unrecorded, err)
}

func (l *live) saveSnapshot(ctx context.Context, report *health.Report) error {
	f := l.fleet
	dir := f.Cluster.Path(planner.SnapshotDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	const rules = "# etcdgen: a snapshot holds every secret that the cluster does.\n*.db\n.*.part\n.gitignore\n"
	if err := gitignore.Ensure(dir, rules); err != nil {
		return err
	}
	path := filepath.Join(dir, snapshot.Name(f.Cluster.Name, time.Now()))
	info, err := snapshot.Saver{Path: path, Timeout: f.Progress.Timeout, Log: io.Discard}.FromCluster(ctx, f.Etcd, report)
	if err == nil {
		f.Progress.Logf("saved %s: %s", info.Path, info)
	}
	return err
}

// evict removes the entry of a member's earlier machine.
func (l *live) evict(ctx context.Context, n *planner.Node, report *health.Report) error {
	f := l.fleet
	if err := f.Etcd.AwaitLockToEvict(ctx, n.Name); err != nil {
		return err
	}
	leaving := report.Member(n.Name)
	if !n.Predecessor.Runs && f.Etcd.AskAt(ctx, n.Name, n.Predecessor.Address).MemberID() ==
		leaving.ID {
		return problem.New(fmt.Sprintf("the run stopped, because %s has come back at %s", n.Name, n.Predecessor.Address),
			"run `etcdgen apply` again, and review the new plan")
	}
	if err := membership.RemoveEntry(ctx, f, leaving); err != nil {
		return err
	}
	f.Progress.Logf("%s: its machine at %s is out of the cluster", n.Name, n.Predecessor.Address)
	return nil
}
