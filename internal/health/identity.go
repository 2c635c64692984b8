package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A liveCluster is one that some member runs in, or has the data of.
type liveCluster struct {
	id      ID
	members []string
	// serves is true if it has a quorum.
	serves   bool
	revision int64
}

func (c *liveCluster) String() string {
	state := "has no quorum"
	if c.serves {
		state = fmt.Sprintf("serves at revision %d", c.revision)
	}
	return fmt.Sprintf("cluster %s (%s) %s", c.id, strings.Join(c.members, ", "), state)
}

// identityOf is the cluster and the member that an etcd runs as, or else that its data belongs to.
func (a *assessment) identityOf(answer Answer) (cluster, self ID) {
	if answer.Status != nil {
		return answer.ClusterID(), answer.MemberID()
	}
	if machine, ok := a.evidence.Machines[answer.Member]; ok && !answer.Unlisted {
		return machine.DataCluster, machine.DataMember
	}
	return 0, 0
}

func (a *assessment) findClusters() {
	for _, answer := range a.answers {
		id, _ := a.identityOf(answer)
		if id == 0 {
			continue
		}
		if a.live(id) == nil {
			a.clusters = append(a.clusters, &liveCluster{id: id})
		}
		c := a.live(id)
		c.members, c.serves = append(c.members, answer.Member), c.serves || answer.Quorate
		c.revision = max(c.revision, answer.status().Revision)
	}
}

func (r *Report) live(id ID) *liveCluster {
	return first(r.clusters, func(c *liveCluster) bool { return c.id == id })
}

// identify decides which cluster is the one to keep. Only records decide, never the clusters' sizes.
func (a *assessment) identify() {
	a.findClusters()
	records := a.records()
	a.Records = slices.Clone(records)
	for _, c := range a.clusters {
		a.Records = append(a.Records, member.Lineage{ID: c.id})
	}

	// A record that only a reused disk carries, of a cluster that is gone, does not contradict the lock.
	current := member.Current(records...)
	if len(current) > 1 {
		current = slices.DeleteFunc(current, func(l member.Lineage) bool {
			return l.ID != a.evidence.Lock.ID && !l.Supersedes(a.evidence.Lock) && a.live(l.ID) == nil
		})
	}
	accept := a.evidence.Accept
	switch {
	case accept != 0 && (len(current) != 1 || current[0].ID != accept):
		a.Recorded = member.Replace(accept, a.Records...)
	case len(current) == 1:
		a.Recorded = current[0]
	}

	if lock := a.evidence.Lock.ID; accept == 0 && lock != 0 && a.Recorded.ID != 0 && a.Recorded.ID != lock {
		a.StaleLock = fmt.Sprintf("%s records the cluster %s, which the members record as replaced by %s; "+
			"get the current lock file, or run %s", a.lockPath, lock, a.Recorded.ID, a.Hint("apply"))
	}

	a.accepted = accept != 0 && accept != a.evidence.Lock.ID

	a.ClusterID = a.Recorded.ID
	if a.ClusterID == 0 && len(a.clusters) > 0 {
		// The report has to describe one of them. No command acts on this choice.
		a.ClusterID = slices.MaxFunc(a.clusters, func(x, y *liveCluster) int {
			return cmp.Or(cmp.Compare(count(x.serves), count(y.serves)), cmp.Compare(len(x.members), len(y.members)))
		}).id
	}
	a.Split = slices.ContainsFunc(a.clusters, func(c *liveCluster) bool { return c.id != a.ClusterID })
	a.Undecided = a.Recorded.ID == 0 && (a.Split || len(current) > 1)
	serving := a.servingClusters()
	a.Unaccepted = len(serving) == 1 && (serving[0].id != a.ClusterID || a.Undecided && !a.Split)
}

func (a *assessment) records() []member.Lineage {
	records := []member.Lineage{a.evidence.Lock}
	for _, name := range slices.Sorted(maps.Keys(a.evidence.Machines)) {
		records = append(records, a.evidence.Machines[name].Record.Cluster)
	}
	return slices.DeleteFunc(records, func(l member.Lineage) bool { return l.ID == 0 })
}

func (r *Report) servingClusters() []*liveCluster {
	return slices.DeleteFunc(slices.Clone(r.clusters), func(c *liveCluster) bool { return !c.serves })
}

// OtherServes reports whether a cluster other than [Report.ClusterID] has a quorum.
func (r *Report) OtherServes() bool {
	return slices.ContainsFunc(r.clusters, func(c *liveCluster) bool { return c.serves && c.id != r.ClusterID })
}

// Foreign lists the members that are in another cluster than [Report.ClusterID].
func (r *Report) Foreign() []Member { return r.Where(func(m Member) bool { return m.Foreign }) }

// CheckOneCluster fails unless every member that has data is in the cluster to keep.
func (r *Report) CheckOneCluster() error {
	if !r.Split && !r.Undecided {
		return nil
	}
	fault := r.identityFault()
	return problem.New(fault.Cause, fault.Remedy)
}

// addIdentityFault adds the fault that takes a decision. Foreign members beside a recorded cluster that serves take none.
func (a *assessment) addIdentityFault() {
	if a.Undecided || a.Split && !a.Quorum {
		a.add(a.identityFault())
	}
}

// identityFault describes the clusters. It has no command, since which data to give up is the operator's decision.
func (r *Report) identityFault() Fault {
	var descriptions []string
	for _, c := range r.clusters {
		descriptions = append(descriptions, c.String())
	}
	clusters := strings.Join(descriptions, "; ")
	accept := func(id string) string { return r.Hint("apply", "--accept-cluster", id) }
	restore := r.RestoreHint()
	resetOthers := func(id string) string { return r.Hint("member reset", "NAME", "--accept-cluster", id) }
	const split = "the members are in more than one cluster"

	switch {
	case r.Undecided && r.Split:
		return Fault{
			Cause: split + ", and no record says which to keep: " + clusters,
			Remedy: "find out which has your data; with its ID, run " + resetOthers("ID") +
				" for each member of the other, which gives up the other's writes",
		}
	case r.Undecided:
		return Fault{
			Cause: fmt.Sprintf("%s and the members' records name different clusters: %s", r.lockPath, clusters),
			Remedy: "if the members' cluster has your data, run " + accept(r.ClusterID.String()) +
				"; if not, run " + restore,
		}
	case r.Quorum || r.Recorded.ID == 0:
		var resets []string
		for _, m := range r.Foreign() {
			args := []string{m.Name}
			if r.accepted {
				args = append(args, "--accept-cluster", r.ClusterID.String())
			}
			resets = append(resets, r.Hint("member reset", args...))
		}
		return Fault{
			Cause:  fmt.Sprintf("%s, and %s is the one to keep: %s", split, r.ClusterID, clusters),
			Remedy: "run " + strings.Join(resets, " and ") + ", which gives up the writes of the other cluster",
		}
	}

	other := "ID"
	if serving := r.servingClusters(); len(serving) == 1 {
		other = serving[0].id.String()
	}
	if r.live(r.Recorded.ID) != nil || slices.ContainsFunc(r.clusters, r.wasReplaced) {
		giveUp := accept(other)
		if len(r.clusters) > 1 {
			giveUp = resetOthers(other) + " for each of its members"
		}
		return Fault{
			Cause: fmt.Sprintf("%s, and the recorded one, %s, does not serve: %s", split, r.Recorded.ID, clusters),
			Remedy: "bring the members of the recorded cluster back; to give up its writes instead, run " + giveUp +
				", or " + restore,
		}
	}
	return Fault{
		Cause: fmt.Sprintf("the recorded cluster is %s, but the members are in one that was founded anew: %s",
			r.Recorded.ID, clusters),
		Remedy: "if you rebuilt the cluster on purpose, run " + accept(other) + "; to get the earlier data back, run " +
			restore + ", which discards what was written to the new cluster",
	}
}

func (r *Report) wasReplaced(c *liveCluster) bool { return slices.Contains(r.Recorded.Replaces, c.id) }
