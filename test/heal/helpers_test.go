//go:build linux

package heal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var versions = []string{"3.5.36", "3.6.17", "3.7.4"}

// onSeries runs a test on one release, or with -soak on each.
func onSeries(t *testing.T, usual string, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			testbed.OnlyInSoak(t, !strings.HasPrefix(version, usual))
			t.Parallel()
			test(t, version)
		})
	}
}

// onlyInSoak is for a test that mostly waits for refusals, whose rules the unit tests have too.
func onlyInSoak(t *testing.T) { testbed.OnlyInSoak(t, true) }

const (
	withRepair = "maintenance: {repair: auto}"
	// canary is a key whose value the tests let rot. It fills a page of its own, which no commit writes again.
	canary, canaryValue = "canary", "a-value-that-must-not-change"
)

type cluster struct{ testbed.Console }

func start(t testing.TB, members int, version string, more ...string) cluster {
	return boot(testbed.New(t, config(members, version, more...)))
}

func config(members int, version string, more ...string) string {
	return testbed.Config(members, append(more, "etcd: {version: "+version+"}", withRepair)...)
}

func boot(bed *testbed.Bed) cluster {
	bed.Boot()
	c := cluster{bed.Console()}
	c.put(canary, canaryValue+strings.Repeat(".", 8<<10))
	for i := range 8 {
		c.put(fmt.Sprint("padding/", i), strings.Repeat(".", 8<<10))
	}
	return c
}

func (c cluster) ask(m *testbed.Machine, what string, request func(context.Context, *clientv3.Client) error) {
	c.T.Helper()
	c.Eventually(what+" on "+m.Name, func() error { return m.Ask(request) })
}

func (c cluster) put(key, value string) {
	c.T.Helper()
	c.ask(c.Members()[0], "a write", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, key, value)
		return err
	})
}

func (c cluster) status(m *testbed.Machine) (status *clientv3.StatusResponse) {
	c.T.Helper()
	c.ask(m, "a leader", func(ctx context.Context, client *clientv3.Client) (err error) {
		if status, err = client.Status(ctx, m.ClientURL()); err == nil && status.Leader == 0 {
			return errors.New("there is none")
		}
		return err
	})
	return status
}

// roles lists the leader first.
func (c cluster) roles() (leader, follower, other *testbed.Machine) {
	c.T.Helper()
	all := c.Members()
	i := max(0, slices.IndexFunc(all, func(m *testbed.Machine) bool {
		status := c.status(m)
		return status.Leader == status.Header.MemberId
	}))
	return all[i], all[(i+1)%3], all[(i+2)%3]
}

// makeLeader has whoever leads hand over to m.
func (c cluster) makeLeader(m *testbed.Machine) {
	c.T.Helper()
	id := c.status(m).Header.MemberId
	c.Eventually(m.Name+" to lead", func() error {
		leader, _, _ := c.roles()
		return leader.Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MoveLeader(ctx, id)
			return err
		})
	})
}

func servesCanary(want string) func(context.Context, *clientv3.Client) error {
	return func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, canary, clientv3.WithSerializable())
		if err == nil && (reply.Count == 0 || !strings.HasPrefix(string(reply.Kvs[0].Value), want)) {
			return errors.New("it does not serve " + want)
		}
		return err
	}
}

func (c cluster) rot(m *testbed.Machine, from, to string) {
	c.T.Helper()
	m.RotKey(canary, from, to)
}

var rotten = strings.ToUpper(canaryValue)

// damage strikes a member's files while its etcd is stopped.
func (c cluster) damage(m *testbed.Machine, pattern string, at int) {
	c.T.Helper()
	m.MustRun("systemctl", "stop", "etcd-member")
	if m.Damage(pattern, at) == 0 {
		c.T.Fatalf("%s has no %s", m.Name, pattern)
	}
	m.MustRun("systemctl", "start", "etcd-member")
}

func (c cluster) raiseCorrupt(m *testbed.Machine) { c.raise(m, pb.AlarmType_CORRUPT) }

func (c cluster) raise(m *testbed.Machine, kind pb.AlarmType) {
	raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: kind, MemberID: c.status(m).Header.MemberId}
	c.ask(m, "the alarm", func(ctx context.Context, client *clientv3.Client) error {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, raise)
		return err
	})
}

func setAside(m *testbed.Machine) []string {
	return must.Get(filepath.Glob(m.Path(member.StateDir + "/aside-*/member")))
}

// awaitRepair runs no command.
func (c cluster) awaitRepair(m *testbed.Machine) {
	c.T.Helper()
	m.WaitForJournal("etcd-agent", "its data is now in")
	c.WaitForVoters(c.Members()...)
	c.ask(m, "the right value", servesCanary(canaryValue))
	c.wantSetAside(m)
}

// wantSetAside fails unless these members, and no others, have had their data set aside once.
func (c cluster) wantSetAside(repaired ...*testbed.Machine) {
	c.T.Helper()
	for _, m := range c.Members() {
		// The test cannot look into a data disk that has a size.
		dirs, want := setAside(m), slices.Contains(repaired, m)
		if len(dirs) > 1 || (len(dirs) == 1) != want || !want && strings.Contains(m.Journal(), "repairing this member") {
			c.T.Fatalf("%s has set aside %v", m.Name, dirs)
		}
	}
}

func (c cluster) agent(m *testbed.Machine, path string) string {
	return m.Run("curl", "-s", "http://127.0.0.1:2382"+path).Stdout
}

// awaitRefusal waits for an agent's present reason not to repair its member. No data may move meanwhile.
func (c cluster) awaitRefusal(m *testbed.Machine, reason string, repaired ...*testbed.Machine) {
	c.T.Helper()
	c.Eventually(m.Name+" to refuse", func() error {
		c.wantSetAside(repaired...)
		_, wait, _ := strings.Cut(c.agent(m, member.AgentStatusPath), `"topic":"repair"`)
		wait, _, _ = strings.Cut(wait, `"seconds"`)
		return testbed.Lacks(wait, reason)
	})
}

// awaitAgreement waits until each agent knows that all members have had the same data since the last write.
func (c cluster) awaitAgreement() {
	c.T.Helper()
	c.awaitAgreementAt(c.status(c.Members()[0]).Header.Revision)
}

// awaitWitnesses comes before a rot that is to be repaired. The last member to join is no witness until all have agreed.
func (c cluster) awaitWitnesses() {
	c.T.Helper()
	c.awaitAgreementAt(0)
}

func (c cluster) awaitAgreementAt(revision int64) {
	c.T.Helper()
	for _, m := range c.Members() {
		c.Eventually(m.Name+" to know of an agreement", func() error {
			var status member.AgentStatus
			if err := json.Unmarshal([]byte(c.agent(m, member.AgentStatusPath)), &status); err != nil {
				return err
			}
			if last := status.Notes.Agreement; last.Hash.Revision < revision || len(last.Voters) != len(c.Members()) {
				return fmt.Errorf("it knows of %+v", last)
			}
			return nil
		})
	}
}

// rotUntilKnown stops the member's agent, or the repair would come first.
func (c cluster) rotUntilKnown(m *testbed.Machine) {
	c.T.Helper()
	c.awaitWitnesses()
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.rot(m, canaryValue, rotten)
	c.Eventually("the difference to be known", c.knowsToDiffer(m))
}

// knowsToDiffer asks the leader's agent.
func (c cluster) knowsToDiffer(m *testbed.Machine) func() error {
	return func() error {
		leader, _, _ := c.roles()
		return testbed.Lacks(c.agent(leader, member.AgentStatusPath), `"differing":["`+m.Name)
	}
}
