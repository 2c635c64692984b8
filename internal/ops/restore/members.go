package restore

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// addMachinesMembers adds to a report without a quorum the members that only the machines list. The file may
// be older or shorter than the cluster, and those members may be a quorum that goes on serving the old data.
func addMachinesMembers(ctx context.Context, f *fleet.Fleet, report *health.Report, record credentials.Record) {
	if report.Quorum {
		return
	}
	machines := f.Machines.Reached()
	add := func(name, url string) {
		isKnown := slices.ContainsFunc(report.Members, func(m health.Member) bool { return m.Name == name || m.PeerURL == url })
		isRenamed := slices.ContainsFunc(machines, func(m *fleet.Machine) bool { return m.State.Name() == name })
		// A member is revoked only once it is out of the cluster.
		own := record.Where(func(e credentials.Entry) bool { return e.Member == name })
		isOut := len(own) > 0 && !slices.ContainsFunc(own, func(e credentials.Entry) bool { return e.State != credentials.Revoked })
		if name != "" && !isKnown && !isRenamed && !isOut {
			report.Members = append(report.Members, health.Member{Name: name, PeerURL: url})
		}
	}
	for _, m := range machines {
		for entry := range strings.SplitSeq(m.State.Cluster[member.MembersVar], ",") {
			name, url, _ := strings.Cut(entry, "=")
			add(name, url)
		}
		if m.State.HasData && m.State.Active && !report.Member(m.Name).Answered {
			for _, peer := range m.Session.Peers(ctx, m.State) {
				add(peer.Name, strings.Join(peer.PeerURLs, ","))
			}
		}
	}
}

// isReplaced reports whether a restore holds the member, and the recorded cluster has gone on without it.
func isReplaced(s observed.State, recorded member.Lineage) bool {
	note := s.Restore.Note
	return s.HeldByRestore() && note != nil && (note.Predates(recorded) || note.EarlierHold == member.HeldAsForeign)
}

// hasMoved reports whether the member's data may have moved, and no cluster has since started without it.
func (j *Job) hasMoved(s observed.State) bool {
	return s.MovedByRestore() && (!j.report.RecordedHasStarted(j.participants.states()) || !isReplaced(s, j.report.Recorded))
}

// stopMember stops and holds it. It keeps what an earlier, unfinished restore knew of it.
func (j *Job) stopMember(ctx context.Context, p *fleet.Machine) error {
	hold, n := member.HeldForRestore, j.note
	switch {
	case !p.State.HeldByRestore():
		n.EarlierHold, n.WasStopped = p.State.Hold, !p.State.Active
	case j.hasMoved(p.State):
		hold = member.HeldForRestoredData
	case isReplaced(p.State, j.report.Recorded):
		n.EarlierHold = member.HeldAsForeign
	case p.State.Restore.Note != nil:
		n.EarlierHold, n.WasStopped = p.State.Restore.Note.EarlierHold, p.State.Restore.Note.WasStopped
	default:
		n.EarlierHold, n.WasStopped = "", false
	}
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return p.Session.StopForRestore(ctx, hold, string(text))
}

// participants are the machines that a restore works on.
type participants []*fleet.Machine

func (ps participants) where(test func(observed.State) bool) participants {
	return slices.DeleteFunc(slices.Clone(ps), func(p *fleet.Machine) bool { return !test(p.State) })
}

func (ps participants) named(name string) *fleet.Machine {
	for _, p := range ps {
		if p.Name == name {
			return p
		}
	}
	return nil
}

func (ps participants) names() string {
	var names []string
	for _, p := range ps {
		names = append(names, p.Name)
	}
	return strings.Join(names, ", ")
}

func (ps participants) states() (states []observed.State) {
	for _, p := range ps {
		states = append(states, p.State)
	}
	return states
}

// gather finds the reached members of the file, and the unlisted ones that the cluster or a
// note knows. unlisted maps each of those to why it cannot be reached, or nil.
func gather(
	ctx context.Context, f *fleet.Fleet, report *health.Report,
) (ps participants, unlisted map[string]error, err error) {
	ps = f.Machines.Reached()
	if err := fleet.Refresh(ctx, ps); err != nil {
		return nil, nil, err
	}
	// A stopped cluster lists nobody.
	if held := observed.LatestNote(ps.where(observed.State.HeldByRestore).states()); held != nil && !report.Quorum {
		for name, url := range held.Unlisted {
			if report.Member(name).Name == "" {
				report.Members = append(report.Members, health.Member{Name: name, PeerURL: url})
			}
		}
	}
	unlisted = map[string]error{}
	for _, seen := range report.Where(func(m health.Member) bool { return !m.InFile }) {
		m, err := f.Machines.KeepUnlisted(ctx, seen)
		if unlisted[seen.Name] = err; err == nil {
			ps = append(ps, m)
		}
	}
	return ps, unlisted, fleet.Each(ps, func(p *fleet.Machine) error { return p.State.Restore.Err })
}

// clusterID is the ID that etcd gives to a cluster that starts with one member. It is
// needed in advance, so that the cluster is recorded before it serves.
func clusterID(peerURL, token string) member.ID {
	memberID := sha1.Sum([]byte(peerURL + token))
	sum := sha1.Sum(memberID[:8])
	return member.ID(binary.BigEndian.Uint64(sum[:8]))
}
