package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
)

const (
	// answerTime is how long a member has for one question.
	answerTime = 10 * time.Second
	// SettleTime is how long a check is repeated before its no is believed: an
	// election, or a member catching up, should not end a run.
	SettleTime = 15 * time.Second
)

// subjects puts each member where its machine says that it listens, which holds
// whatever the file or DNS have changed to.
func (f *Fleet) subjects() []health.Subject {
	subjects := health.Subjects(f.Cluster)
	for i, m := range f.Machines {
		s := &subjects[i]
		s.Lookup = ""
		if !m.Reached() {
			s.SSHHost = ""
			continue
		}
		if m.Login.Host != "" {
			s.SSHHost, s.KnownAs = m.Login.Host, m.Login.KnownAs
		}
		if host, port := m.State.ClientListener(); host != "" {
			s.Host, s.Port = host, port
		}
		s.PeerURLs = append(s.PeerURLs, m.State.PeerURL(), m.State.EarlierPeerURL())
	}
	return subjects
}

func (f *Fleet) subject(m *Machine) health.Subject {
	return f.subjects()[slices.Index(f.Machines, m)]
}

// Answers asks every member.
func (f *Fleet) Answers(ctx context.Context) []health.Answer {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return f.observer.Observe(ctx, f.subjects())
}

// Observe tells how the cluster is now.
func (f *Fleet) Observe(ctx context.Context) *health.Report {
	return health.Assess(f.Cluster, f.Answers(ctx))
}

// ObserveSettled is [Fleet.Observe], but sits out an election.
func (f *Fleet) ObserveSettled(ctx context.Context) (report *health.Report) {
	_ = f.AwaitWithin(ctx, SettleTime/3, func() error { // the last report stands
		report = f.Observe(ctx)
		if slices.ContainsFunc(report.Members, func(m health.Member) bool { return m.Answered && m.State == health.Unhealthy }) {
			return errors.New("unsettled")
		}
		return nil
	})
	return report
}

// Ask asks one member.
func (f *Fleet) Ask(ctx context.Context, m *Machine) health.Answer {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return f.observer.Ask(ctx, f.subject(m))
}

// Client is a client of one member; the fleet closes it.
func (f *Fleet) Client(target route.Target) (*clientv3.Client, error) {
	return f.observer.Client(target)
}

// HangUp drops the connection to a member, which would keep it from stopping at once.
func (f *Fleet) HangUp(m *Machine) { f.observer.Forget(f.subject(m).Target) }

// Request sends one short request to a serving voter: another than the one named, if there is one.
func (f *Fleet) Request(ctx context.Context, report *health.Report, avoid string, do func(context.Context, *clientv3.Client) error) error {
	serving := report.Serving()
	if len(serving) == 0 {
		return report.NoQuorum()
	}
	return f.requestTo(ctx, serving[max(slices.IndexFunc(serving, func(m health.Member) bool { return m.Name != avoid }), 0)], do)
}

func (f *Fleet) requestTo(ctx context.Context, m health.Member, do func(context.Context, *clientv3.Client) error) error {
	client, err := f.Client(m.Target)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	return do(ctx, client)
}

// HandOver moves the leadership away from a member, if it has it and another can take it.
func (f *Fleet) HandOver(ctx context.Context, report *health.Report, name string) error {
	heirs := report.Where(func(m health.Member) bool { return m.State == health.Voter && m.Name != name })
	if report.Leader != name || len(heirs) == 0 {
		return nil
	}
	// The first in the file is also the first to have been through a rolling change.
	heir := heirs[0]
	const farBehind = 1000
	if nearest := slices.MinFunc(heirs, func(a, b health.Member) int { return cmp.Compare(*a.RaftLag, *b.RaftLag) }); *heir.RaftLag > farBehind {
		heir = nearest
	}
	err := f.requestTo(ctx, report.Member(name), func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MoveLeader(ctx, uint64(heir.ID))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot hand the leadership to %s: %w", heir.Name, err)
	}
	f.Say("%s: handed the leadership to %s", name, heir.Name)
	return nil
}

// Disarm clears the alarms that pass a test.
func (f *Fleet) Disarm(ctx context.Context, report *health.Report, test func(health.Alarm) bool) error {
	for _, alarm := range report.Alarms {
		if !test(alarm) {
			continue
		}
		err := f.Request(ctx, report, "", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.AlarmDisarm(ctx, &clientv3.AlarmMember{MemberID: uint64(alarm.MemberID), Alarm: pb.AlarmType(pb.AlarmType_value[alarm.Kind])})
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot clear the alarm %s: %w", alarm.Kind, err)
		}
		f.Say("cleared the alarm %s of member %s", alarm.Kind, alarm.MemberID)
	}
	return nil
}

// DisarmOrphans clears the alarms of members that are gone, which etcd would keep for good.
func (f *Fleet) DisarmOrphans(ctx context.Context) error {
	report := f.Observe(ctx)
	return f.Disarm(ctx, report, func(alarm health.Alarm) bool {
		return !slices.ContainsFunc(report.Members, func(m health.Member) bool { return m.ID == alarm.MemberID })
	})
}
