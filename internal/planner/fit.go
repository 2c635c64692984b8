package planner

import (
	"errors"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// checkFit refuses the settings that the running cluster cannot take.
func checkFit(c *spec.Cluster, nodes Nodes, report *health.Report) error {
	machines := map[string]observed.State{}
	for _, n := range nodes.Reached() {
		machines[n.Name] = n.State
	}
	members := report.Incumbents(machines)
	for i, m := range members {
		// The node also knows the release of a member that does not answer.
		if n := nodes.Named(m.Name); n != nil {
			members[i].Release = n.Running
		}
	}
	var errs []error
	for _, misfit := range report.Misfits(c, members) {
		errs = append(errs, c.Problem(misfit.Field, misfit.Cause, misfit.Remedy))
	}
	return errors.Join(errs...)
}

// dropsHistoryByDefault reports whether the members are to compact history that they have kept so
// far, although the file does not ask for it: at the end of an adoption, or once the option is deleted.
func (p *Plan) dropsHistoryByDefault() bool {
	return !p.Cluster.NamesOption(etcdconfig.RetentionOption) && slices.ContainsFunc(p.Nodes.Reached(), func(n *Node) bool {
		return p.Report.Member(n.Name).State == health.Voter &&
			etcdconfig.OptionsIn(n.State.Earlier).MayKeepMoreThan(p.Cluster.Etcd.Options)
	})
}

func (p *Plan) addFitNotes() {
	if p.dropsHistoryByDefault() {
		p.Note("from now on etcd drops history that is older than %s, and only the snapshot keeps what there is; "+
			"to keep more, set etcd.options.%s", p.Cluster.Etcd.Options[etcdconfig.RetentionOption], etcdconfig.RetentionOption)
	}
}
