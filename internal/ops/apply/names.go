package apply

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// awaitNames waits until the member and its peers would find each other after
// its restart. Open connections hide a wrong record until then.
func (r *run) awaitNames(ctx context.Context, s *Subject, change Change) error {
	next := s.State.NextAddress()
	if change.Network {
		next = s.IP
	}
	if next != s.State.Address() || s.moves() {
		if err := r.writeHosts(ctx, s.Name); err != nil {
			return err
		}
	}
	if !r.report.Quorum || !s.State.HasData || !next.IsValid() {
		return nil
	}
	said := ""
	return r.Await(ctx, func() error {
		err := r.checkNames(ctx, r.Machine(s.Name), s.Cluster.Host(s.Member), next)
		if err != nil && err.Error() != said {
			said = err.Error()
			r.Say("%s: waiting: %s", s.Name, problem.OneLine(err))
		}
		return err
	})
}

// checkNames fails unless the serving voters find m at that address, and it finds them at theirs.
func (r *run) checkNames(ctx context.Context, m *fleet.Machine, host string, address netip.Addr) error {
	for _, voter := range r.report.Serving() {
		peer := r.Machine(voter.Name)
		if peer == nil || peer == m || !peer.Reached() {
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
	found, err := on.Resolve(ctx, host)
	if err != nil || slices.Contains(found[host], want) {
		return fleet.Final(on.Blame(err))
	}
	gives := "does not resolve"
	if len(found[host]) > 0 {
		gives = "resolves to " + found[host][0].String()
	}
	return problem.New(fmt.Sprintf("on %s, %s %s", on.Name, host, gives), fmt.Sprintf("point that record at %s now", want))
}

// writeHosts brings every /etc/hosts of ours to the members' present addresses,
// and to the declared one of the member that is about to move.
func (r *run) writeHosts(ctx context.Context, moving string) error {
	texts := map[string]string{}
	for _, s := range reached(r.subjects) {
		if text := s.hostsNow(r.subjects, r.report, moving); s.Hosts != "" && text != s.State.Hosts {
			texts[s.Name] = text
		}
	}
	return fleet.Each(r.Reached(), func(m *fleet.Machine) error {
		text, differs := texts[m.Name]
		if !differs {
			return nil
		}
		if err := m.WriteHosts(ctx, text); err != nil {
			return err
		}
		return find(r.subjects, m.Name).look(ctx, m)
	})
}

// undoNames points every /etc/hosts back at the address that a member had before its update.
func (r *run) undoNames(ctx context.Context, s *Subject, earlier netip.Addr) error {
	if s.Hosts == "" || !earlier.IsValid() {
		return nil
	}
	was := *s
	was.State.Listen = map[string]string{"PRIVATE_IP": earlier.String()}
	view := *r
	view.subjects = slices.Clone(r.subjects)
	view.subjects[slices.Index(r.subjects, s)] = &was
	return view.writeHosts(ctx, "")
}

// finishHosts drops the names that the cluster no longer uses, or our whole file.
func (r *run) finishHosts(ctx context.Context) error {
	r.report = r.Observe(ctx)
	if err := r.writeHosts(ctx, ""); err != nil {
		return err
	}
	for _, s := range reached(r.subjects) {
		if m := r.Machine(s.Name); s.dropsHosts() {
			if err := r.dropHosts(ctx, s, m); err != nil {
				return m.Blame(err)
			}
		}
	}
	return nil
}

func (r *run) dropHosts(ctx context.Context, s *Subject, m *fleet.Machine) error {
	if err := m.WriteHosts(ctx, localHosts); err != nil {
		return err
	}
	for _, voter := range r.report.Where(func(v health.Member) bool { return v.Votes && v.InFile }) {
		if err := checkName(ctx, m, hostOf(voter.PeerURL), r.Machine(voter.Name).State.Address()); err != nil {
			return errors.Join(fmt.Errorf("keeps its %s, because without it: %w", hostsPath, err), m.WriteHosts(ctx, s.State.Hosts))
		}
	}
	return nil
}
