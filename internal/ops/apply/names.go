package apply

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// waitForDNS waits until the member and its peers would find each other after
// its restart. Open connections hide a wrong record until then.
func (e *executor) waitForDNS(ctx context.Context, n *Node, m *fleet.Machine, u Update) error {
	next := n.State.NextAddress()
	if u.switchesNetwork() {
		next = n.IP
	}
	if next != n.State.Address() || n.changesPeerURL() {
		if err := e.writeHosts(ctx, e.nodes, n.Name); err != nil {
			return err
		}
	}
	if !e.report.Quorum || !n.State.HasData || !next.IsValid() {
		return nil
	}
	logged := ""
	return e.progress.Wait(ctx, func() error {
		err := e.checkNames(ctx, m, n.Cluster.Host(n.Member), next)
		if err != nil && err.Error() != logged {
			logged = err.Error()
			e.progress.Logf("%s: waiting: %s", n.Name, problem.OneLine(err))
		}
		return err
	})
}

// checkNames fails unless the serving voters find m at that address, and it finds them at theirs.
func (e *executor) checkNames(ctx context.Context, m *fleet.Machine, host string, address netip.Addr) error {
	for _, peer := range e.machines.Reached() {
		voter := e.report.Member(peer.Name)
		if peer == m || voter.State != health.Voter {
			continue
		}
		if err := checkName(ctx, peer, host, address); err != nil {
			return err
		}
		if err := checkName(ctx, m, hostOf(voter.PeerURL), peer.State.Address()); err != nil {
			return err
		}
	}
	return nil
}

func checkName(ctx context.Context, on *fleet.Machine, host string, want netip.Addr) error {
	if _, err := netip.ParseAddr(host); err == nil || !want.IsValid() {
		return nil
	}
	found, err := on.Session.Resolve(ctx, host)
	if err != nil || slices.Contains(found[host], want) {
		return fleet.Permanent(on.Wrap(err))
	}
	result := "does not resolve"
	if len(found[host]) > 0 {
		result = "resolves to " + found[host][0].String()
	}
	return problem.New(fmt.Sprintf("on %s, %s %s", on.Name, host, result), fmt.Sprintf("point that record at %s now", want))
}

// writeHosts brings every /etc/hosts of ours to the addresses that the members have
// in view, and to the declared one of the member that is about to move.
func (e *executor) writeHosts(ctx context.Context, view Nodes, moving string) error {
	texts := map[string]string{}
	for _, n := range e.nodes.reached() {
		if text := n.hostsNow(view, e.report, moving); n.Hosts != "" && text != n.State.Hosts {
			texts[n.Name] = text
		}
	}
	return fleet.Each(e.machines.Reached(), func(m *fleet.Machine) error {
		text, differs := texts[m.Name]
		if !differs {
			return nil
		}
		if err := m.Session.WriteHosts(ctx, text); err != nil {
			return err
		}
		return e.nodes.named(m.Name).refresh(ctx, m)
	})
}

// undoHosts points every /etc/hosts back at the address that a member had before its update.
func (e *executor) undoHosts(ctx context.Context, n *Node, earlier netip.Addr) error {
	if n.Hosts == "" || !earlier.IsValid() {
		return nil
	}
	was := *n
	was.State.Listen = member.Env{member.PrivateIPVar: earlier.String()}
	view := slices.Clone(e.nodes)
	view[slices.Index(e.nodes, n)] = &was
	return e.writeHosts(ctx, view, "")
}

// finishHosts drops the names that the cluster no longer uses, or our whole file.
func (e *executor) finishHosts(ctx context.Context) error {
	e.report = e.etcd.Observe(ctx)
	if err := e.writeHosts(ctx, e.nodes, ""); err != nil {
		return err
	}
	for _, m := range e.machines.Reached() {
		if n := e.nodes.named(m.Name); n.dropsHosts() {
			if err := e.dropHosts(ctx, n, m); err != nil {
				return m.Wrap(err)
			}
		}
	}
	return nil
}

func (e *executor) dropHosts(ctx context.Context, n *Node, m *fleet.Machine) error {
	if err := m.Session.WriteHosts(ctx, member.LocalHosts); err != nil {
		return err
	}
	for _, peer := range e.machines.Reached() {
		voter := e.report.Member(peer.Name)
		if !voter.Votes {
			continue
		}
		if err := checkName(ctx, m, hostOf(voter.PeerURL), peer.State.Address()); err != nil {
			return errors.Join(fmt.Errorf("keeps its %s, because without it: %w", member.Hosts, err),
				m.Session.WriteHosts(ctx, n.State.Hosts))
		}
	}
	return nil
}
