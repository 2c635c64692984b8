package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func checkHold(m *machine, status *health.Report) Check {
	if m.State.Hold != "" {
		return fail(m.State.Hold.String(), "run "+status.Hint("status")+" for the command that frees it")
	}
	return pass("none")
}

// addEtcd adds what status finds, which for a member that is down is the cause in its journal.
func (r *Report) addEtcd(status *health.Report, all machines) {
	hasData := func(m *machine) bool { return m.State.HasData || m.State.HasDatabase }
	// Members that wait to found a cluster are not at fault.
	notFounded := status.ClusterID == 0 && len(all) > 0 && !slices.ContainsFunc(all, hasData)
	for _, fault := range status.Faults {
		if notFounded {
			r.add("etcd", fault.Member, warn("there is no cluster yet: "+fault.Cause, fault.Remedy))
		} else {
			r.add("etcd", fault.Member, fail(fault.Cause, fault.Remedy))
		}
	}
	for _, warning := range status.Warnings {
		detail, remedy, hasRemedy := strings.Cut(warning, "; ")
		if !hasRemedy {
			remedy = "see " + status.Hint("status")
		}
		r.add("etcd", "", warn(detail, remedy))
	}
	if m := status.Maintenance; m != nil && m.Paused != nil {
		r.add("hold", "", warn(m.Paused.String(), "run "+status.Hint("maintenance resume")+" once that is no longer needed"))
	}
	if m := status.Maintenance; m != nil && m.Lock != nil {
		r.add("hold", "", warn(m.Lock.String(), "wait until it is done; if it never will be, run "+
			status.Hint("maintenance resume")))
	}
	for _, m := range status.Members {
		if lines := m.DescribeLeftovers(); len(lines) > 0 {
			r.add("leftovers", m.Name, pass("it keeps %s", strings.Join(lines, "; ")))
		}
	}
	if status.Healthy {
		r.add("etcd", "", pass("healthy; fault tolerance: %d", status.Tolerance))
	}
}

// checkHashes has no limit on the database's size, unlike status, and asks each member where it listens.
func checkHashes(ctx context.Context, f *fleet.Fleet) Check {
	status := f.Etcd.Observe(ctx)
	if len(status.Serving()) < 2 {
		return skip("fewer than two members serve")
	}
	switch differing, err := f.Etcd.CompareHashes(ctx, status); {
	case err != nil:
		return skip(err.Error())
	case len(differing) == len(status.Serving()):
		return fail("the members' data differs, and no copy has a majority: a database is corrupt",
			"find out which member has the right data, "+status.KeepOnly("NAME"))
	case len(differing) > 0:
		cause := "the hash of " + strings.Join(differing, " and ") + " differs from that of most members"
		last, doubt := f.Etcd.LastAgreement(ctx, status, differing)
		for _, name := range differing {
			if doubt = cmp.Or(status.CheckWitnesses(name, last), doubt); doubt != nil {
				return fail(cause+", but "+doubt.Error(), status.CompareValuesHint(name))
			}
		}
		return fail(cause+": a database is corrupt",
			"run "+status.Hint("member reset", differing...)+", unless a member of the majority has joined since the damage, and copied it")
	}
	return pass("the %d members that serve have the same data", len(status.Serving()))
}

func checkDrift(ctx context.Context, f *fleet.Fleet, status *health.Report, version string) Check {
	if len(f.Machines.Reached()) == 0 {
		return skip("no machine was reached")
	}
	if !f.Secrets.HasKeys() {
		return skip("that takes the secrets file")
	}
	review := "see " + status.Hint("apply", "--dry-run")
	plan, err := apply.Prepare(ctx, f, planner.Options{Version: version})
	if err != nil {
		cause, _, _ := strings.Cut(problem.Format(err), "\n")
		return warn("apply would refuse: "+strings.TrimPrefix(cause, "error: "), review)
	}
	if changed := plan.Changed(); len(changed) > 0 {
		return warn(fmt.Sprintf("the cluster file has not been applied to %s", strings.Join(changed, ", ")), review)
	}
	return pass("the machines that were reached match the cluster file")
}
