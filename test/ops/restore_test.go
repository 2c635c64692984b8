//go:build linux

package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) wantKey(m *testbed.Machine, key string) {
	c.T.Helper()
	c.Eventually("a read", func() error {
		return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Get(ctx, key)
			if err == nil && reply.Count == 0 {
				c.T.Fatalf("%s lacks the key %s", m.Name, key)
			}
			return err
		})
	})
}

func TestRestoreFromASurvivor(t *testing.T) {
	t.Parallel()
	c := start(t, embedded(2))
	blank, survivor := c.Machine("etcd-1"), c.Machine("etcd-2")
	c.Eventually("a write", func() error { return put(survivor, "acknowledged", "x") })
	// A hash of the file has etcd commit the write to it.
	c.mustAsk(survivor, func(ctx context.Context, client *clientv3.Client) error {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Hash(ctx, &pb.HashRequest{})
		return err
	})
	testbed.Wipe(blank)
	testbed.PowerOff(survivor)
	testbed.PowerOn(blank, survivor)
	blank.WaitForJournal("no majority")
	c.Expect(0, "backup FILE --to saved.db", "over SSH", "1 keys", "no quorum")
	must.Get(etcddb.VerifySnapshot(filepath.Join(c.Dir, "saved.db"), io.Discard))
	c.Expect(1, "restore FILE --from-member etcd-1 --yes", "has no database")

	survivor.MustRun("systemctl", "stop", "etcd-member")
	c.Expect(0, "restore FILE --from-member etcd-2 --yes", "replay its log", "restored 1 keys")
	c.awaitStatus("voter voter")
	c.wantKey(blank, "acknowledged")
}

func TestRestoreOfOneMember(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	m := c.Machine("etcd-1")
	c.Eventually("a write", func() error { return put(m, "acknowledged", "x") })
	c.Expect(0, "backup FILE --to saved.db")

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Log("cut off while the member stops:", signal)
		run := c.restoreUntilStop("saved.db", m)
		if m.Exists(member.HoldFile) {
			t.Fatal("a running member is held")
		}
		must.Succeed(t, run.Process.Signal(signal))
		time.Sleep(time.Second) // for the signal to arrive first
		m.WriteFile("/run/resume", "", 0o644)
		if run.Wait() == nil {
			t.Fatal("the restore was not cut off")
		}
		if signal == syscall.SIGKILL {
			c.Expect(0, "restore FILE --cancel", "put back etcd-1")
		}
		c.awaitStatus("voter")
	}
	m.Hook("systemctl", "")

	t.Log("a database with authentication and an alarm, and without its log")
	must.Succeed(t, m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		_, added := client.UserAdd(ctx, "root", "password")
		_, granted := client.UserGrantRole(ctx, "root", "root")
		_, enabled := client.AuthEnable(ctx)
		return errors.Join(added, granted, enabled)
	}))
	root := c.Client(m)
	token := must.Get(root.Authenticate(t.Context(), "root", "password")).Token
	ctx := metadata.AppendToOutgoingContext(t.Context(), "token", token)
	must.Get(pb.NewMaintenanceClient(root.ActiveConnection()).Alarm(ctx,
		&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT}))
	must.Succeed(t, root.Close())
	m.MustRun("sh", "-ec", `systemctl stop etcd-member; cp /var/lib/etcd/member/snap/db bare.db
		rm /var/lib/etcd/member/wal/*.wal; systemctl start etcd-member`)
	c.Expect(0, "restore FILE --from bare.db --dry-run", "1 keys", "has no hash")
	said := c.Expect(0, "restore FILE --from-member etcd-1 --yes", "it will be disabled", "CORRUPT is raised")
	id := c.awaitStatus("voter").ClusterID
	if lock := c.From.MustRun("cat", "cluster.lock"); !strings.Contains(lock, id) || strings.Contains(said, "instead") {
		t.Errorf("cluster %s was not recorded before it served:\n%s", id, lock)
	}
	c.wantKey(m, "acknowledged")
	c.Eventually("a write", func() error { return put(m, "later", "x") })
}

func TestWhatAJoinOnceSetAsideDoesNotPassForTheMembersLaterData(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	m := c.Machine("etcd-1")
	m.MustRun("sh", "-ec", `systemctl stop etcd-member; cd /var/lib/etcd
		mkdir etcdgen/earlier; cp -a member/snap etcdgen/earlier; systemctl start etcd-member`)
	c.Eventually("a write", func() error { return put(m, "acknowledged", "x") })
	c.Expect(0, "backup FILE --to saved.db")

	m.Hook("mv", `[[ $* = *restore/data* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore FILE --from saved.db --yes", "the restore is not finished")
	m.Hook("mv", "")
	c.Expect(1, "restore FILE --from-member etcd-1 --yes", "has no database", "set aside")

	m.MustRun("sh", "-c", "rm -r /var/lib/etcd/etcdgen/aside-*")
	c.Expect(0, "restore FILE --from-member etcd-1 --dry-run", "earlier/snap/db")
}

func TestWhatAJoinOnceSetAsideDoesNotPassForDiscardedData(t *testing.T) {
	t.Parallel()
	c := start(t, embedded(3))
	m := c.Machine("etcd-3")
	m.MustRun("sh", "-ec", `systemctl stop etcd-member; cd /var/lib/etcd
		mkdir etcdgen/earlier; cp -a member/snap etcdgen/earlier; systemctl start etcd-member`)
	c.Eventually("a write", func() error { return put(m, "acknowledged", "x") })
	c.awaitStatus(allVote)

	t.Log("the quorum is lost before it has joined again")
	m.Hook("curl", `[[ $* = *member/add* ]] && exit 7; real "$@"`)
	c.Expect(1, "member reset FILE etcd-3 --yes --discard-data --timeout 10s", "its data is deleted")
	for _, name := range []string{"etcd-1", "etcd-2"} {
		c.Machine(name).MustRun("systemctl", "stop", "etcd-member")
	}
	c.Expect(1, "restore FILE --from-member etcd-3 --dry-run", "has no database")
	m.MustRun("sh", "-c", "test -s /var/lib/etcd/etcdgen/earlier.~*~/snap/db")
}

func TestAResumedRestoreNamesTheMemberThatItLeavesOnHold(t *testing.T) {
	t.Parallel()
	c := start(t, embedded(2))
	first, second := c.Machine("etcd-1"), c.Machine("etcd-2")
	c.Eventually("a write", func() error { return put(first, "acknowledged", "x") })
	c.Expect(0, "backup FILE --to saved.db")
	second.Hook("rm", `[[ "$* " = *"etcdgen/hold "* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore FILE --from saved.db --yes", "the restored cluster serves")
	second.Hook("rm", "")

	c.powerOff(second)
	c.Expect(0, "restore FILE --resume --yes", "etcd-2 cannot be reached", "except on etcd-2")
	c.powerOnAgain(second)
	c.Eventually("the hold to be found", func() error {
		return c.From.Command("etcdgen", testbed.Words("restore FILE --resume --dry-run")...).Run()
	})
	if said := c.Expect(0, "restore FILE --resume --yes", "finished"); strings.Contains(said, "except") {
		t.Errorf("it has left a member out:\n%s", said)
	}
	c.awaitStatus("voter voter")
	c.wantKey(second, "acknowledged")
}

var anonymousMemory = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// measure runs a command line, and reports its time and its peak of memory that is no mapped file.
func (c cluster) measure(b *testing.B, name, line string) {
	var said strings.Builder
	run, began := c.From.Command("etcdgen", testbed.Words(line)...), time.Now()
	run.Stdout, run.Stderr = &said, &said
	must.Succeed(b, run.Start())
	ended := make(chan error)
	go func() { ended <- run.Wait() }()
	for peak := 0; ; {
		select {
		case err := <-ended:
			if err != nil {
				b.Fatalf("%v\n%s", err, &said)
			}
			fmt.Print(&said)
			b.ReportMetric(float64(peak)/1024, name+"-MiB")
			b.ReportMetric(time.Since(began).Seconds(), name+"-s")
			return
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.Process.Pid)) // it may just have ended
			if match := anonymousMemory.FindSubmatch(status); match != nil {
				peak = max(peak, must.Get(strconv.Atoi(string(match[1]))))
			}
		}
	}
}

// BenchmarkLargeDatabase backs up and restores one member with 1 GiB in keys of 1,900 bytes.
func BenchmarkLargeDatabase(b *testing.B) {
	c := start(b, testbed.Config(1, "etcd: {options: {max-txn-ops: 512}}"))
	m := c.Machine("etcd-1")
	client, value := c.Client(m), strings.Repeat("x", 1900)
	for batch := 0; batch%20 != 0 || must.Get(client.Status(b.Context(), m.ClientURL())).DbSize < 1<<30; batch++ {
		puts := make([]clientv3.Op, 512)
		for i := range puts {
			puts[i] = clientv3.OpPut(fmt.Sprintf("/registry/pods/namespace-%d/pod-%d", batch, i), value)
		}
		c.Eventually("a batch of writes", func() error {
			_, err := client.Txn(b.Context()).Then(puts...).Commit()
			return err
		})
	}
	must.Succeed(b, client.Close())
	for b.Loop() {
		c.measure(b, "backup", "backup FILE --to saved.db")
		c.measure(b, "restore", "restore FILE --from saved.db --yes")
		c.From.MustRun("truncate", "-s", "-32", "saved.db")
		c.measure(b, "bare-dry-run", "restore FILE --from saved.db --dry-run")
	}
}
