package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// checkJoin refuses a run after which the file's members and the old ones would not accept each other.
func checkJoin(c *spec.Cluster, report *health.Report) error {
	if old := report.Old(); c.Etcd.Join == nil && len(old) > 0 {
		return problem.New(fmt.Sprintf("%s is still in the cluster, and without etcd.join the members would refuse it", old[0].Name),
			"put etcd.join back until "+report.Hint("apply", "--prune")+" has removed the old members")
	}
	// Once the members have joined, a cluster that is down is for apply to repair.
	if report.Recorded.ID != 0 && !report.Quorum {
		return nil
	}
	var errs []error
	for _, fault := range report.JoinFaults {
		cause := fault.Cause
		if fault.Member != "" {
			cause = fault.Member + " " + cause
		}
		errs = append(errs, problem.New(cause, fault.Remedy))
	}
	return errors.Join(errs...)
}

// CheckAllVote comes before an old member is removed, so that a move that fails can still be given up.
func CheckAllVote(leaving health.Member, nodes Nodes, votes func(*Node) bool) error {
	late := slices.IndexFunc(nodes, func(n *Node) bool { return !votes(n) })
	if !leaving.Old || late < 0 {
		return nil
	}
	return problem.New(fmt.Sprintf("%s was not removed, since %s does not vote yet", leaving.Name, nodes[late].Name),
		"bring up all of the file's members, and run `etcdgen apply --prune` again")
}

func (p *Plan) addJoinNotes() {
	removesOld := func(s Step) bool { return s.Kind == RemoveMember && p.Report.Member(s.Members[0]).Old }
	switch {
	case slices.ContainsFunc(p.Steps, removesOld):
		p.Note("point every client at the new members first: the old ones stop serving when they are removed")
		p.Note("afterwards, stop etcd for good on the old machines, delete etcd.join, set etcd.bootstrap to false, " +
			"and apply again")
	case p.Cluster.Etcd.Join != nil && p.Report.Quorum && len(p.Report.Old()) == 0:
		p.Note("no old member is left; delete etcd.join, set etcd.bootstrap to false, and apply again")
	}
}
