//go:build linux

package backup

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestDamagedBackupsTouchNothing(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client := c.Client()
	for i := range 2 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/key/", i), "confidential"))
		c.awaitSafe()
	}
	c.agents("stop")
	m := c.Members()[0]
	invocation := func() string { return m.MustRun("systemctl", "show", "-p", "InvocationID", "etcd-member") }
	before := invocation()
	refused := func(texts ...string) {
		t.Helper()
		c.Expect(3, verify, texts...)
		c.Expect(1, restore, texts...)
	}

	// The first changes may end at the snapshot's own revision, and then no restore needs them.
	objects := slices.DeleteFunc(c.store.List(), func(key string) bool { return strings.Contains(key, "/progress/") })
	changes := slices.DeleteFunc(slices.Clone(objects), func(key string) bool { return !strings.Contains(key, "/changes/") })
	for _, key := range slices.Concat(changes[len(changes)-2:], objects[len(changes):]) {
		whole := c.store.Get(key)
		if strings.Contains(string(whole), "confidential") {
			t.Errorf("%s is not encrypted", key)
		}
		c.store.Remove(key)
		refused("missing")
		c.store.Put(key, whole[:len(whole)-1])
		refused(key, "truncated")
		altered := slices.Clone(whole)
		altered[len(altered)-20] ^= 1
		c.store.Put(key, altered)
		refused(key, "altered")
		c.store.Put(key, whole)
	}
	last := changes[len(changes)-1]
	whole := c.store.Get(last)
	c.store.Put(last, c.store.Get(changes[len(changes)-2]))
	refused("it was uploaded under another name")

	t.Log("the advice for lost changes works")
	c.store.Remove(last)
	_, at, _ := strings.Cut(c.Expect(1, restore), "--at ")
	c.Expect(0, restore+" --dry-run --at "+at)
	c.Expect(0, "backup list FILE", "warning:", "is missing the changes")
	c.store.Put(last, whole)
	c.Expect(0, verify)

	c.Expect(3, "backup verify FILE", "are encrypted", "--identity")
	c.Expect(3, verify+" --max-age 1ms", "the newest backup is")
	c.Expect(3, verify+" --from s3://backups/elsewhere", "there is no backup in")
	c.Expect(3, verify+" --from s3://no-such-bucket", "the bucket does not exist")
	c.replaceFile("key.txt", must.Get(age.GenerateX25519Identity()).String(), func() {
		refused("is not encrypted to this identity")
	})
	c.replaceFile("s3.ini", "[default]\naws_access_key_id=a\naws_secret_access_key=b\n", func() {
		refused("the store refuses access")
	})
	c.replaceFile("s3-ca.crt", m.ReadFile(member.CACert), func() { refused("is not trusted", "backups.s3.ca") })
	c.store.SetDown(true)
	refused("cannot reach the store")

	if invocation() != before || m.Exists(member.HoldFile) {
		t.Error("a refused restore has touched the member")
	}
	if left := c.Operator.MustRun("bash", "-c", `mkdir tmp; TMPDIR=tmp etcdgen backup cluster.yaml --to - | true; ls tmp`); left != "" {
		t.Errorf("a copy of the data is left behind: %s", left)
	}
}

func (c cluster) replaceFile(name, text string, meanwhile func()) {
	c.T.Helper()
	path := c.Dir + "/" + name
	own := must.Get(os.ReadFile(path))
	must.Succeed(c.T, os.WriteFile(path, []byte(text), 0o600))
	meanwhile()
	must.Succeed(c.T, os.WriteFile(path, own, 0o600))
}

func TestTheStoreFailsAndComesBack(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	client, m := c.Client(), c.Members()[0]
	spans := func(want int) {
		t.Helper()
		c.awaitSafe()
		if h := c.histories()[0]; len(h.Restorable) != want || len(h.Damage) > 0 {
			t.Fatalf("the store has %+v, want %d ranges", h, want)
		}
		c.Expect(0, verify+" --all")
	}

	c.store.SetFull(true)
	c.do(client, clientv3.OpPut("/while", "full"))
	c.awaitWarning("no backups are being uploaded", "the store is full")
	c.Expect(1, "backup FILE --to "+testbed.StoreURL, "the store is full")
	c.store.SetFull(false)
	spans(1)

	c.store.SetDown(true)
	c.do(client, clientv3.OpPut("/while", "down"))
	c.awaitWarning("no backups are being uploaded", "cannot reach the store")
	c.compact(client, c.do(client, clientv3.OpPut("/while", "still down")))
	c.store.SetDown(false)
	spans(1)

	t.Log("etcd compacts what no agent has read")
	c.agents("stop")
	c.do(client, clientv3.OpPut("/while", "stopped"))
	c.compact(client, c.do(client, clientv3.OpPut("/while", "still stopped")))
	c.agents("start")
	spans(2)
	m.WaitForJournal("the backups have a gap after revision")

	t.Log("the disk is rolled back, and the cluster goes on under the same ID")
	testbed.PowerOff(m)
	data, copied := m.Path(member.EtcdData), t.TempDir()+"/member"
	mustRun(t, "cp", "-a", data, copied)
	testbed.PowerOn(m)
	for range 3 {
		c.do(client, clientv3.OpPut("/first", "past"))
	}
	c.awaitSafe()
	c.store.SetDown(true)
	testbed.PowerOff(m)
	must.Succeed(t, os.RemoveAll(data))
	mustRun(t, "cp", "-a", copied, data)
	testbed.PowerOn(m)
	for range 20 {
		c.do(client, clientv3.OpPut("/second", "past"))
	}
	c.store.SetDown(false)
	spans(3)
	m.WaitForJournal("is not the one that was uploaded under its ID")

	t.Log("the bucket is emptied")
	c.agents("stop")
	for _, key := range c.store.List() {
		c.store.Remove(key)
	}
	c.agents("start")
	spans(1)
}

func TestTheSpoolGoesOnAfterARestartWhileTheStoreIsFull(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	client, uploader, other := c.Client(), c.Members()[0], c.Members()[1]
	if c.status().Backups.Uploader != uploader.Name {
		uploader, other = other, uploader
	}
	spool := func(op clientv3.Op) int64 {
		revision := c.do(client, op)
		c.Eventually("the spool", func() error {
			// A file is named after its last revision.
			files := strings.Fields(uploader.MustRun("ls", member.AgentSpool))
			if !slices.ContainsFunc(files, func(name string) bool { return name >= fmt.Sprintf("%019d", revision) }) {
				return fmt.Errorf("it has %q", files)
			}
			return nil
		})
		return revision
	}
	c.store.SetFull(true)
	spool(clientv3.OpPut("/app/key", "first"))
	c.compact(client, spool(clientv3.OpPut("/app/key", "second")))
	uploader.MustRun("systemctl", "stop", "etcd-agent")
	other.WaitForJournal("the backups have a gap after revision")
	uploader.MustRun("systemctl", "start", "etcd-agent")
	c.Eventually("the turn to come back", func() error { return testbed.Lacks(c.status().Backups.Uploader, uploader.Name) })

	before := c.do(client, clientv3.OpPut("/app/key", "last"))
	c.compact(client, spool(clientv3.OpDelete("/app/", clientv3.WithPrefix())))
	c.store.SetFull(false)
	c.awaitSafe()
	c.Expect(0, fmt.Sprint("rewind FILE KEY --yes --prefix /app/ --at ", before))
	c.requireKeys(client, "/app/", "/app/key=last")
}

func TestSettingsChange(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	m := c.Members()[0]

	t.Log("a checkout without the credentials keeps the member's, and reads those of its environment")
	must.Succeed(t, os.Rename(c.Dir+"/s3.ini", c.Dir+"/own.ini"))
	c.Expect(0, apply, "nothing to do", "s3.ini does not exist")
	c.Expect(1, "backup list FILE", "there are no credentials")
	c.Operator.MustRun("env", "AWS_SHARED_CREDENTIALS_FILE=own.ini", "etcdgen", "backup", "list", "cluster.yaml")
	m.Remove(member.AgentCredentials)
	c.Expect(1, apply, "it has no credentials for the backups' store")
	must.Succeed(t, os.Rename(c.Dir+"/own.ini", c.Dir+"/s3.ini"))
	c.Expect(0, apply, "deliver the credentials")

	t.Log("snapshots alone, without encryption, by the instance's role")
	said := c.configure(", credentials: s3.ini", "", "changes: 1s", "changes: off", "some/prefix", "plain",
		c.store.Identity.Recipient().String(), "")
	must.Succeed(t, testbed.Lacks(said, "upload backups to s3://backups/plain, without encryption"))
	m.WaitForJournal("uploaded a snapshot")
	c.Eventually("the snapshot", func() error { return testbed.Lacks(strings.Join(c.store.List(), "\n"), ".db.zst\n") })
	if m.Exists(member.AgentCredentials) {
		t.Error("the member keeps credentials that it no longer needs")
	}
	c.Eventually("the backup", func() error {
		return testbed.Lacks(c.Operator.Run("env", "AWS_SHARED_CREDENTIALS_FILE=s3.ini", "etcdgen", "backup", "verify", "cluster.yaml").
			Stdout, "it has the live cluster's hash")
	})

	c.Render(c.base + "backups: {every: 6h}")
	c.Expect(0, apply, "remove the agent")
	if !m.Exists(member.UnitDir + "etcd-backup.timer") {
		t.Error("the local snapshots have stopped")
	}
}

func mustRun(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
