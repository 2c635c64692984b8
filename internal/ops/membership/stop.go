package membership

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// longestReason keeps a reason to a line of status.
const longestReason = 200

// CheckReason fails unless the text can be shown to everyone who asks why a member is out.
func CheckReason(reason string) error {
	isOneLine := utf8.ValidString(reason) && !strings.ContainsFunc(reason, unicode.IsControl)
	if strings.TrimSpace(reason) == "" || !isOneLine || utf8.RuneCountInString(reason) > longestReason {
		return fmt.Errorf("say why in one line of up to %d characters, such as \"replacing its disk\"", longestReason)
	}
	return nil
}

// A Stop is a checked plan to take a member out of service. It stays in the cluster, and keeps its data.
type Stop struct {
	fleet   *fleet.Fleet
	machine *fleet.Machine
	report  *health.Report
}

func machineOf(f *fleet.Fleet, name string) (*fleet.Machine, error) {
	declared, err := f.Cluster.Member(name)
	if err != nil {
		return nil, err
	}
	return f.Machines.Get(declared.Name)
}

// PrepareStop fails if the member may not be stopped. It changes nothing.
func PrepareStop(ctx context.Context, f *fleet.Fleet, name string) (*Stop, error) {
	m, err := machineOf(f, name)
	if err != nil {
		return nil, err
	}
	s := &Stop{fleet: f, machine: m}
	return s, f.Progress.WaitAtMost(ctx, fleet.SettleTime/3, func() error { return s.observe(ctx) })
}

// observe looks at the cluster afresh, and fails unless it allows the stop.
func (s *Stop) observe(ctx context.Context) error {
	m, report := s.machine, s.fleet.Etcd.Observe(ctx)
	s.report = report
	if err := cmp.Or(checkOwnHold(m, report), report.CheckOneCluster(), report.CheckStop(m.Name)); err != nil {
		return err
	}
	switch seen := report.Member(m.Name); {
	case seen.Replaced:
		return problem.New("ssh leads to a machine that is no longer "+m.Name+" in the cluster", seeStatus(report))
	case !seen.Votes:
		// A learner that is down keeps every other member from joining.
		return problem.New(m.Name+" is no voter of the cluster", "wait until it is, or run "+report.Hint("member remove", m.Name))
	}
	return nil
}

// checkOwnHold leaves a hold that is not a stop's to the command that placed it.
func checkOwnHold(m *fleet.Machine, report *health.Report) error {
	if hold := m.State.Hold; hold != "" && hold.Stop() == nil {
		return fleet.Permanent(problem.New(fmt.Sprintf("%s is on hold for another reason (%s)", m.Name, hold), seeStatus(report)))
	}
	return nil
}

func seeStatus(report *health.Report) string {
	return "run " + report.Hint("status") + " for the remedy"
}

// Name is the member's.
func (s *Stop) Name() string { return s.machine.Name }

// Question asks for consent.
func (s *Stop) Question() string {
	return fmt.Sprintf("Stop %s until %s?", s.Name(), s.report.Hint("member start", s.Name()))
}

// Consequences say what the cluster does without it.
func (s *Stop) Consequences() []string {
	others := s.report.Where(func(m health.Member) bool { return m.State == health.Voter && m.Name != s.Name() })
	tolerance := len(others) - health.Majority(len(s.report.Voters()))
	lines := []string{fmt.Sprintf("note: without %s, the fault tolerance is %d", s.Name(), tolerance)}
	if s.fleet.Etcd.UsesLock() {
		lines = append(lines, "note: the agents start no reboot or defragmentation meanwhile")
	}
	isStaggered := func(m *fleet.Machine) bool { return m != s.machine && m.State.Staggered }
	if tolerance == 0 && slices.ContainsFunc(s.fleet.Machines.Reached(), isStaggered) {
		lines = append(lines, "warning: the others still reboot in their weekly windows, and the cluster then pauses; "+
			"updates.strategy: lock prevents that")
	}
	return lines
}

// Run leaves no record if the member still runs, since a later crash would then pass for the stop.
func (s *Stop) Run(ctx context.Context, reason string) error {
	f := s.fleet
	if err := f.Etcd.AwaitLock(ctx, s.Name()); err != nil {
		return err
	}
	err := s.recordAndStop(ctx, reason)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fleet.SettleTime)
		defer cancel()
		if report := f.Etcd.Observe(ctx); report.Member(s.Name()).Answered {
			ForgetStops(ctx, f, report, s.Name())
		}
	}
	return err
}

// recordAndStop tells the cluster first. That record counts only for a member that is down, so a run may be cut off anywhere.
func (s *Stop) recordAndStop(ctx context.Context, reason string) error {
	f, m := s.fleet, s.machine
	stop := member.Stop{
		By: fleet.Operator(), Since: time.Now().UTC().Truncate(time.Second), Reason: strings.TrimSpace(reason),
		ClusterID: s.report.ClusterID, MemberID: s.report.Member(m.Name).ID,
	}
	unrecorded := f.Etcd.Send(ctx, s.report, m.Name, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, member.StopKeys+m.Name, stop.Text())
		return err
	})
	// Without a hold, only the disabled unit keeps etcd stopped, and a live boot enables that again.
	unheld := m.Session.CheckWritable(ctx)
	if unheld != nil && (unrecorded != nil || m.State.Installed[member.LiveBootVar] != "") {
		return problem.New(fmt.Sprintf("%s was not stopped, since it cannot store its hold: %v", m.Name, unheld),
			"see that "+member.DataDir+" is mounted and has room")
	}
	err := f.Progress.WaitAtMost(ctx, fleet.SettleTime, func() error {
		if err := s.observe(ctx); err != nil {
			return err
		}
		return f.Etcd.TransferLeadership(ctx, s.report, m.Name)
	})
	if err != nil {
		return err
	}
	f.Etcd.Disconnect(m.Name)
	if unheld != nil {
		f.Progress.Logf("warning: %s cannot store its hold, so only its disabled unit keeps etcd stopped: %v", m.Name, unheld)
		return m.Wrap(m.Session.Disable(ctx))
	}
	if unrecorded != nil {
		f.Progress.Logf("warning: only the machine of %s has the reason, since the cluster cannot record it: %s",
			m.Name, problem.OneLine(unrecorded))
	}
	return m.Wrap(m.Session.Retire(ctx, stop.Hold()))
}

// ForgetStops deletes the cluster's record of these members' stops.
func ForgetStops(ctx context.Context, f *fleet.Fleet, report *health.Report, names ...string) {
	for _, name := range names {
		// One that stays counts for nothing while its member runs, and the next apply tries again.
		_ = f.Etcd.Send(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Delete(ctx, member.StopKeys+name)
			return err
		})
	}
}
