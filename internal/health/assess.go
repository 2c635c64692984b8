package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Assess judges the answers and the evidence against the file.
func Assess(c *spec.Cluster, answers []Answer, evidence Evidence) *Report {
	isJoin := func(answer Answer) bool { return answer.IsJoin }
	joins := slices.DeleteFunc(slices.Clone(answers), func(answer Answer) bool { return !isJoin(answer) })
	answers = slices.DeleteFunc(slices.Clone(answers), isJoin)
	a := assessment{
		Report: &Report{
			Cluster: c.Name, Alarms: []observed.Alarm{}, Faults: []Fault{}, AuthEnabled: evidence.Auth.Enabled, Auth: evidence.Auth,
			file: c.File, lockPath: evidence.LockPath,
		},
		cluster: c, answers: answers, evidence: evidence,
	}
	if c.UploadsBackups() {
		a.backups = string(c.Backups.To)
	}
	// First the facts, since every remedy depends on all of them.
	subjects := a.addFacts()
	a.addIdentityFault()
	a.addJoinFaults(subjects, joins)
	a.addMisfits()
	a.addQuorumFault()
	for _, s := range subjects {
		a.addFaultsOf(s)
	}
	a.addDataFaults()
	a.addWarnings()
	a.addAuthWarnings()
	a.addRevocationWarnings()
	a.addMaintenance()
	a.addAgents()
	a.addBackups()
	a.addLeftovers()
	a.finishRemedies()
	a.withholdAdvice()
	a.Healthy = len(a.Faults) == 0
	return a.Report
}

// Survey is the facts of [Assess] without its remedies, for an agent, which has no cluster file. The
// report's checks work as for a command. The quota is the agent's own setting, which may be empty.
func Survey(answers []Answer, evidence Evidence, quota string) *Report {
	c := &spec.Cluster{Etcd: spec.Etcd{Options: etcdconfig.Options{"quota-backend-bytes": quota}}}
	a := assessment{Report: &Report{Auth: evidence.Auth}, cluster: c, answers: answers, evidence: evidence}
	a.addFacts()
	return a.Report
}

func (a *assessment) addFacts() []subject {
	a.identify()
	a.reference = bestReference(a.answers, a.ClusterID)
	subjects := a.addMembers()
	a.addTotals()
	a.addDowngrade()
	return subjects
}

type assessment struct {
	*Report
	cluster  *spec.Cluster
	answers  []Answer
	evidence Evidence
	// reference is the member whose member list counts as the cluster's.
	reference Answer
	// needsRestore is true once a restore is the only way back to a quorum.
	needsRestore bool
}

// A subject is all that is known of one member.
type subject struct {
	Member
	answer Answer
	// entry is its entry in the cluster's list, if it has one.
	entry *observed.Peer
	// self is the member ID that it runs under, or that its data has.
	self ID
	// leadsTo is the entry of the other member that answered at its address, if one did.
	leadsTo   *observed.Peer
	machine   observed.State
	inspected bool
}

// bestReference prefers the newest list of that cluster which a quorum stands behind.
func bestReference(answers []Answer, cluster ID) Answer {
	candidates := slices.DeleteFunc(slices.Clone(answers), func(a Answer) bool { return !a.isIn(cluster) })
	if len(candidates) == 0 {
		return Answer{}
	}
	rank := func(a Answer) []uint64 {
		return []uint64{count(a.Quorate), count(a.Members != nil), a.Status.RaftAppliedIndex}
	}
	return slices.MaxFunc(candidates, func(a, b Answer) int { return slices.Compare(rank(a), rank(b)) })
}

func (a Answer) isIn(cluster ID) bool {
	return a.Status != nil && a.ClusterID() == cluster
}

func count(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// addMembers lists the file's members, and then those that only the cluster lists.
func (a *assessment) addMembers() (subjects []subject) {
	add := func(s subject) { subjects, a.Members = append(subjects, s), append(a.Members, s.Member) }
	entries := a.match()
	for i, answer := range a.answers {
		if !answer.Unlisted {
			add(a.describe(answer, entries[i]))
		}
	}
	for _, entry := range a.reference.Members {
		if slices.Contains(entries, entry) {
			continue
		}
		answer := first(a.answers, func(s Answer) bool { return s.Unlisted && s.HasPeerURL(entry) })
		answer.Unlisted = true
		if answer.Member = entry.Name; entry.Name == "" || a.Member(entry.Name).Name != "" {
			answer.Member = entry.ID.String()
		}
		add(a.describe(answer, entry))
	}
	return subjects
}

// match finds each answer's entry in the cluster's list: by peer URL, which a
// member has before it has a name, and else by name.
func (a *assessment) match() []*observed.Peer {
	entries := make([]*observed.Peer, len(a.answers))
	for _, fits := range []func(Answer, *observed.Peer) bool{
		func(s Answer, m *observed.Peer) bool { return s.HasPeerURL(m) && m.Name == s.Member },
		func(s Answer, m *observed.Peer) bool { return m.Name == s.Member },
		func(s Answer, m *observed.Peer) bool { return s.HasPeerURL(m) },
	} {
		for i, answer := range a.answers {
			for _, entry := range a.reference.Members {
				if !answer.Unlisted && entries[i] == nil && !slices.Contains(entries, entry) && fits(answer, entry) &&
					(answer.HasPeerURL(entry) || !a.isOldEntry(entry)) {
					entries[i] = entry
				}
			}
		}
	}
	return entries
}

// isOldEntry keeps an old member from being taken for the file's member of the same name.
func (a *assessment) isOldEntry(entry *observed.Peer) bool {
	return slices.ContainsFunc(a.answers, func(s Answer) bool { return s.Certificate != nil && a.isOld(s) && s.HasPeerURL(entry) })
}

// entryOf finds a member ID in the cluster's list.
func (a *assessment) entryOf(id ID) *observed.Peer {
	return first(a.reference.Members, func(e *observed.Peer) bool { return e.ID == id })
}

// describe gives a member's standing.
func (a *assessment) describe(answer Answer, entry *observed.Peer) subject {
	s := subject{answer: answer, entry: entry}
	s.Member = Member{Name: answer.Member, State: Unhealthy, InFile: !answer.Unlisted, Target: answer.Target}
	s.Old = a.isOld(answer)
	if entry != nil {
		s.ID, s.PeerURL, s.Votes = entry.ID, strings.Join(entry.PeerURLs, ","), !entry.IsLearner
		s.ListedAs = entry.Name
	}
	if s.InFile {
		s.machine, s.inspected = a.evidence.Machines[s.Name]
	}
	s.ClusterID, s.self = a.identityOf(answer)
	s.Foreign = s.ClusterID != 0 && s.ClusterID != a.ClusterID
	s.Hold, s.hasDatabase = s.machine.Hold, s.machine.HasDatabase

	s.HoldText, s.Stopped = s.Hold.String(), a.stopOf(s)
	s.Replaced = s.inspected && s.machine.HasData && !s.Foreign && a.reference.Quorate && s.ListedAs != "" &&
		s.self != 0 && a.entryOf(s.self) == nil
	status := answer.Status
	if other := a.entryOf(s.self); status != nil && !s.Foreign && other != nil && other != entry {
		s.leadsTo = other
		return s
	}
	if answer.Certificate != nil {
		s.CertExpires = answer.Certificate.NotAfter
	}
	if status == nil {
		s.CommitIndex, s.failure = s.machine.Diagnosis.CommitIndex, s.machine.Diagnosis.Failure
		if a.reference.Members != nil && (entry == nil || entry.Name == "") && !s.Foreign {
			s.State = Unjoined
		}
		return s
	}

	a.addFigures(&s)
	_, cutOff := answer.Fault()
	switch {
	case s.Foreign, cutOff, entry == nil, s.ID != s.self:
	case status.IsLearner || entry.IsLearner:
		s.State = Learner
	default:
		s.State, s.Leader = Voter, status.Leader == entry.ID
	}
	return s
}

func (a *assessment) addFigures(s *subject) {
	status := s.answer.Status
	s.Answered, s.hasDatabase, s.Version = true, true, status.Version
	s.Revision, s.CommitIndex, s.StorageSeries = status.Revision, status.RaftIndex, status.StorageSeries
	setting := a.cluster.Etcd.Options["quota-backend-bytes"]
	if s.inspected {
		setting = s.machine.Earlier["ETCD_QUOTA_BACKEND_BYTES"]
	}
	configured, _ := strconv.ParseInt(setting, 10, 64) // 0 if unset
	s.DBSize, s.DBSizeInUse, s.toldQuota = status.DBSize, status.DBSizeInUse, status.DBSizeQuota
	// Before 3.6 a member does not tell its quota.
	s.Quota = max(cmp.Or(status.DBSizeQuota, configured, etcdconfig.DefaultQuota), 0)
	if s.Foreign {
		return
	}
	newest := status.RaftAppliedIndex
	for _, other := range a.answers {
		if other.isIn(a.ClusterID) {
			newest = max(newest, other.Status.RaftIndex)
		}
	}
	s.RaftLag = new(newest - status.RaftAppliedIndex)
}

func (a *assessment) addTotals() {
	for _, m := range a.Where(func(m Member) bool { return m.Leader }) {
		a.Leader = m.Name
	}
	serving := len(a.Serving())
	a.Quorum = serving > 0
	a.Tolerance = max(serving-Majority(len(a.Voters())), 0)
	// A majority that says it has no quorum leaves no doubt.
	cutOff := a.Where(func(m Member) bool { return m.Answered && !m.Foreign })
	a.CannotAuthenticate = !a.Quorum && slices.ContainsFunc(a.answers, Answer.failsTLS) &&
		len(cutOff) < Majority(len(a.cluster.Members))
	a.Alarms = append(a.Alarms, a.reference.Alarms()...)
	a.VoidStops = a.voidStops()
}

// isCorrupt reports whether the member's etcd cannot start from its data.
func (m Member) isCorrupt() bool {
	return m.failure == observed.CorruptDatabase || m.failure == observed.CorruptLog
}

// listing is a member list in a form that can be compared.
func listing(members []*observed.Peer) string {
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = fmt.Sprint(m.ID, m.PeerURLs)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
