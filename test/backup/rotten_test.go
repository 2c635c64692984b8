//go:build linux

package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const soundText, rottenText = "a-value-that-must-not-change", "A-VALUE-THAT-MUST-NOT-CHANGE"

// canaryPadding makes the value fill a page of its own, which no commit writes again.
var canaryPadding = strings.Repeat(".", 8<<10)

// putCanary gives a revision that has the key /canary.
func (c cluster) putCanary(client *clientv3.Client) (revision int64) {
	revision = c.do(client, clientv3.OpPut("/canary", soundText+canaryPadding))
	for i := range 8 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/padding/", i), canaryPadding))
	}
	return revision
}

func (cluster) rotCanary(m *testbed.Machine) { m.RotKey("/canary", soundText, rottenText) }

func TestTheSnapshotOfACorruptMemberIsReplacedAlongWithIt(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	client, m := c.Client(), c.Members()[2]
	c.putCanary(client)
	c.awaitSafe()

	t.Log("the member's data rots, and it uploads the next snapshot")
	c.agents("stop")
	c.rotCanary(m)
	for _, key := range c.objects("snapshots") {
		c.store.Remove(key)
	}
	m.MustRun("systemctl", "start", "etcd-agent")
	c.awaitSafe()
	c.agents("start")
	c.Await(3, "status FILE", "member reset", m.Name)
	c.awaitSafe()

	c.Expect(0, "member reset FILE --yes "+m.Name)
	c.do(client, clientv3.OpPut("/later", ""))
	c.awaitSafe()
	c.Expect(0, verify)
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/canary", "/canary="+soundText+canaryPadding)
}

func TestAHashThatOnlyTheUploadersMemberHasIsNotRecorded(t *testing.T) {
	t.Parallel()
	c := start(t, 3, "maintenance: {repair: off}\n")
	client, m := c.Client(), c.Members()[2]
	canary := c.putCanary(client)
	c.agents("stop")
	// Each turn computes a hash with the first changes after its backups are known to be safe.
	upload := func(value string) {
		m.MustRun("systemctl", "restart", "etcd-agent")
		c.awaitSafe()
		c.do(client, clientv3.OpPut("/later", value))
		c.awaitSafe()
	}
	c.Eventually("a hash among the changes", func() error {
		upload("sound")
		_, proof, _ := strings.Cut(c.Expect(0, verify), "hash at revision ")
		var proven int64
		if _, err := fmt.Sscanf(proof, "%d", &proven); err != nil || proven < canary {
			return fmt.Errorf("the last one is at revision %d", proven)
		}
		return nil
	})

	c.rotCanary(m)
	upload("rotten")
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/canary", "/canary="+soundText+canaryPadding)
	c.requireKeys(c.Client(), "/later", "/later=rotten")
}

func TestChangesAreRestoredThoughTheOnlyMemberHasRottedSinceTheSnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client := c.Client()
	c.putCanary(client)
	c.awaitSafe()
	c.rotCanary(c.Members()[0])
	c.Eventually("a hash of the damage", func() error {
		c.do(client, clientv3.OpPut("/later", "x"))
		return testbed.Lacks(c.Run(verify).Stderr, "where the cluster had")
	})
	last := c.do(client, clientv3.OpPut("/later", "last"))
	c.compact(client, c.do(client, clientv3.OpPut("/other", "")))
	c.awaitSafe()

	rewind := fmt.Sprint("rewind FILE KEY --dry-run --prefix /canary --at ", last)
	c.Expect(1, rewind, "--ignore-hash")
	c.Expect(0, rewind+" --ignore-hash", "change /canary")
	c.Expect(1, restore, "--ignore-hash")
	c.Expect(0, restore+" --ignore-hash", "taken all the same")
	c.requireKeys(c.Client(), "/canary", "/canary="+soundText+canaryPadding)
	c.requireKeys(c.Client(), "/later", "/later=last")
}

func TestStatusSaysWhyNoAgentUploadsUnderACorruptAlarm(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client := c.Client()
	id := c.get(client, "/a").Header.MemberId
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		request := &pb.AlarmRequest{Action: action, MemberID: id, Alarm: pb.AlarmType_CORRUPT}
		ask(c, func(ctx context.Context) (*pb.AlarmResponse, error) {
			return pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, request)
		})
	}
	alarm(pb.AlarmRequest_ACTIVATE)
	c.agents("restart")
	c.awaitWarning("no backups are being uploaded", "CORRUPT")

	alarm(pb.AlarmRequest_DEACTIVATE)
	c.do(client, clientv3.OpPut("/a", ""))
	c.awaitSafe()
	c.Expect(0, verify)
}

func TestRewindCopiesNoDamageFromACorruptMember(t *testing.T) {
	t.Parallel()
	c := boot(t, 3)
	// Agents that have never seen the members agree would doubt the majority.
	c.agents("stop")
	client := c.Client()
	good := c.putCanary(client)
	// The first follower is the one that is read if all agree.
	leader, members := c.status().Leader, c.Members()
	m := members[slices.IndexFunc(members, func(m *testbed.Machine) bool { return m.Name != leader })]
	c.rotCanary(m)
	c.do(client, clientv3.OpDelete("/canary"))

	said := c.Expect(0, fmt.Sprint("rewind FILE --yes --prefix /canary --at ", good), "wrote 1 keys")
	if value := string(c.get(c.Client(c.Machine(leader)), "/canary").Kvs[0].Value); value != soundText+canaryPadding {
		t.Fatalf("%s has %.28s", leader, value)
	}
	if !strings.Contains(said, m.Name+" differs") {
		t.Errorf("it does not warn:\n%s", said)
	}
}
