package apply

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
)

// readRights gives nil if the file has no limits and the cluster cannot be asked.
// With limits it then assumes a cluster with no users, such as the run may found.
func readRights(ctx context.Context, f *fleet.Fleet, report *health.Report) (*planner.Rights, error) {
	r := &planner.Rights{Users: rbac.Users(f.Cluster, f.Secrets)}
	if !report.Quorum || report.Split {
		if !f.Cluster.HasLimits() {
			return nil, nil
		}
		return r, nil
	}
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() (err error) {
		if r.Have, err = f.Etcd.ReadRights(ctx, report); isRefusal(err) {
			return fleet.Permanent(err)
		}
		return err
	})
	// Under a CORRUPT alarm, for one, etcd does not tell. The end of the run asks again.
	if err != nil && !isRefusal(err) && !f.Cluster.HasLimits() {
		return nil, nil
	}
	return r, err
}

func isRefusal(err error) bool { return new(problem.List).Absorb(err) }

// planRights goes by what etcd has now.
func (l *live) planRights(ctx context.Context, report *health.Report, step planner.Step) (*rbac.Plan, error) {
	f := l.fleet
	have, err := f.Etcd.ReadRights(ctx, report)
	if err != nil {
		return nil, err
	}
	rights := planner.Rights{Have: have, Users: rbac.Users(f.Cluster, f.Secrets)}
	if step.Kind == planner.DisableAuth {
		return rbac.NewPlan(f.Cluster, rights.Users, have)
	}
	return rights.Plan(f.Cluster, step.Withheld)
}

func (l *live) setRights(ctx context.Context, report *health.Report, step planner.Step) error {
	plan, err := l.planRights(ctx, report, step)
	if err != nil {
		return err
	}
	return l.fleet.Etcd.SendTo(ctx, report.Serving()[0], l.fleet.Progress.Timeout,
		func(ctx context.Context, client *clientv3.Client) error {
			return etcdclient.ExecuteRBAC(ctx, client, plan)
		})
}

// checkRightsHold is for a cluster that could not be asked when the plan was made.
func (l *live) checkRightsHold(ctx context.Context) error {
	// Only etcdgen's own roles count here, and they cannot be changed while etcd does not tell of them.
	if report := l.Observe(ctx); report.Quorum {
		if plan, err := l.planRights(ctx, report, planner.Step{Kind: planner.DisableAuth}); err == nil && !plan.IsEmpty() {
			return problem.New("etcd has users or roles from etcdgen that the file does not ask for",
				"run `etcdgen apply` again, now that the cluster can be asked")
		}
	}
	return nil
}
