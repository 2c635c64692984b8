package apply

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
)

// simulate goes through the steps as if each succeeded, so that a run does not have to stop halfway.
// It returns the first step that would be refused, and the member whose restart that step is for.
func (p *Plan) simulate() (refused Step, restarting *Node, err error) {
	cluster := *p.report
	cluster.Members = slices.Clone(cluster.Members)
	seen := func(n *Node) *health.Member { return &cluster.Members[slices.Index(p.nodes, n)] }
	for _, step := range p.Steps {
		switch {
		case step.Kind == TrustCA, step.Kind == DeliverCertificates:
			return Step{}, nil, nil // nothing is known of the cluster until then
		case step.Kind == SaveSnapshot && !cluster.Quorum:
			return step, p.upgrading(), cluster.NoQuorum()
		case step.Kind == RemoveMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return step, nil, err
			}
			cluster.Members = cluster.Where(func(m health.Member) bool { return m.Name != step.Members[0] })
		case step.Kind == ReplaceMember:
			if err := cluster.CheckRemoval(step.Members[0]); err != nil {
				return step, nil, err
			}
			replaced := seen(p.nodes.named(step.Members[0]))
			replaced.State, replaced.Votes = health.Unjoined, false
		case step.Kind == EndConnections, step.Kind == EndWatches:
			for _, name := range step.Members {
				if n := p.nodes.named(name); n.State.Active || step.Kind == EndConnections {
					if err := mayRestart(n, p.nodes, &cluster, p.options.AllowPause); err != nil {
						return step, n, err
					}
				}
			}
		case step.Update.mayStopEtcd():
			n := p.nodes.named(step.Members[0])
			switch err := mayRestart(n, p.nodes, &cluster, p.options.AllowPause); {
			case err != nil && step.Update.Restart != Restart:
				return step, n, fmt.Errorf("the change to %s could stop etcd, as any of your units could, and %w",
					step.Update.Butane.Units[0].Name, err)
			case err != nil:
				return step, n, err
			case step.Update.Restart != Restart:
			case !cluster.Quorum && n.State.HasData && couldFormQuorum(p.nodes):
				return Step{}, nil, nil // the quorum may be back after any restart
			case cluster.Quorum && seen(n).Votes && (n.State.HasData || p.blankVotersFirst && p.isBlankVoter(n)):
				seen(n).State = health.Voter
			case cluster.Quorum && !n.State.HasData && len(cluster.VotersDown()) == 0:
				// A removal waits for those that join.
				seen(n).State, seen(n).Votes = health.Voter, true
			}
		}
	}
	return Step{}, nil, nil
}
