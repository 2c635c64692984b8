package planner

import (
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// noteStop has the plan leave a stopped member stopped. It gets its files, and starts on them, unless
// they have what only a restart under the cluster's eyes can bring: another series or peer URL.
func (n *Node) noteStop(report *health.Report) {
	n.stop = report.Member(n.Name).Stopped
	if n.stop != nil && n.Unreachable == nil && (n.Upgrades() || n.Downgrades() || n.ChangesPeerURL()) {
		n.postponed = stopError(n, report)
	}
}

func stopError(n *Node, report *health.Report) error {
	return problem.New(n.Name+" "+n.stop.String(), "apply again after "+report.Hint("member start", n.Name))
}
