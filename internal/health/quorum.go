package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckStop fails unless the cluster has a quorum without that member.
func (r *Report) CheckStop(name string) error {
	return r.checkLeft(len(r.Voters()), "stopping", false, name)
}

// CheckBriefStop is [Report.CheckStop] for a short stop. One or two voters have
// none to spare, so there it is enough that all serve.
func (r *Report) CheckBriefStop(name string) error {
	if r.HasNoFaultTolerance() && len(r.Serving()) == len(r.Voters()) {
		return nil
	}
	return r.checkLeft(len(r.Voters()), "stopping", true, name)
}

// CheckDefrag fails unless these members may be defragmented, one at a time. Each serves nothing meanwhile.
func (r *Report) CheckDefrag(members ...Member) error {
	switch {
	case !r.Quorum:
		return r.NoQuorum()
	case r.Alarmed(Corrupt):
		return problem.New("etcd compacts nothing while the alarm CORRUPT is raised", "run "+r.Hint("status")+" for the remedy")
	// There are no writes to hold up, and this is what brings them back.
	case r.Alarmed(NoSpace):
		return nil
	}
	for _, m := range members {
		if err := r.CheckBriefStop(m.Name); err != nil {
			return err
		}
	}
	return nil
}

// CheckAgreement fails unless every voter serves, and none is among those whose hash
// differs. Only then may a CORRUPT alarm be cleared.
func (r *Report) CheckAgreement(differing []string) error {
	hint := "run " + r.Hint("status") + " for the remedy"
	switch down := r.VotersDown(); {
	case !r.Quorum:
		return r.NoQuorum()
	case len(down) > 0:
		return problem.New(down[0].Name+" does not serve, so its data cannot be compared with the others'", hint)
	case len(differing) > 0:
		return problem.New("the data of "+strings.Join(differing, ", ")+" differs from that of the other members", hint)
	}
	return nil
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
	return r.checkLeft(voters, "removing", false, name)
}

// CheckReset fails unless the recorded cluster keeps its quorum without these
// members, and can take them in again. Foreign members count for nothing.
func (r *Report) CheckReset(names ...string) error {
	switch {
	case r.Undecided || r.Split && !r.Quorum:
		return r.CheckOneCluster()
	case r.Downgrade != nil:
		return problem.New(r.Downgrade.String(), "run "+r.Hint("apply")+" first, which finishes or cancels it")
	case r.Auth.BlocksJoins:
		return problem.New("etcd's authentication is on, so a member could not join again",
			GrantRoot(certs.PeerCommonName))
	}
	for _, name := range names {
		if r.HasNoFaultTolerance() && r.Member(name).Votes {
			return problem.New("the others have no quorum without "+name+", so it could not join again",
				"with two voters, run "+r.Hint("member remove", name)+" first; with one, only "+
					r.RestoreHint()+" replaces its data")
		}
	}
	return r.checkLeft(len(r.Voters()), "stopping", false, names...)
}

func (r *Report) checkLeft(voters int, doing string, isBrief bool, names ...string) error {
	if !r.Quorum {
		return r.NoQuorum()
	}
	left := len(r.Where(func(m Member) bool { return m.State == Voter && !slices.Contains(names, m.Name) }))
	if left >= Majority(voters) {
		return nil
	}
	cause := fmt.Sprintf("%s %s would cost the quorum: %d of %d voters would be left",
		doing, strings.Join(names, " and "), left, voters)
	down := r.VotersDown()
	if len(down) == 0 {
		return problem.New(cause, "add a member first")
	}
	hint := r.BringBack(down[0])
	// Three voters that lose one that is down still have none to spare.
	if !isBrief && left < Majority(voters-len(down)) {
		hint = r.bringBackOr(down[0], "replace its machine; see "+r.Hint("status"))
	}
	return problem.New(cause+r.causes(down), hint)
}

// NoQuorum is the error of a command that needs a quorum.
func (r *Report) NoQuorum() error {
	cause := "the cluster has no quorum, or cannot be reached"
	if r.CannotAuthenticate {
		cause = "etcdgen cannot authenticate to the members, which may well have a quorum"
	}
	return problem.New(cause+r.causes(r.Members), "run "+r.Hint("status")+" for the remedy")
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
