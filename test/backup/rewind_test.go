//go:build linux

package backup

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestRewind(t *testing.T) {
	t.Parallel()
	c := boot(t, 1, "etcd: {options: {max-txn-ops: 20}}")
	client := c.Client()
	put := func(key, value string, options ...clientv3.OpOption) int64 {
		return c.do(client, clientv3.OpPut(key, value, options...))
	}
	rewind := func(at any) string { return fmt.Sprint("rewind FILE KEY --prefix /app/ --at ", at) }
	lasting, ending := c.grant(client, 3600), c.grant(client, 3600)
	put("/app/changed", "old secret")
	put("/app/deleted", "1")
	put("/app/leased", "1", clientv3.WithLease(lasting))
	put("/app/lock", "1", clientv3.WithLease(ending))
	put("/app/same", "1")
	good := put("/other", "old")
	asItWas := []string{"/app/changed=old secret", "/app/deleted=1", "/app/leased=1", "/app/same=1"}
	spoil := func() int64 {
		c.do(client, clientv3.OpDelete("/app/d", clientv3.WithRange("/app/s")))
		put("/app/changed", "new secret")
		put("/app/new\x1b", "1")
		return put("/other", "new")
	}
	spoil()
	ask(c, func(ctx context.Context) (*clientv3.LeaseRevokeResponse, error) { return client.Revoke(ctx, ending) })

	t.Log("from etcd's history, with no backups")
	said := c.Expect(0, rewind(good)+" --dry-run", "from etcd's history", "change /app/changed\ncreate /app/deleted\n"+
		"create /app/leased\nleave /app/lock, whose lease has ended\n"+`delete "/app/new\x1b"`)
	if strings.Contains(said, "secret") {
		t.Error("the plan shows values")
	}
	c.Expect(1, rewind(good)+" --show-values", `- "new secret"`, `+ "old secret"`, "not confirmed")
	c.Expect(1, rewind(good+1000), "has not reached revision")
	c.Expect(1, rewind("2026-01-01T00:00Z"), "etcd keeps no times")
	events := client.Watch(t.Context(), "/app/deleted", clientv3.WithRev(put("/mark", "")))
	undo := regexp.MustCompile(`undoes this: .etcdgen (.*).\n`).FindStringSubmatch(c.Expect(0, rewind(good)+" --yes", "wrote 4 keys"))
	c.requireKeys(client, "/app/", asItWas...)
	c.requireKeys(client, "/other", "/other=new")
	if lease := c.get(client, "/app/leased").Kvs[0].Lease; lease != int64(lasting) {
		t.Errorf("the key came back with the lease %x", lease)
	}
	if seen := <-events; len(seen.Events) != 1 || !seen.Events[0].IsCreate() {
		t.Errorf("a watcher saw %+v", seen)
	}
	c.Expect(0, rewind(good), "nothing to do")
	c.Expect(0, undo[1]+" --yes")
	c.requireKeys(client, "/app/", "/app/changed=new secret", "/app/new\x1b=1", "/app/same=1")

	t.Log("keys change while the operator reads the plan")
	said = c.confirmAfter(rewind(good), func() {
		put("/app/changed", "newest")
		put("/app/deleted", "newest")
	})
	must.Succeed(t, testbed.Lacks(said, "left /app/changed, which has changed", "wrote 2 keys", "2 keys changed after the plan"))
	c.requireKeys(client, "/app/", "/app/changed=newest", "/app/deleted=newest", "/app/leased=1", "/app/same=1")
	c.Expect(0, rewind(good)+" --yes")

	t.Log("from the backups, with more keys than a page or a transaction holds")
	c.configure()
	c.awaitSafe()
	const many = 1100
	for i := 0; i < many; i += 20 {
		var ops []clientv3.Op
		for j := range 20 {
			ops = append(ops, clientv3.OpPut(fmt.Sprintf("/app/many/%04d", i+j), "1"))
			asItWas = slices.Insert(asItWas, 3+i+j, fmt.Sprintf("/app/many/%04d=1", i+j))
		}
		good = ask(c, func(ctx context.Context) (*clientv3.TxnResponse, error) { return client.Txn(ctx).Then(ops...).Commit() }).
			Header.Revision
	}
	then := c.moment()
	last := spoil()
	c.awaitSafe()
	c.awaitSafe()
	c.Expect(0, rewind(then)+" --dry-run", "from etcd's history", "1102 to create, 1 to change, 1 to delete")
	c.compact(client, last)
	c.Expect(0, rewind(then)+" --dry-run", "from the backup of test", "1102 to create")
	c.Expect(0, rewind(good)+" --yes", "from the backup of test", "wrote 1104 keys")
	c.requireKeys(client, "/app/", asItWas...)

	t.Log("the agents' own keys are never rewound")
	put("/etcdgen/maintenance/pause", "{}")
	c.Expect(0, fmt.Sprint("rewind FILE --prefix /etcd --at ", last), "nothing to do")
}

func TestRewindTakesAnyValueThatEtcdDoes(t *testing.T) {
	t.Parallel()
	const limit = 4 << 20
	c := boot(t, 1, fmt.Sprintf("etcd: {options: {max-request-bytes: %d}}", limit))
	client := c.Client()
	unlimited := clientv3.NewKVFromKVClient(clientv3.RetryKVClient(client), nil)
	// No condition on this key fits into a request beside its value.
	full := "/app/full" + strings.Repeat("-", 200)
	sizes := map[string]int{full: limit - len(full) - 100, "/app/large": 3 << 20, "/app/small": 1}
	var good int64
	for key, size := range sizes {
		good = must.Get(unlimited.Put(t.Context(), key, strings.Repeat("x", size))).Header.Revision
	}
	c.do(client, clientv3.OpDelete("/app/", clientv3.WithPrefix()))
	c.Expect(0, fmt.Sprint("rewind FILE --yes --prefix /app/ --at ", good), "wrote 3 keys")
	got := map[string]int{}
	for _, pair := range c.get(client, "/app/").Kvs {
		got[string(pair.Key)] = len(pair.Value)
	}
	if !maps.Equal(got, sizes) {
		t.Errorf("the values have the sizes %v", got)
	}
}

// confirmAfter runs a command that must fail, and answers its question once meanwhile has run.
func (c cluster) confirmAfter(line string, meanwhile func()) string {
	c.T.Helper()
	cmd := c.Operator.Command("bash", "-c", "etcdgen "+strings.Join(testbed.Words(line), " ")+" 2>&1")
	answer, output := must.Get(cmd.StdinPipe()), bufio.NewReader(must.Get(cmd.StdoutPipe()))
	must.Succeed(c.T, cmd.Start())
	_, err := output.ReadString('?')
	must.Succeed(c.T, err)
	meanwhile()
	fmt.Fprintln(answer, "yes")
	rest := must.Get(io.ReadAll(output))
	if cmd.Wait() == nil {
		c.T.Fatalf("etcdgen %s succeeds:\n%s", line, rest)
	}
	return string(rest)
}
