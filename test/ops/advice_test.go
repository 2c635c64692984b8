//go:build linux

package ops

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// awaitAdvice polls until the first fault has that cause and that command, in which FILE is the cluster file.
func (c cluster) awaitAdvice(cause, command string) {
	c.T.Helper()
	c.Eventually("the advice "+command, func() error {
		result := c.Run("status FILE --json --timeout 6s")
		var r struct {
			Faults []struct {
				Cause   string
				Command []string
			}
		}
		must.Succeed(c.T, json.Unmarshal([]byte(result.Stdout), &r))
		if len(r.Faults) == 0 || !strings.Contains(r.Faults[0].Cause, cause) ||
			strings.Join(r.Faults[0].Command, " ") != strings.Join(testbed.Words("etcdgen "+command), " ") {
			return fmt.Errorf("status says %s", result.Stdout)
		}
		c.T.Logf("status: %+v", r.Faults)
		return nil
	})
}

// followAdvice runs the command that status gives first, and returns what it said.
func (c cluster) followAdvice(cause, command string) string {
	c.T.Helper()
	c.awaitAdvice(cause, command)
	return c.Expect(0, command+" --yes")
}

func (c cluster) mustAsk(m *testbed.Machine, request func(context.Context, *clientv3.Client) error) {
	c.T.Helper()
	c.Eventually("a request to "+m.Name, func() error { return m.Ask(request) })
}

func putKey(key string) func(context.Context, *clientv3.Client) error {
	return func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, key, "value")
		return err
	}
}

func hasKey(key string) func(context.Context, *clientv3.Client) error {
	return func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, key)
		if err == nil && reply.Count == 0 {
			return fmt.Errorf("%s is missing", key)
		}
		return err
	}
}

// raiseCorrupt raises the alarm with member ID 0, as etcd does when it cannot tell who is at fault.
func raiseCorrupt(ctx context.Context, client *clientv3.Client) error {
	raise := &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT}
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, raise)
	return err
}

// flipBits changes a key in a running member's database file, as a failing disk would.
// A commit can move the page meanwhile, so it repeats until the member serves the damage.
func (c cluster) flipBits(m *testbed.Machine, key string) {
	c.T.Helper()
	path, damaged := m.Path(member.EtcdData+"/snap/db"), strings.ToUpper(key)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must.Succeed(c.T, err)
	defer file.Close()
	c.mustAsk(m, func(ctx context.Context, client *clientv3.Client) error {
		data, err := os.ReadFile(path)
		must.Succeed(c.T, err)
		for at := range data {
			if bytes.HasPrefix(data[at:], []byte(key)) {
				_, err := file.WriteAt([]byte(damaged), int64(at))
				must.Succeed(c.T, err)
			}
		}
		reply, err := client.Get(ctx, key, clientv3.WithSerializable())
		if err == nil && (len(reply.Kvs) == 0 || string(reply.Kvs[0].Key) != damaged) {
			return fmt.Errorf("%s does not serve %s yet", m.Name, damaged)
		}
		return err
	})
}

func TestFollowingTheAdviceOfStatusHealsTheCluster(t *testing.T) {
	t.Parallel()
	c := start(t, embedded(3))
	first, second, third := c.three()
	c.mustAsk(first, putKey("acknowledged"))
	if said := c.Expect(0, "status FILE"); strings.Contains(said, "not checked") || first.Exists(member.RunDir) {
		t.Error("status has left something out, or has written on a member")
	}

	t.Log("an alarm that names no member stays until the data agrees")
	c.flipBits(second, "acknowledged")
	c.Expect(1, "apply FILE --yes --wait 1m", "the members' data differs")
	c.mustAsk(first, raiseCorrupt)
	c.Expect(1, "alarm disarm FILE --yes", "the data of etcd-2 differs")
	c.Expect(1, "member reset FILE etcd-3 --yes", "run `etcdgen member reset cluster.yaml etcd-2` first")
	must.Succeed(t, testbed.Lacks(c.followAdvice("its data differs", "member reset FILE etcd-2"), "cleared the alarm CORRUPT"))
	c.mustAsk(second, hasKey("acknowledged"))
	c.mustAsk(first, raiseCorrupt)
	c.followAdvice("the alarm CORRUPT", "alarm disarm FILE")

	t.Log("a changed host key")
	other := c.From.MustRun("sh", "-ec", "ssh-keygen -q -t ed25519 -N '' -f other; cat other.pub")
	c.From.WriteFile("/root/.ssh/config", "Host "+third.Host+"\nStrictHostKeyChecking accept-new\n"+
		"UserKnownHostsFile /root/.ssh/known_hosts\n", 0o600)
	c.From.WriteFile("/root/.ssh/known_hosts", third.Host+" "+other+"\n", 0o600)
	forget := "ssh-keygen -R " + third.Host + " -f /root/.ssh/known_hosts"
	c.Expect(0, "status FILE", "not checked: the hold, record and journal of etcd-3", forget)
	c.From.MustRun("sh", "-c", forget)

	t.Log("a hold on a running member")
	third.WriteFile(member.HoldFile, "", 0o644)
	c.followAdvice("would not start again", "apply FILE")

	t.Log("a reset that finds no room touches nothing")
	restarted := c.restarts(third)
	third.MustRun("sh", "-ec", "mount -t tmpfs -o size=1m tmpfs $0; cat /dev/zero >$0/filler || :", member.StateDir)
	c.Expect(1, "member reset FILE etcd-3 --yes", "its data was not touched", "--discard-data")
	restarted()
	c.Expect(0, "status FILE")
	c.Expect(0, "member reset FILE etcd-3 --yes --discard-data", "its data is deleted", "has joined again")
	third.MustRun("umount", member.StateDir)

	t.Log("etcd's authentication")
	c.mustAsk(first, func(ctx context.Context, client *clientv3.Client) error {
		_, _ = client.UserAdd(ctx, "root", "password") // it exists on a second try
		_, _ = client.UserAdd(ctx, "admin", "password")
		for _, user := range []string{"root", "admin"} {
			if _, err := client.UserGrantRole(ctx, user, "root"); err != nil {
				return err
			}
		}
		_, err := client.AuthEnable(ctx)
		return err
	})
	c.Expect(0, "status FILE", "warning: etcd's authentication is on")
	c.Expect(1, "member reset FILE etcd-3 --yes", "etcdctl user grant-role etcd:peer root")
	c.Operator.MustRun("bash", "-ec", ". out/test/clients/admin/etcdctl.env; PATH="+testbed.Program("", "3.6")+
		"; etcdctl user add etcd:peer --no-password; etcdctl user grant-role etcd:peer root")
	c.Expect(0, "member reset FILE etcd-3 --yes", "has joined again")
	c.Expect(0, apply, nothingToDo)
	c.mustAsk(first, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.AuthDisable(ctx)
		return err
	})

	t.Log("a survivor that has rebooted")
	testbed.PowerOff(second)
	testbed.Wipe(first, third)
	testbed.PowerOn(first, second, third)
	c.awaitAdvice("the best survivor is etcd-2, at commit index", "restore FILE --from-member etcd-2")
}

func TestAForeignMajorityJoinsTheRecordedCluster(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	first, second, third := c.three()
	c.Expect(0, "backup FILE --to saved.db")
	c.From.MustRun("sh", "-ec", "mkdir old; cp -a cluster.yaml cluster.lock secrets old/")
	// The last listed member is restored, so a joining member asks the others first.
	c.powerOff(first)
	c.powerOff(second)
	c.Expect(0, "restore FILE --from saved.db --yes --abandon etcd-1,etcd-2")
	c.mustAsk(third, putKey("acknowledged"))
	c.powerOnAgain(first)
	c.powerOnAgain(second)
	c.mustAsk(first, putKey("to the abandoned cluster"))

	t.Log("a checkout from before the restore goes by the members' records")
	c.Expect(3, "status old/cluster.yaml", "old/cluster.lock records the cluster", "member reset old/cluster.yaml etcd-1")
	c.Expect(1, "member reset old/cluster.yaml etcd-3 --yes", "no quorum without etcd-3")
	c.Expect(1, "member reset FILE etcd-1 --accept-cluster abc --yes", "no member is in the cluster abc")
	c.Expect(1, "member reset FILE etcd-1", "etcd-2 is in another cluster, and is stopped and held", "not confirmed")

	t.Log("with no record left, the operator has to choose")
	kept := regexp.MustCompile(`"id":"([0-9a-f]+)"`).FindStringSubmatch(third.ReadFile(member.RecordFile))[1]
	for _, m := range c.Members() {
		m.Remove(member.RecordFile)
	}
	c.From.MustRun("rm", "cluster.lock")
	c.Expect(1, apply, "no record says which to keep", kept)
	c.Expect(1, "member reset FILE etcd-3 --yes", "no record says which to keep")
	c.Expect(0, apply+" --accept-cluster "+kept, "member reset cluster.yaml etcd-1")

	c.followAdvice("is in another cluster", "member reset FILE etcd-1")
	if second.Run("systemctl", "is-active", "etcd-member").Status == 0 || !second.Exists(member.HoldFile) {
		t.Error("the other foreign member is not stopped and held")
	}
	c.followAdvice("is in another cluster", "member reset FILE etcd-2")
	c.awaitStatus(allVote)
	c.mustAsk(first, hasKey("acknowledged"))
}
