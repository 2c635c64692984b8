package restore

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
)

// A note is what a restore leaves on each member from its stop until the end, so that
// another run, from any checkout, can finish or cancel it.
type note struct {
	Cluster member.Lineage `json:"cluster"`
	// First is the member that starts from the snapshot.
	First string `json:"first"`
	// Source is the snapshot's hash, or the member whose data it is.
	Source string    `json:"source"`
	Began  time.Time `json:"began"`
	// Unlisted maps the members that are not in the file to their peer URLs.
	Unlisted map[string]string `json:"unlisted,omitzero"`
	// EarlierHold is the hold that this member had before, and WasStopped says that it did not run.
	EarlierHold member.Hold `json:"earlierHold,omitzero"`
	WasStopped  bool        `json:"wasStopped,omitzero"`
	// Settings is the digest of those that it began with.
	Settings string `json:"settings,omitzero"`
}

// A participant is a machine, and what an unfinished restore has left on it.
type participant struct {
	*fleet.Machine
	unlisted bool
	// note is nil if there is none. Release 1 left none.
	note *note
	// unpacked is the ID of the cluster that its unpacked data would start.
	unpacked member.ID
}

func (p *participant) read(ctx context.Context) error {
	if err := p.Refresh(ctx); err != nil {
		return err
	}
	unpacked, text, err := p.Session.RestoreState(ctx)
	p.unpacked, p.note = unpacked, nil
	if err != nil || text == "" {
		return err
	}
	if err := json.Unmarshal([]byte(text), &p.note); err != nil {
		return fmt.Errorf("%s/restore.json is damaged; delete it: %w", member.StateDir, err)
	}
	return nil
}

func (p *participant) isHeld() bool { return p.State.Hold.IsRestore() }

// hasMoved reports whether a restore may have moved the member's data.
func (p *participant) hasMoved() bool {
	return p.State.Hold == member.HeldForRestoredData || p.isHeld() && p.note == nil && !p.State.HasData
}

// stop stops and holds the member. It keeps what an earlier, unfinished restore knew of it.
func (p *participant) stop(ctx context.Context, n note) error {
	hold := member.HeldForRestore
	switch {
	case !p.isHeld():
		n.EarlierHold, n.WasStopped = p.State.Hold, !p.State.Active
	case p.hasMoved():
		hold = member.HeldForRestoredData
	case p.note != nil:
		n.EarlierHold, n.WasStopped = p.note.EarlierHold, p.note.WasStopped
	default:
		n.EarlierHold, n.WasStopped = "", false
	}
	text, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return p.Session.StopForRestore(ctx, hold, string(text))
}

type participants []*participant

func (ps participants) where(test func(*participant) bool) (found participants) {
	for _, p := range ps {
		if test(p) {
			found = append(found, p)
		}
	}
	return found
}

func (ps participants) listed() participants {
	return ps.where(func(p *participant) bool { return !p.unlisted })
}

func (ps participants) named(name string) *participant {
	for _, p := range ps {
		if p.Name == name {
			return p
		}
	}
	return nil
}

func (ps participants) machines() (machines []*fleet.Machine) {
	for _, p := range ps {
		machines = append(machines, p.Machine)
	}
	return machines
}

func (ps participants) each(do func(*participant) error) error {
	return fleet.Each(ps.machines(), func(m *fleet.Machine) error { return do(ps.named(m.Name)) })
}

// latestNote is that of the newest unfinished restore, or nil.
func (ps participants) latestNote() (latest *note) {
	for _, p := range ps {
		if p.note != nil && (latest == nil || p.note.Cluster.Generation > latest.Cluster.Generation) {
			latest = p.note
		}
	}
	return latest
}

// close logs out of the unlisted members. The fleet closes the others.
func (ps participants) close() {
	for _, p := range ps {
		if p.unlisted {
			_ = p.Session.Close() // nothing is left to do about it
		}
	}
}

// gather finds the reached members of the file, and the unlisted ones that the cluster or a
// note knows. unlisted maps each of those to why it cannot be reached, or nil.
func gather(
	ctx context.Context, f *fleet.Fleet, report *health.Report,
) (ps participants, unlisted map[string]error, err error) {
	for _, m := range f.Machines.Reached() {
		ps = append(ps, &participant{Machine: m})
	}
	if err := ps.each(func(p *participant) error { return p.read(ctx) }); err != nil {
		return nil, nil, err
	}
	// A stopped cluster lists nobody.
	if held := ps.where((*participant).isHeld).latestNote(); held != nil && !report.Quorum {
		for name, url := range held.Unlisted {
			if report.Member(name).Name == "" {
				report.Members = append(report.Members, health.Member{Name: name, PeerURL: url})
			}
		}
	}
	unlisted = map[string]error{}
	for _, seen := range report.Where(func(m health.Member) bool { return !m.InFile }) {
		m, err := f.Machines.OpenUnlisted(ctx, seen)
		if unlisted[seen.Name] = err; err != nil {
			continue
		}
		p := &participant{Machine: m, unlisted: true}
		ps = append(ps, p)
		if err := p.read(ctx); err != nil {
			ps.close()
			return nil, nil, p.Wrap(err)
		}
	}
	return ps, unlisted, nil
}

// clusterID is the ID that etcd gives to a cluster that starts with one member. It is
// needed in advance, so that the cluster is recorded before it serves.
func clusterID(peerURL, token string) member.ID {
	memberID := sha1.Sum([]byte(peerURL + token))
	sum := sha1.Sum(memberID[:8])
	return member.ID(binary.BigEndian.Uint64(sum[:8]))
}
