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
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

// update carries out one member's update, or rolls it back.
func (e *executor) update(ctx context.Context, n *Node, m *fleet.Machine, u Update) error {
	// An earlier run may have restarted it on the files that are now in doubt.
	owesRestart := n.postponed != nil && n.owesRestart()
	undo := rollback{before: n.State, restart: owesRestart || u.Restart == Restart && len(u.Resumed) > 0}

	if u.LiftHold {
		if err := m.Session.LiftHold(ctx); err != nil {
			return err
		}
	}
	// A restart puts certificates to the test by itself.
	testsCertificates := u.Restart != Restart && slices.ContainsFunc(u.Write, isTLS) && n.State.HasData &&
		n.State.Active && m.Session.Serves(ctx, n.State)

	changesButane := !u.Butane.isEmpty() || slices.ContainsFunc(u.Resumed, n.isUsers)
	served := changesButane && e.report.Quorum && e.report.Member(n.Name).Answered

	err := n.install(ctx, m, u)
	if err == nil {
		err = e.changeUnits(ctx, m, u.Butane.Units)
	}
	if err == nil && changesButane {
		if err = checkLogin(ctx, m); err != nil {
			err = problem.New("the new Butane would lock you out: "+err.Error(), "check what it changes of SSH, sudo and the firewall")
		}
	}
	if err == nil {
		err = n.refresh(ctx, m)
	}
	if err == nil && served && u.Restart != Restart {
		err = e.checkStillServes(ctx, m)
	}
	undo.served = served
	if err == nil && testsCertificates {
		err = e.checkNewCertificates(ctx, m)
	}
	if err != nil {
		return e.rollBack(ctx, n, m, undo, err)
	}
	if u.Restart == Restart || u.switchesNetwork() || u.Restart == RestartIfAddressChanges && n.hasNewListenAddresses() {
		if err := e.prepareRestart(ctx, n, m, u); err != nil {
			return e.rollBack(ctx, n, m, undo, err)
		}
		undo.restart = true
		if err := e.restart(ctx, n, m, u.Changed, u.PeerURL); err != nil {
			return e.rollBack(ctx, n, m, undo, err)
		}
	}
	if owesRestart {
		return n.refresh(ctx, m)
	}
	return n.commit(ctx, m)
}

// commit ends an update that has been seen to work.
func (n *Node) commit(ctx context.Context, m *fleet.Machine) error {
	if err := m.Session.Commit(ctx); err != nil {
		return err
	}
	if err := n.refresh(ctx, m); err != nil {
		return err
	}
	return n.writeOwned(ctx, m)
}

func (e *executor) waitForDisk(ctx context.Context, n *Node, m *fleet.Machine) error {
	if m.State.Unmounted {
		if err := awaitDisk(ctx, e.progress, m); err != nil {
			return err
		}
	}
	return n.refresh(ctx, m)
}

// install puts the files in place, and does all that they require but for restarting etcd and the user's units.
func (n *Node) install(ctx context.Context, m *fleet.Machine, u Update) error {
	staged, err := n.stageButane(ctx, m, u.Butane)
	if err != nil {
		return err
	}
	write := u.Write
	if u.Butane.Record != "" {
		write = append(slices.Clip(write), render.ButaneRecordFile(u.Butane.Record))
	}
	if err := m.Session.Install(ctx, write, u.Remove, staged...); err != nil {
		return err
	}
	if err := m.Session.Activate(ctx, u.Changed); err != nil {
		return err
	}
	if u.touches(member.SSHKeys) {
		if err := checkLogin(ctx, m); err != nil {
			return problem.New("the new sshKeys would lock you out: "+err.Error(), "keep a key that you have among them")
		}
	}
	return nil
}

// prepareRestart makes sure that the member will be found after its restart, and that it is not the leader.
func (e *executor) prepareRestart(ctx context.Context, n *Node, m *fleet.Machine, u Update) error {
	if err := n.checkAddressIsPlanned(); err != nil {
		return err
	}
	if err := e.waitForDNS(ctx, n, m, u); err != nil {
		return err
	}
	// A restart that was allowed without a quorum has nobody to check with.
	if !n.State.HasData || u.Restart == Restart && !e.report.Quorum {
		return nil
	}
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		// Again, since waiting for DNS may have taken minutes.
		if err := e.waitUntilSafeToRestart(ctx, n, m); err != nil {
			return fleet.Permanent(err)
		}
		if err := e.etcd.TransferLeadership(ctx, e.report, n.Name); err != nil {
			return err
		}
		return e.updatePeerURL(ctx, n.Name, u.PeerURL)
	})
}

// updatePeerURL does nothing if there is no URL, or the cluster has it or cannot be told.
func (e *executor) updatePeerURL(ctx context.Context, name, url string) error {
	seen := e.report.Member(name)
	if url == "" || !e.report.Quorum || seen.ID == 0 || seen.PeerURL == url {
		return nil
	}
	err := e.etcd.Send(ctx, e.report, name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberUpdate(ctx, uint64(seen.ID), []string{url})
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot change its peer URL: %w", err)
	}
	e.progress.Logf("%s: is now at %s", name, url)
	return nil
}

// restart waits for the member to come back, if there is a cluster to come back
// to. The cluster is then told the peer URL, if there is one and it does not have it.
func (e *executor) restart(
	ctx context.Context, n *Node, m *fleet.Machine, changed member.ChangedFiles, peerURL string,
) error {
	e.progress.Logf("%s: restarting", n.Name)
	e.etcd.Disconnect(n.Name)
	n.restartedSinceRights = true
	var err error
	switch {
	case changed.Address().SwitchesNetwork():
		err = e.switchNetwork(ctx, m, changed)
	case !n.State.Active && !n.isHeld():
		err = m.Session.Release(ctx) // it may be disabled too
	default:
		err = m.Session.Restart(ctx)
	}
	switch {
	case !n.State.HasData && !n.isHeld() && (err == nil || mayYetStart(err)):
		e.waitLater(m)
		return nil
	case err != nil || n.isHeld():
		return err
	case !e.report.Quorum && len(e.nodes) > 1:
		e.waitLater(m)
		return fleet.WaitForMember(ctx, e.progress, m, func() error {
			if !m.Session.Listens(ctx, m.State) {
				return errors.New("etcd does not listen")
			}
			return nil
		})
	}
	if err := e.etcd.WaitUntilServing(ctx, m); err != nil {
		return fmt.Errorf("did not come back: %w", err)
	}
	if e.report.Quorum && peerURL == "" {
		return nil
	}
	// A lone member could not be told before, and one that was rolled back has not been.
	return e.progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := e.observeQuorum(ctx); err != nil {
			return err
		}
		return e.updatePeerURL(ctx, n.Name, peerURL)
	})
}

// mayYetStart is for a new machine, which may not have its address yet. systemd goes on trying, and it keeps its keys.
func mayYetStart(err error) bool {
	_, failedToStart := errors.AsType[*remote.CommandError](err)
	return failedToStart
}

// networkGrace is how long a member may be cut off from everyone before it rolls back by itself.
const networkGrace = 90 * time.Second

func (e *executor) switchNetwork(ctx context.Context, m *fleet.Machine, changed member.ChangedFiles) error {
	var peers []netip.AddrPort
	for _, other := range e.machines.Reached() {
		if _, port := other.State.PeerListener(); other != m && other.State.Address().IsValid() {
			peers = append(peers, netip.AddrPortFrom(other.State.Address(), uint16(port)))
		}
	}
	grace := min(networkGrace, e.progress.Timeout/3)
	if err := m.Session.SwitchNetwork(ctx, changed, grace, peers); err != nil {
		return err
	}
	// Long enough to see it roll back: each way has steps that may take a minute.
	if err := e.machines.Reconnect(ctx, m, max(e.progress.Timeout, grace+3*time.Minute)); err != nil {
		return fmt.Errorf("cannot log in after the change of its network: %w", err)
	}
	if len(m.State.Pending) == 0 {
		return errors.New("the new network settings cut it off, and it has gone back to the earlier ones")
	}
	return nil
}
