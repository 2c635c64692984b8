package apply

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// update takes one member from its files to the render's, or back to where it was.
func (r *run) update(ctx context.Context, s *Subject, m *fleet.Machine) error {
	if err := r.awaitDisk(ctx, s, m); err != nil {
		return err
	}
	change := s.change(r.report.Member(s.Name))
	if change.Restart {
		if err := r.gate(ctx, s, m); err != nil {
			return err
		}
		change = s.change(r.report.Member(s.Name))
	}
	u := &update{run: r, subject: s, machine: m, earlierURL: s.State.EarlierPeerURL(), earlierAddress: s.State.Address()}
	// An earlier run may have restarted it on the files that are now in doubt.
	u.restarted = change.Restart && len(change.Pending) > 0
	if err := u.forward(ctx, change); err != nil {
		return u.back(ctx, err)
	}
	if err := m.Commit(ctx); err != nil {
		return err
	}
	r.Say("%s: done", s.Name)
	return s.look(ctx, m)
}

func (r *run) awaitDisk(ctx context.Context, s *Subject, m *fleet.Machine) error {
	return r.AwaitWithin(ctx, time.Minute, func() error {
		if err := s.look(ctx, m); err != nil || !s.State.Unmounted {
			return fleet.Final(err)
		}
		return problem.New("its data disk is not mounted", "see `journalctl -u etcd-disk` on it")
	})
}

// gate looks at the cluster afresh, and waits a little for it to allow a restart.
func (r *run) gate(ctx context.Context, s *Subject, m *fleet.Machine) error {
	if !s.State.HasData {
		return nil
	}
	// In an outage, each question waits out its time. One that does not serve has nothing to lose.
	if !r.report.Quorum && !r.revived && !r.report.Member(s.Name).Answered && (!s.State.Active || !m.Serves(ctx, s.State)) && !s.moves() {
		return mayRestart(s, r.subjects, r.report)
	}
	if r.revived || r.stirred {
		r.revived, r.stirred = false, false
		_ = r.AwaitWithin(ctx, fleet.SettleTime, func() error { return r.observeQuorum(ctx) }) // judged below
	}
	return r.AwaitWithin(ctx, fleet.SettleTime, func() error {
		report := r.Observe(ctx)
		// A quorum that goes missing during a run is no licence to restart the rest.
		if r.report.Quorum && !report.Quorum {
			return report.NoQuorum()
		}
		r.report = report
		// Silence is no proof that it is down: the fault may lie in the way there.
		if !r.report.Quorum && s.State.Active && m.Serves(ctx, s.State) {
			return problem.New("it serves, but etcdgen cannot ask it: "+r.report.FaultOf(s.Name).Cause, "choose another route with --via, and check the secrets file")
		}
		return mayRestart(s, r.subjects, r.report)
	})
}

func (r *run) install(ctx context.Context, m *fleet.Machine, change Change) error {
	if err := m.Install(ctx, change.Write, change.Remove); err != nil {
		return err
	}
	if err := m.Settle(ctx); err != nil {
		return err
	}
	if login := m.Login; change.touches(is(sshKeysPath)) && login.Host != "" {
		login.Fresh = true
		session, err := remote.Open(ctx, login)
		if err != nil {
			return problem.New("the new sshKeys would lock you out: "+err.Error(), "keep a key that you have among them")
		}
		defer session.Close()
	}
	return nil
}

// An update is one member's, while it can still be taken back.
type update struct {
	*run
	subject        *Subject
	machine        *fleet.Machine
	earlierURL     string
	earlierAddress netip.Addr
	restarted      bool
}

func (u *update) forward(ctx context.Context, change Change) error {
	s, m := u.subject, u.machine
	if err := u.install(ctx, m, change); err != nil {
		return err
	}
	// Only now does an address that is found at boot show.
	planned := change.Restart
	if err := s.look(ctx, m); err != nil {
		return err
	}
	if change = s.change(u.report.Member(s.Name)); !planned && !change.Restart && !change.Network {
		return nil
	}

	if err := u.awaitNames(ctx, s, change); err != nil {
		return err
	}
	err := u.AwaitWithin(ctx, fleet.SettleTime, func() error {
		if !s.State.HasData || planned && !u.report.Quorum {
			return nil
		}
		// Again, since waiting for DNS may have taken minutes.
		if err := u.gate(ctx, s, m); err != nil {
			return fleet.Final(err)
		}
		if err := u.HandOver(ctx, u.report, s.Name); err != nil {
			return err
		}
		return u.tellPeerURL(ctx, s.Cluster.PeerURL(s.Member))
	})
	if err != nil {
		return err
	}
	return u.restart(ctx, change.Network, s.Cluster.PeerURL(s.Member))
}

// tellPeerURL does nothing if the cluster has that URL, or cannot be told.
func (u *update) tellPeerURL(ctx context.Context, url string) error {
	seen := u.report.Member(u.subject.Name)
	if !u.report.Quorum || seen.ID == 0 || seen.PeerURL == url {
		return nil
	}
	err := u.Request(ctx, u.report, seen.Name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberUpdate(ctx, uint64(seen.ID), []string{url})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot change its peer URL: %w", err)
	}
	u.Say("%s: is now at %s", seen.Name, url)
	return nil
}

// restart waits for the member to come back, if there is a cluster to come back to.
func (u *update) restart(ctx context.Context, network bool, peerURL string) error {
	s, m := u.subject, u.machine
	u.Say("%s: restarting", s.Name)
	u.HangUp(m)
	u.restarted = true
	var err error
	if network {
		err = u.switchNetwork(ctx, m)
	} else {
		err = m.Restart(ctx)
	}
	_, refused := errors.AsType[*remote.Refusal](err)
	switch {
	// A new machine may not have its address yet. systemd goes on trying, and it keeps its keys.
	case !s.State.HasData && s.State.Hold == "" && (err == nil || refused):
		u.awaitLater(m)
		return nil
	case err != nil || s.State.Hold != "":
		return err
	case !u.report.Quorum && len(u.subjects) > 1:
		u.awaitLater(m)
		u.stirred = true
		return u.AwaitMember(ctx, m, func() error {
			if !m.Listens(ctx, m.State) {
				return errors.New("etcd does not listen")
			}
			return nil
		})
	}
	if err := u.AwaitServing(ctx, m); err != nil {
		return fmt.Errorf("did not come back: %w", err)
	}
	if u.report.Quorum && peerURL == u.earlierURL && peerURL == s.State.PeerURL() {
		return nil
	}
	// A lone member could not be told before, and one that went back has not been.
	return u.AwaitWithin(ctx, fleet.SettleTime, func() error {
		if err := u.observeQuorum(ctx); err != nil {
			return err
		}
		return u.tellPeerURL(ctx, peerURL)
	})
}

// networkGrace is how long a member may be cut off from everyone before it goes back by itself.
const networkGrace = 90 * time.Second

func (r *run) switchNetwork(ctx context.Context, m *fleet.Machine) error {
	var peers []netip.AddrPort
	for _, other := range r.Reached() {
		if _, port := other.State.PeerListener(); other != m && other.State.Address().IsValid() {
			peers = append(peers, netip.AddrPortFrom(other.State.Address(), uint16(port)))
		}
	}
	grace := min(networkGrace, r.Timeout/3)
	if err := m.SwitchNetwork(ctx, grace, peers); err != nil {
		return err
	}
	// Long enough to see it go back: each way has steps that may take a minute.
	if err := r.Rejoin(ctx, m, max(r.Timeout, grace+3*time.Minute)); err != nil {
		return fmt.Errorf("cannot log in after the change of its network: %w", err)
	}
	if len(m.State.Pending) == 0 {
		return errors.New("the new network settings cut it off, and it has gone back to the earlier ones")
	}
	return nil
}

// back restores the member's earlier files after a failure, and says how that went.
func (u *update) back(ctx context.Context, cause error) error {
	if err := u.undo(ctx); err != nil {
		return fmt.Errorf("%w\n%s: going back to its earlier files failed too: %w", cause, u.subject.Name,
			problem.New(err.Error(), "see `etcdgen status`, mend the cause, and apply again"))
	}
	return fmt.Errorf("%w\n%s has its earlier files again, and the run stopped there", cause, u.subject.Name)
}

func (u *update) undo(ctx context.Context) error {
	s, m := u.subject, u.machine
	if !m.Reached() {
		return errors.New("there is no way in")
	}
	if err := s.look(ctx, m); err != nil {
		return err
	}
	pending := s.State.Pending
	if len(pending) > 0 {
		u.Say("%s: going back to its earlier files", s.Name)
		if err := errors.Join(m.PutBack(ctx), m.Settle(ctx), m.Refresh(ctx)); err != nil {
			return err
		}
	}
	if err := u.undoNames(ctx, s, u.earlierAddress); err != nil {
		return err
	}
	if u.report.Quorum && s.moves() && u.observeQuorum(ctx) == nil {
		if err := u.tellPeerURL(ctx, u.earlierURL); err != nil {
			return err
		}
	}
	if u.restarted && len(pending) > 0 {
		// It may serve on the files in doubt, and then the others must be able to spare it.
		if _, down := u.Ask(ctx, m).Fault(); !down {
			if err := u.gate(ctx, s, m); err != nil {
				return err
			}
		}
		if err := u.restart(ctx, slices.ContainsFunc(pending, is(networkPaths...)), u.earlierURL); err != nil {
			return errors.Join(err, u.commitIfReached(ctx))
		}
	}
	return m.Commit(ctx)
}

func (u *update) commitIfReached(ctx context.Context) error {
	if !u.machine.Reached() {
		return nil
	}
	return u.machine.Commit(ctx)
}
