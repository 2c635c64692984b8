package health

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// RepairInterval is the least time between two automatic repairs in one cluster.
const RepairInterval = 24 * time.Hour

// CheckRepair is [Report.CheckReset] for a reset that nobody has asked for. It also
// needs every other member to serve, in one release, so that their hashes can be compared.
func (r *Report) CheckRepair(name string) error {
	self := r.Member(name)
	switch {
	case r.Split || r.Undecided:
		return errors.New("the members are not all in the recorded cluster")
	case !r.Quorum:
		return errors.New("the others have no quorum, or cannot be reached")
	case !self.Votes:
		return errors.New("it is no voter of the cluster")
	case self.Stopped != nil:
		return errors.New("it " + self.Stopped.String())
	}
	switch down := first(r.Members, func(m Member) bool { return m.Name != name && m.ID != 0 && m.State != Voter }); {
	case down.Stopped != nil:
		return errors.New(down.Name + " " + down.Stopped.String())
	case down.ID != 0:
		return errors.New(down.Name + " does not serve as a voter")
	}
	return cmp.Or(Summary(r.CheckReset(name)), r.CheckOneRelease())
}

// CheckOneRelease fails during an upgrade. etcd does not promise that two releases hash the same data alike.
func (r *Report) CheckOneRelease() error {
	serving := r.Serving()
	for _, m := range serving {
		if first := serving[0]; m.Version != first.Version {
			return fmt.Errorf("%s runs etcd %s and %s runs %s, so their hashes prove nothing",
				first.Name, first.Version, m.Name, m.Version)
		}
	}
	return nil
}

// CheckOthersAgree fails unless no voter but that one is among those whose hash differs.
func CheckOthersAgree(name string, differing []string) error {
	if slices.ContainsFunc(differing, func(other string) bool { return other != name }) {
		return fmt.Errorf("the data of %s differs, so more than one member may be corrupt", strings.Join(differing, ", "))
	}
	return nil
}

// CheckWitnesses fails unless the voters that contradict a member include a majority that once had the same data as
// it. One that has joined or received a snapshot since then has the leader's data, damaged or not, and is no witness.
func (r *Report) CheckWitnesses(name string, last member.Agreement) error {
	if last.Cluster != r.ClusterID {
		return errors.New("the agents have never seen all members agree, so the majority may have copied damaged data")
	}
	isNew := func(m Member) bool { return m.Votes && m.Name != name && !slices.Contains(last.Voters, m.ID) }
	switch newcomers := r.Where(isNew); {
	case len(r.Voters())-1-len(newcomers) >= Majority(len(r.Voters())):
		return nil
	case last.Changed:
		return fmt.Errorf("the majority's data up to revision %d has changed since all members had the same, "+
			"or no majority has agreed on a later one", last.Hash.Revision)
	}
	return errors.New("the majority includes a member that has joined or received a snapshot since all last agreed, " +
		"and may have copied damaged data")
}

// Witnesses are the voters of an agreement that serve, and are not among those whose hash differs now.
// They have the same data, so one can be asked for all.
func (r *Report) Witnesses(last member.Agreement, differing []string) (one Member, all []ID) {
	for _, m := range r.Serving() {
		if last.Cluster == r.ClusterID && slices.Contains(last.Voters, m.ID) && !slices.Contains(differing, m.Name) {
			one, all = m, append(all, m.ID)
		}
	}
	return one, all
}

// SuspectsAHash reports whether etcd itself has found one that differs.
func (r *Report) SuspectsAHash() bool {
	return r.Alarmed(Corrupt) || slices.ContainsFunc(r.Members, Member.failsHashCheck)
}

// LastAgreement is the latest of this cluster that an agent tells of, or else zero.
func (r *Report) LastAgreement(agents map[string]member.AgentStatus) (last member.Agreement) {
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		if told := agents[name].Notes; told != nil && told.Agreement.Cluster == r.ClusterID && told.Agreement.RaftIndex >= last.RaftIndex {
			last = told.Agreement
		}
	}
	return last
}

// CheckRepairInterval also counts a repair that another's clock has put a little into the future.
func CheckRepairInterval(last member.AgentAction, now time.Time) error {
	if last.At.IsZero() || now.Sub(last.At).Abs() >= RepairInterval {
		return nil
	}
	what := last.Member + " was repaired"
	if last.Error != "" {
		what = "the repair of " + last.Member + " failed"
	}
	return fmt.Errorf("%s at %s, and there is at most one repair a day", what, last.At.Format(time.RFC3339))
}

// Summary is the first line of a check's refusal, without the command that would help.
func Summary(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(summary(err))
}
