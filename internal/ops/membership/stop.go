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
		lines = append(lines, "note: the agents start no reboot meanwhile, and defragment only to end NOSPACE")
	}
	isStaggered := func(m *fleet.Machine) bool { return m != s.machine && m.State.Staggered }
	if tolerance == 0 && slices.ContainsFunc(s.fleet.Machines.Reached(), isStaggered) {
		lines = append(lines, "warning: the others still reboot in their weekly windows, and the cluster then pauses; "+
			"updates.strategy: lock prevents that")
	}
	return lines
}

// Run tells the cluster last. After a run that was cut off, a record of a member that still runs
// would have a later crash pass for the stop.
func (s *Stop) Run(ctx context.Context, reason string) error {
	f, m := s.fleet, s.machine
	if err := f.Etcd.AwaitLock(ctx, m.Name); err != nil {
		return err
	}
	stop := member.Stop{
		By: fleet.Operator(), Since: time.Now().UTC().Truncate(time.Second), Reason: strings.TrimSpace(reason),
		ClusterID: s.report.ClusterID, MemberID: s.report.Member(m.Name).ID,
	}
	record := clientv3.OpPut(member.StopKeys+m.Name, stop.Text())
	// This writes nothing, and etcd refuses it whenever it would refuse the record.
	trial := clientv3.OpTxn(nil, nil, []clientv3.Op{record})
	// Without a hold, only the disabled unit keeps etcd stopped, and a live boot enables that again.
	unheld := m.Session.CheckWritable(ctx)
	if unheld != nil && (m.State.Installed[member.LiveBootVar] != "" || s.send(ctx, trial) != nil) {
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
		err = m.Session.Disable(ctx)
	} else {
		err = m.Session.Retire(ctx, stop.Hold())
	}
	if err != nil {
		return m.Wrap(err)
	}
	switch err := s.send(ctx, record); {
	case err != nil && unheld != nil:
		return problem.New(fmt.Sprintf("%s is stopped, but the next apply would start it, since nothing records why: %s",
			m.Name, problem.OneLine(err)), "run this command again")
	case err != nil:
		f.Progress.Logf("warning: only the machine of %s has the reason, since the cluster cannot record it: %s",
			m.Name, problem.OneLine(err))
	}
	return nil
}

func (s *Stop) send(ctx context.Context, op clientv3.Op) error {
	return s.fleet.Etcd.Send(ctx, s.report, s.Name(), func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Do(ctx, op)
		return err
	})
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
