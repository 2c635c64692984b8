package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// defaultQuota is etcd's. Before 3.6 a member does not tell its quota.
const defaultQuota = 2 << 30

// Assess judges the answers against the file.
func Assess(c *spec.Cluster, answers []Answer, evidence Evidence) *Report {
	a := assessment{
		Report:  &Report{Cluster: c.Name, Alarms: []Alarm{}, Faults: []Fault{}, AuthEnabled: evidence.AuthEnabled, file: c.File, lockPath: evidence.LockPath},
		cluster: c, answers: answers, evidence: evidence,
	}
	a.identify()
	a.reference = bestReference(answers, a.ClusterID)
	entries := a.match()
	for i, answer := range answers {
		if !answer.Unlisted {
			a.addMember(answer, entries[i])
		}
	}
	for _, entry := range a.reference.Members {
		if !slices.Contains(entries, entry) {
			a.addUnlisted(entry)
		}
	}
	a.addAlarms()

	serving := len(a.Serving())
	a.Quorum = serving > 0
	a.Tolerance = max(serving-Majority(len(a.Voters())), 0)
	cutOff := a.Where(func(m Member) bool { return m.Answered && !m.Foreign })
	a.CannotAuthenticate = !a.Quorum && slices.ContainsFunc(answers, Answer.failsTLS) && len(cutOff) < Majority(len(c.Members))
	if a.Undecided {
		a.Faults = append(a.Faults, a.identityFault())
	}
	if !a.Quorum && a.reference.Status != nil {
		a.fault("", "the cluster has no quorum", "bring a majority of the voters back; if they are lost for good, run `etcdgen restore`")
	}
	a.Healthy = len(a.Faults) == 0
	return a.Report
}

type assessment struct {
	*Report
	cluster  *spec.Cluster
	answers  []Answer
	evidence Evidence
	// reference is the member whose cluster ID and member list count as the cluster's.
	reference Answer
}

func (a *assessment) fault(member, cause, remedy string) {
	a.Faults = append(a.Faults, Fault{Member: member, Cause: cause, Remedy: remedy})
}

// bestReference prefers the cluster that most members are in, and in it the
// newest list that a quorum stands behind.
func bestReference(answers []Answer, cluster ID) Answer {
	var candidates []Answer
	for _, a := range answers {
		if a.Status != nil && ID(a.Status.Header.ClusterId) == cluster {
			candidates = append(candidates, a)
		}
	}
	if len(candidates) == 0 {
		return Answer{}
	}
	rank := func(a Answer) []uint64 {
		return []uint64{count(a.Quorate), count(a.Members != nil), a.Status.RaftAppliedIndex}
	}
	return slices.MaxFunc(candidates, func(a, b Answer) int { return slices.Compare(rank(a), rank(b)) })
}

func count(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// match finds each answer's entry in the cluster's list: by peer URL, which a
// member has before it has a name, and else by name.
func (a *assessment) match() []*pb.Member {
	entries := make([]*pb.Member, len(a.answers))
	for _, fits := range []func(Answer, *pb.Member) bool{
		func(s Answer, m *pb.Member) bool { return s.hasPeerURL(m) && m.Name == s.Member },
		func(s Answer, m *pb.Member) bool { return m.Name == s.Member },
		func(s Answer, m *pb.Member) bool { return s.hasPeerURL(m) },
	} {
		for i, answer := range a.answers {
			for _, entry := range a.reference.Members {
				if !answer.Unlisted && entries[i] == nil && !slices.Contains(entries, entry) && fits(answer, entry) {
					entries[i] = entry
				}
			}
		}
	}
	return entries
}

func (a *assessment) addMember(answer Answer, entry *pb.Member) {
	declared, _ := a.cluster.Member(answer.Member) // endpoints come from the file
	dnsFault, misled := checkDNS(a.cluster, declared, answer)
	if misled {
		a.Faults = append(a.Faults, dnsFault)
	}
	m, fault := a.judge(answer, entry)
	m.InFile = true
	a.Members = append(a.Members, m)
	host := a.cluster.Host(declared)
	switch {
	case misled && answer.Host == answer.Lookup && !m.Answered: // the record says it all
	case fault.Cause != "":
		a.fault(m.Name, fault.Cause, fault.Remedy)
	case m.PeerURL != a.cluster.PeerURL(declared):
		a.fault(m.Name, fmt.Sprintf("is at %s in the cluster, and at %s in the file", m.PeerURL, a.cluster.PeerURL(declared)), "run `etcdgen apply`")
	case entry.Name != m.Name:
		a.fault(m.Name, "is named "+entry.Name+" in the cluster", "run `etcdgen apply`")
	case answer.Certificate != nil && answer.Certificate.VerifyHostname(host) != nil:
		a.fault(m.Name, "serves a certificate that is not for "+host, "run `etcdgen apply`")
	}
}

func (a *assessment) addUnlisted(entry *pb.Member) {
	var answer Answer
	if i := slices.IndexFunc(a.answers, func(s Answer) bool { return s.Unlisted && s.hasPeerURL(entry) }); i >= 0 {
		answer = a.answers[i]
	}
	if answer.Member = entry.Name; entry.Name == "" || a.Member(entry.Name).Name != "" {
		answer.Member = ID(entry.ID).String()
	}
	m, _ := a.judge(answer, entry)
	a.Members = append(a.Members, m)
	a.fault(m.Name, fmt.Sprintf("is in the cluster (%s) but not in the file", m.PeerURL),
		fmt.Sprintf("add it to members, or run `etcdgen member remove %s %s`", a.cluster.File, m.Name))
}

// judge gives a member's standing, and its fault unless it is a sound voter.
func (a *assessment) judge(answer Answer, entry *pb.Member) (Member, Fault) {
	m := Member{Name: answer.Member, State: Unhealthy, Target: answer.Target}
	if entry != nil {
		m.ID, m.PeerURL, m.Votes = ID(entry.ID), strings.Join(entry.PeerURLs, ","), !entry.IsLearner
	}
	if answer.Certificate != nil {
		m.CertExpires = answer.Certificate.NotAfter
	}
	m.ClusterID, _ = a.identityOf(answer)
	m.Foreign = m.ClusterID != 0 && m.ClusterID != a.ClusterID
	machine, _ := a.evidence.machine(m.Name)
	m.Hold, m.hasDatabase = machine.State.Hold, answer.Status != nil || machine.State.HasDatabase
	m.CommitIndex = answer.Status.GetRaftIndex()
	reset := fmt.Sprintf("`etcdgen member reset %s %s`", a.cluster.File, m.Name)
	status := answer.Status
	if status == nil {
		fault := diagnose(answer)
		if a.reference.Members != nil && (entry == nil || entry.Name == "") {
			m.State, fault.Cause = Unjoined, "has not joined the cluster; "+fault.Cause
		}
		return m, fault
	}

	foreign := ID(status.Header.ClusterId) != a.ClusterID
	if i := slices.IndexFunc(a.reference.Members, func(e *pb.Member) bool { return e.ID == status.Header.MemberId }); i >= 0 && !foreign && a.reference.Members[i] != entry {
		m.CertExpires = Member{}.CertExpires
		return m, Fault{
			Cause:  fmt.Sprintf("%s leads to %s", answer.Host, cmp.Or(a.reference.Members[i].Name, "another member")),
			Remedy: "correct the DNS record, or the member's ip",
		}
	}
	a.addFigures(&m, status, foreign)
	cutOff, isCutOff := answer.Fault()
	switch {
	case foreign:
		return m, Fault{
			Cause:  fmt.Sprintf("is in another cluster: its cluster ID is %s, not %s", ID(status.Header.ClusterId), a.ClusterID),
			Remedy: "find out which of the two has your data, then run `etcdgen member reset` for each member of the other",
		}
	case isCutOff:
		return m, cutOff
	case entry == nil || entry.ID != status.Header.MemberId:
		return m, Fault{Cause: "runs under an ID that the cluster does not list", Remedy: "if that lasts, run " + reset}
	case status.IsLearner || entry.IsLearner:
		m.State = Learner
		return m, Fault{Cause: "is still a learner", Remedy: "it is promoted once it has caught up; if it stays one, see `journalctl -u etcd-promote` on it"}
	}
	m.State = Voter
	if m.Leader = status.Leader == entry.ID; m.Leader {
		a.Leader = m.Name
	}
	if listing(answer.Members) != listing(a.reference.Members) {
		return m, Fault{Cause: "has another member list than " + a.reference.Member, Remedy: "if that lasts, run " + reset}
	}
	return m, Fault{}
}

func (a *assessment) addFigures(m *Member, status *pb.StatusResponse, foreign bool) {
	m.Answered, m.Version, m.Revision = true, status.Version, status.Header.Revision
	configured, _ := strconv.ParseInt(a.cluster.Etcd.Options["quota-backend-bytes"], 10, 64) // 0 if unset
	m.DBSize, m.DBSizeInUse, m.Quota = status.DbSize, status.DbSizeInUse, max(cmp.Or(status.DbSizeQuota, configured, defaultQuota), 0)
	if foreign {
		return
	}
	newest := status.RaftAppliedIndex
	for _, other := range a.answers {
		if other.Status != nil && ID(other.Status.Header.ClusterId) == a.ClusterID {
			newest = max(newest, other.Status.RaftIndex)
		}
	}
	m.RaftLag = new(newest - status.RaftAppliedIndex)
}

func listing(members []*pb.Member) string {
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = fmt.Sprint(m.ID, m.PeerURLs)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// A status lists alarms as text. Unlike the alarm API, it needs no quorum.
var alarmText = regexp.MustCompile(`(?:memberID:(\d+)\s+)?alarm:(\w+)`)

func (a *assessment) addAlarms() {
	for _, match := range alarmText.FindAllStringSubmatch(strings.Join(a.reference.Status.GetErrors(), "\n"), -1) {
		id, _ := strconv.ParseUint(match[1], 10, 64)
		a.Alarms = append(a.Alarms, Alarm{Kind: match[2], MemberID: ID(id)})
		name, remedy := "", "run `etcdctl alarm disarm`, since the member that raised it is gone"
		for _, m := range a.Where(func(m Member) bool { return m.ID == ID(id) }) {
			name, remedy = m.Name, fmt.Sprintf("run `etcdgen member reset %s %s`", a.cluster.File, m.Name)
		}
		if match[2] == NoSpace {
			remedy = fmt.Sprintf("run `etcdgen defrag %s`", a.cluster.File)
		}
		a.fault(name, "the alarm "+match[2]+" is raised, and the cluster takes no writes", remedy)
	}
}
