package health

import (
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckStop fails unless the cluster has a quorum without that member.
func (r *Report) CheckStop(name string) error {
	return r.checkLeft(name, len(r.Voters()), "stopping")
}

// CheckBriefStop is [Report.CheckStop] for a short stop. One or two voters have
// none to spare, so there it is enough that all serve.
func (r *Report) CheckBriefStop(name string) error {
	if r.HasNoFaultTolerance() && len(r.Serving()) == len(r.Voters()) {
		return nil
	}
	return r.CheckStop(name)
}

// HasNoFaultTolerance reports whether the cluster is too small to lose any voter.
func (r *Report) HasNoFaultTolerance() bool { return r.Quorum && len(r.Voters()) <= 2 }

// CheckRemoval fails unless the cluster has a quorum now, and after that member has left.
func (r *Report) CheckRemoval(name string) error {
	voters := len(r.Voters())
	if r.Member(name).Votes {
		voters--
	}
	if voters == 0 && r.Quorum {
		return problem.New(name+" is the only voter", "a cluster cannot lose its last voter; add another member first")
	}
	return r.checkLeft(name, voters, "removing")
}

func (r *Report) checkLeft(name string, voters int, doing string) error {
	if !r.Quorum {
		return r.NoQuorum()
	}
	left := len(r.Where(func(m Member) bool { return m.State == Voter && m.Name != name }))
	if left >= Majority(voters) {
		return nil
	}
	cause := fmt.Sprintf("%s %s would cost the quorum: %d of %d voters would be left", doing, name, left, voters)
	down := r.VotersDown()
	if len(down) == 0 {
		return problem.New(cause, "add a member first")
	}
	return problem.New(cause+r.causes(down), "bring that back first, or take it out with `etcdgen member remove`")
}

// NoQuorum is the error of a command that needs a quorum.
func (r *Report) NoQuorum() error {
	return problem.New("the cluster has no quorum, or cannot be reached"+r.causes(r.Members),
		"see `etcdgen status`; if a majority is lost for good, run `etcdgen restore`")
}

func (r *Report) causes(members []Member) string {
	var text strings.Builder
	for _, m := range members {
		if fault := r.FaultOf(m.Name); fault.Cause != "" {
			fmt.Fprintf(&text, "\n  %s: %s", m.Name, fault.Cause)
		}
	}
	return text.String()
}
