package executor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// waitForDNS waits until the member and its peers would find each other after
// its restart. Open connections hide a wrong record until then.
func (e *executor) waitForDNS(ctx context.Context, n *planner.Node, u planner.Update) error {
	next := n.State.NextAddress()
	if u.SwitchesNetwork() {
		next = n.IP
	}
	if next != n.State.Address() || n.ChangesPeerURL() {
		if err := e.writeHosts(ctx, e.nodes, n.Name); err != nil {
			return err
		}
	}
	if !e.report.Quorum || !n.State.HasData || !next.IsValid() {
		return nil
	}
	logged := ""
	return e.progress.Wait(ctx, func() error {
		err := e.checkNames(ctx, n, n.Cluster.Host(n.Member), next)
		if err != nil && err.Error() != logged {
			logged = err.Error()
			e.progress.Logf("%s: waiting: %s", n.Name, problem.OneLine(err))
		}
		return err
	})
}

// checkNames fails unless the serving voters find the member at that address, and it finds them at theirs.
func (e *executor) checkNames(ctx context.Context, n *planner.Node, host string, address netip.Addr) error {
	for _, peer := range e.nodes.Reached() {
		voter := e.report.Member(peer.Name)
		if peer == n || voter.State != health.Voter {
			continue
		}
		if err := e.checkName(ctx, peer, host, address); err != nil {
			return err
		}
		if err := e.checkName(ctx, n, planner.HostOf(voter.PeerURL), peer.State.Address()); err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) checkName(ctx context.Context, n *planner.Node, host string, want netip.Addr) error {
	if _, err := netip.ParseAddr(host); err == nil || !want.IsValid() {
		return nil
	}
	found, err := e.machine(n).Resolve(ctx, host)
	if err != nil || slices.Contains(found, want) {
		return fleet.Permanent(on(n, err))
	}
	result := "does not resolve"
	if len(found) > 0 {
		result = "resolves to " + found[0].String()
	}
	return problem.New(fmt.Sprintf("on %s, %s %s", n.Name, host, result), fmt.Sprintf("point that record at %s now", want))
}

// writeHosts brings every /etc/hosts of ours to the addresses that the members have
// in view, and to the declared one of the member that is about to move.
func (e *executor) writeHosts(ctx context.Context, view planner.Nodes, moving string) error {
	texts := map[string]string{}
	for _, n := range e.nodes.Reached() {
		if text := n.HostsNow(view, e.report, moving); n.Hosts != "" && text != n.State.Hosts {
			texts[n.Name] = text
		}
	}
	return each(e.nodes.Reached(), func(n *planner.Node) error {
		text, differs := texts[n.Name]
		if !differs {
			return nil
		}
		if err := e.machine(n).WriteHosts(ctx, text); err != nil {
			return err
		}
		return e.machine(n).Refresh(ctx)
	})
}

// undoHosts points every /etc/hosts back at the address that a member had before its update.
func (e *executor) undoHosts(ctx context.Context, n *planner.Node, earlier netip.Addr) error {
	if n.Hosts == "" || !earlier.IsValid() {
		return nil
	}
	was := *n
	was.State.Listen = member.Env{member.PrivateIPVar: earlier.String()}
	view := slices.Clone(e.nodes)
	view[slices.Index(e.nodes, n)] = &was
	return e.writeHosts(ctx, view, "")
}

// checkEarlierName fails if DNS has followed a move that is being undone. Only the user can change the record back.
func (e *executor) checkEarlierName(ctx context.Context, n *planner.Node, before observed.State, earlier netip.Addr) error {
	moves := n.IP.IsValid() && n.IP != earlier || before.Address().IsValid() && before.Address() != earlier
	if !before.HasData || !earlier.IsValid() || !moves {
		return nil
	}
	err := e.checkNames(ctx, n, planner.HostOf(before.EarlierPeerURL()), earlier)
	if err != nil {
		// At once, since a restart then waits for the member.
		e.progress.Logf("%s: %s", n.Name, problem.OneLine(err))
	}
	return err
}

// finishHosts drops the names that the cluster no longer uses, or our whole file.
func (e *executor) finishHosts(ctx context.Context) error {
	e.report = e.cluster.Observe(ctx)
	if err := e.writeHosts(ctx, e.nodes, ""); err != nil {
		return err
	}
	for _, n := range e.nodes.Reached().Where((*planner.Node).DropsHosts) {
		if err := e.dropHosts(ctx, n); err != nil {
			return on(n, err)
		}
	}
	return nil
}

func (e *executor) dropHosts(ctx context.Context, n *planner.Node) error {
	if err := e.machine(n).WriteHosts(ctx, n.PlainHosts()); err != nil {
		return err
	}
	for _, peer := range e.nodes.Reached() {
		voter := e.report.Member(peer.Name)
		if !voter.Votes {
			continue
		}
		if err := e.checkName(ctx, n, planner.HostOf(voter.PeerURL), peer.State.Address()); err != nil {
			return errors.Join(fmt.Errorf("keeps its %s, because without it: %w", member.Hosts, err),
				e.machine(n).WriteHosts(ctx, n.State.Hosts))
		}
	}
	if err := e.machine(n).Refresh(ctx); err != nil {
		return err
	}
	return errors.Join(e.writeAlone(ctx, n), e.machine(n).Refresh(ctx)) // for the record
}

// restartUpdated also waits until all the others have followed a member that moves. It serves as soon as the leader
// has, but each etcd remembers /etc/hosts for five seconds, and may still be dialling the earlier address. The
// next restart would then leave a majority that is not connected.
func (e *executor) restartUpdated(ctx context.Context, n *planner.Node, u planner.Update) error {
	moves := u.SwitchesNetwork() || n.State.NextAddress() != n.State.Address() || u.PeerURL != ""
	if err := e.restart(ctx, n, u.Changed, u.PeerURL); err != nil || !moves || !e.report.Quorum || !n.State.HasData || n.IsHeld() {
		return err
	}
	return e.machine(n).Await(ctx, IsConnected)
}
