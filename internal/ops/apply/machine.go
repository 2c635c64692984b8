package apply

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/executor"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A machine is the [executor.Machine] of a login.
type machine struct {
	fleet *fleet.Fleet
	*fleet.Machine
	node *planner.Node
}

func (m machine) Refresh(ctx context.Context) error {
	if err := m.Machine.Refresh(ctx); err != nil {
		return err
	}
	n := m.node
	n.State = m.State
	records, _, err := m.Session.Find(ctx, n.State.Pending, nil, n.RecordPaths())
	if err == nil {
		err = n.ReadRecord(records)
	}
	if err == nil {
		describe, read := n.Paths()
		n.Files.Found, n.Files.Now, err = m.Session.Find(ctx, n.State.Pending, describe, read)
	}
	return err
}

func (m machine) Install(ctx context.Context, u planner.Update) (err error) {
	if u.LiftHold {
		err = m.Session.LiftHold(ctx)
	}
	if err == nil && writesNetworkFiles(u) {
		err = m.Session.GuardNetwork(ctx, u.Changed, m.networkGrace(), m.peers())
	}
	if err == nil {
		err = m.Session.RememberUnits(ctx, u.Units, u.Kept...)
	}
	if err == nil {
		err = m.Session.Change(ctx, u.Files.Changes)
	}
	if err == nil {
		err = m.Session.Activate(ctx, u.Changed)
	}
	if err == nil {
		err = m.changeUnits(ctx, u.Units)
	}
	if err != nil || !u.ChangesUsersFiles() && !u.Touches(member.SSHKeys) {
		return err
	}
	if err := m.checkLogin(ctx); err != nil && u.ChangesUsersFiles() {
		return problem.New("the new Butane would lock you out: "+err.Error(), "check what it changes of SSH, sudo and the firewall")
	} else if err != nil {
		return problem.New("the new sshKeys would lock you out: "+err.Error(), "keep a key that you have among them")
	}
	return nil
}

// unitProbation is how long a unit must keep running. systemd reports most services as started before they have run at all.
const unitProbation = 2 * time.Second

// changeUnits brings the user's units in line with their files, and sees that those it starts keep running.
func (m machine) changeUnits(ctx context.Context, units []member.UnitChange) error {
	if err := m.Session.DisableUnits(ctx, units); err != nil {
		return err
	}
	var running []string
	for _, unit := range units {
		switch outcome, err := m.Session.ChangeUnit(ctx, unit, m.fleet.Progress.Timeout); {
		case err != nil:
			return err
		case outcome == remote.Started:
			m.fleet.Progress.Logf("%s: started %s", m.Name, unit.Name)
			running = append(running, unit.Name)
		case outcome == remote.Refused:
			m.fleet.Progress.Logf("%s: %s refuses a manual start or stop, so it changes at the next boot", m.Name, unit.Name)
		}
	}
	if len(running) == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(unitProbation):
		return m.Session.CheckUnits(ctx, running)
	}
}

// checkLogin logs in anew, since the open session outlives whatever would keep the next one out.
func (m machine) checkLogin(ctx context.Context) error {
	login := m.Session.Login
	if login.Host == "" {
		return nil
	}
	login.Fresh = true
	session, err := remote.Open(ctx, login)
	if err == nil {
		_ = session.Close() // that it opened is all that counts
	}
	return err
}

func (m machine) RollBack(ctx context.Context, changed member.ChangedFiles) error {
	return errors.Join(m.Session.RollBack(ctx), m.Session.Activate(ctx, changed))
}

func (m machine) Commit(ctx context.Context) error { return m.Session.Commit(ctx) }

func (m machine) Restart(ctx context.Context, changed member.ChangedFiles) (err error) {
	if err := m.Session.NoteDependentsOfEtcd(ctx); err != nil {
		return err
	}
	m.fleet.Etcd.Disconnect(m.Name)
	switch {
	case changed.Address().SwitchesNetwork():
		err = m.switchNetwork(ctx, changed)
	case !m.node.State.Active && !m.node.IsHeld():
		err = m.Session.Release(ctx) // it may be disabled too
	default:
		err = m.Session.Restart(ctx)
	}
	if _, ran := errors.AsType[*remote.CommandError](err); ran {
		return fmt.Errorf("%w: %w", executor.ErrMayYetStart, err)
	}
	return err
}

// networkGrace is how long a member may be cut off before it rolls back by itself.
func (m machine) networkGrace() time.Duration { return min(90*time.Second, m.fleet.Progress.Timeout/3) }

// writesNetworkFiles leaves out those of an earlier run, which may have been seen to work.
func writesNetworkFiles(u planner.Update) bool {
	return slices.ContainsFunc(u.Changed, func(file member.ChangedFile) bool {
		return file.Address.SwitchesNetwork() &&
			slices.ContainsFunc(u.Files.Changes, func(c member.Change) bool { return c.Path == file.Path })
	})
}

// peers are where the other members listen for this one.
func (m machine) peers() (peers []netip.AddrPort) {
	for _, other := range m.fleet.Machines.Reached() {
		if _, port := other.State.PeerListener(); other != m.Machine && other.State.Address().IsValid() {
			peers = append(peers, netip.AddrPortFrom(other.State.Address(), uint16(port)))
		}
	}
	return peers
}

func (m machine) switchNetwork(ctx context.Context, changed member.ChangedFiles) error {
	grace := m.networkGrace()
	if err := m.Session.SwitchNetwork(ctx, changed, grace, m.peers()); err != nil {
		return err
	}
	// Long enough to see it roll back: each way has steps that may take a minute.
	if err := m.fleet.Machines.Reconnect(ctx, m.Machine, max(m.fleet.Progress.Timeout, grace+3*time.Minute)); err != nil {
		return fmt.Errorf("cannot log in after the change of its network: %w", err)
	}
	if len(m.State.Pending) == 0 || m.State.WasCutOff {
		return errors.New("the new network settings cut it off, and it has gone back to the earlier ones")
	}
	return nil
}

func (m machine) Is(ctx context.Context, condition executor.Condition) bool {
	return m.check(ctx, condition) == nil
}

func (m machine) Await(ctx context.Context, condition executor.Condition) error {
	f, check := m.fleet, func() error { return m.check(ctx, condition) }
	switch condition {
	case executor.HasDisk:
		return awaitDisk(ctx, f.Progress, m.Machine)
	case executor.AgentAnswers:
		return m.awaitAgent(ctx)
	case executor.IsSpare:
		return f.Progress.WaitAtMost(ctx, fleet.SettleTime, check)
	case executor.Votes:
		return f.Etcd.WaitUntilVoter(ctx, m.Machine)
	case executor.Answers:
		f.Etcd.Disconnect(m.Name) // a firewall lets an open connection through
	}
	return fleet.WaitForMember(ctx, f.Progress, m.Machine, check)
}

func (m machine) check(ctx context.Context, condition executor.Condition) error {
	switch {
	case condition == executor.Listens && !m.Session.Listens(ctx, m.State):
		return errors.New("etcd does not listen")
	case condition == executor.Serves && !m.Session.Serves(ctx, m.State):
		return errors.New("etcd does not serve its own peer certificate")
	// A member that a majority has confirmed a read through has applied the new permissions.
	case condition == executor.HasNoWatches && (!m.fleet.Etcd.Ask(ctx, m.Name).Quorate || !m.Session.HasNoWatches(ctx, m.State)):
		return errors.New("may have open watches")
	case condition == executor.IsSpare:
		return m.checkOthersServe(ctx)
	case condition == executor.IsConnected:
		return m.checkConnected(ctx)
	case condition == executor.Answers:
		if fault, found := m.fleet.Etcd.Ask(ctx, m.Name).Fault(); found {
			return errors.New(fault.Cause)
		}
	}
	return nil
}

// checkOthersServe fails if the cluster would lose a quorum that it could keep while m restarts.
func (m machine) checkOthersServe(ctx context.Context) error {
	members, others := max(len(m.Session.Peers(ctx, m.State)), 1), 0
	for _, other := range m.fleet.Machines.Reached() {
		if other != m.Machine && other.Session.Serves(ctx, other.State) {
			others++
		}
	}
	if others < min(health.Majority(members), members-1) {
		return problem.New(fmt.Sprintf("restarting it would cost the quorum: %d of %d members would be left",
			others, members),
			"bring the others back first")
	}
	return nil
}

func (m machine) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	found, err := m.Session.Resolve(ctx, host)
	return found[host], err
}

func (m machine) WriteHosts(ctx context.Context, text string) error {
	return m.Session.WriteHosts(ctx, text)
}

func (m machine) DataSeries(ctx context.Context) etcdconfig.Version {
	series, _ := m.Session.DataSeries(ctx) // zero if the machine cannot tell
	return series
}
