package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// HasCluster reports whether there is or has been a cluster, in whose place no machine may found another.
func HasCluster(report *health.Report) bool { return report.Recorded.ID != 0 || report.Quorum }

// withoutBootstrap is the cluster as it is delivered from then on.
func withoutBootstrap(c *spec.Cluster) *spec.Cluster {
	without := *c
	without.Etcd.Bootstrap = false
	return &without
}

// checkFounding refuses to give keys to blank machines that would take the place of the recorded cluster.
func checkFounding(c *spec.Cluster, nodes Nodes, report *health.Report, newCluster bool) error {
	answers := len(report.Where(func(m health.Member) bool { return m.Answered })) > 0
	isLost := !answers && !slices.ContainsFunc(nodes, func(n *Node) bool { return n.State.HasData })
	switch {
	case newCluster && !isLost:
		return problem.New("--new-cluster is for blank machines, and some member has data; nothing was changed",
			"leave the flag out; "+report.Hint("status")+" shows the members")
	case newCluster && !c.Etcd.Bootstrap:
		return c.Problem("etcd.bootstrap", "is false, so --new-cluster cannot found one", "delete it, and any etcd.join")
	case newCluster, !isLost, report.Recorded.ID == 0:
		return nil
	}
	var errs []error
	for _, n := range nodes {
		if n.Unreachable != nil {
			errs = append(errs, n.Unreachable)
		} else if n.State.Unmounted {
			errs = append(errs, fmt.Errorf("%s: %w", n.Name, ErrUnmounted))
		}
	}
	hint := "to get its data back, run " + report.RestoreHint() + "; to give that up and found an empty cluster, pass --new-cluster"
	if len(errs) > 0 {
		hint = "bring those members back, since they may have its data; if they are lost, run " + report.RestoreHint()
	}
	return errors.Join(append(errs, problem.New(
		fmt.Sprintf("no machine in reach has the data of the cluster %s, and none of its members answers; nothing was changed",
			report.Recorded.ID), hint))...)
}

// LineageToRecord is the cluster to keep, going by a report; zero if the report does not tell.
func (p *Plan) LineageToRecord(report *health.Report) member.Lineage {
	switch {
	case p.Options.AcceptCluster != 0:
		return report.Recorded
	case report.Unaccepted && report.Split && p.AllBlank && p.Options.NewCluster:
		return member.Replace(report.Foreign()[0].ClusterID, report.Records...)
	case report.Unaccepted:
		return member.Lineage{}
	case report.Recorded.ID != 0:
		return report.Recorded
	case report.Quorum && !report.Split:
		return member.Lineage{ID: report.ClusterID}
	}
	return member.Lineage{}
}

func allBlank(nodes Nodes) bool {
	return !slices.ContainsFunc(nodes, func(n *Node) bool { return n.Unreachable != nil || n.State.HasData })
}

// checkRecordsWereRead refuses to change a serving cluster on the word of a few machines, which may have missed a generation.
func checkRecordsWereRead(nodes Nodes, unlisted []Unlisted, report *health.Report) error {
	var unread []error
	read := 0
	for _, n := range nodes {
		switch seen := report.Member(n.Name); {
		case n.Unreachable != nil && seen.State == health.Voter:
			unread = append(unread, n.Unreachable)
		case n.Unreachable == nil && n.State.HasData && seen.ListedAs != "" && !seen.Foreign:
			read++
		}
	}
	for _, u := range unlisted {
		if u.Unreachable != nil && u.Member.State == health.Voter && read == 0 {
			unread = append(unread, u.Unreachable)
		}
	}
	if !report.Quorum || len(unread) <= read {
		return nil
	}
	return errors.Join(append(unread, problem.New(
		"most members cannot be logged in to, so it is not known whether this checkout is behind them; nothing was changed",
		"repair the login, and apply again"))...)
}

// ErrUnmounted is why a member seems to have neither data nor records.
var ErrUnmounted = problem.New("its data disk is not mounted", "see `journalctl -u etcd-disk` on it")

// FoundedClusterEnv is the member's file once the run has founded the cluster.
func (n *Node) FoundedClusterEnv() butane.File { return render.ClusterEnv(withoutBootstrap(n.Cluster)) }
