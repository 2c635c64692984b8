//go:build linux

package backup

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// follow runs one block of a runbook as it is printed, but for the replacements, and answers yes.
func (c cluster) follow(heading string, block int, oldAndNew ...string) {
	c.T.Helper()
	page := string(must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "docs", "troubleshooting.md"))))
	_, section, _ := strings.Cut(page, "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	commands := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(section, -1)[block][1]
	for line := range strings.Lines(strings.NewReplacer(append(oldAndNew, "secrets/key.txt", "key.txt")...).Replace(commands)) {
		c.T.Log(line, c.Operator.MustRun("bash", "-c", "echo y | "+strings.TrimPrefix(line, "$ ")))
	}
	c.Await(0, "status FILE", "is healthy")
}

const shopKey = "/registry/configmaps/shop/prices"

func (c cluster) wantShopKey() {
	c.T.Helper()
	client := c.Client()
	if reply := ask(c, func(ctx context.Context) (*clientv3.GetResponse, error) { return client.Get(ctx, shopKey) }); reply.Count != 1 {
		c.T.Fatal("the key is lost")
	}
}

func TestTheRunbooksForLostMembersAndData(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	c.do(c.Client(), clientv3.OpPut(shopKey, "1"))
	second, third := c.Machine("etcd-2"), c.Machine("etcd-3")

	second.MustRun("systemctl", "stop", "etcd-member.service")
	c.Await(3, "status FILE", "is stopped")
	c.follow("A member is down", 0)
	c.follow("A member is down", 1)

	c.awaitSafe()
	// A snapshot's time is rounded up to the second.
	beforeMistake := time.Now().Add(time.Second).UTC()
	time.Sleep(time.Until(beforeMistake))
	c.do(c.Client(), clientv3.OpDelete(shopKey))
	time.Sleep(time.Second)
	c.do(c.Client(), clientv3.OpPut("/later", ""))
	c.awaitSafe()
	c.follow("Data was deleted", 0, "2026-03-01T14:05:00Z", beforeMistake.Format(time.RFC3339Nano))
	c.wantShopKey()

	testbed.Wipe(third)
	bootBlank(third)
	c.follow("Hardware is replaced", 0)
	c.WaitForVoters(c.Members()...)

	testbed.Wipe(second, third)
	bootBlank(second, third)
	c.Await(3, "status FILE", "--from-member etcd-1")
	c.follow("The quorum is lost", 0)
	c.wantShopKey()

	c.awaitSafe()
	testbed.Wipe(c.Members()...)
	bootBlank(c.Members()...)
	c.Await(3, "status FILE", "--from "+testbed.StoreURL)
	c.follow("The quorum is lost", 1, "s3://example-backups/etcd", testbed.StoreURL)
	c.wantShopKey()
}

func TestTheRunbooksForUpgradesCertificatesAndSpace(t *testing.T) {
	t.Parallel()
	// That was release 1's default. The file then goes on to today's.
	bed := testbed.New(t, testbed.Config(3, testbed.Embedded))
	c := cluster{Console: bed.Console()}
	for _, m := range c.Members() {
		m.ProvisionRelease1()
	}
	testbed.PowerOn(c.Members()...)
	c.WaitForVoters(c.Members()...)
	c.do(c.Client(), clientv3.OpPut(shopKey, "1"))
	c.Render(testbed.Config(3, "clients: [{name: app}]", "etcd: {options: {quota-backend-bytes: 8388608}}"))
	c.follow("etcdgen is upgraded", 0)
	c.Expect(0, "apply FILE --check")

	// Loaded once, since the client would otherwise pick up its new files.
	stolen := must.Get(tls.LoadX509KeyPair(c.Out("clients", "app", "client.crt"), c.Out("clients", "app", "client.key")))
	leaked := c.ClientWith(&tls.Config{Certificates: []tls.Certificate{stolen}, RootCAs: c.TLS("app").RootCAs},
		c.Cluster.Endpoints()...)
	c.do(leaked, clientv3.OpGet(shopKey))
	c.follow("A key has leaked", 0)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := leaked.Get(ctx, shopKey); err == nil {
		t.Error("the leaked key still works")
	}

	expired := must.Get(secrets.Store{Cluster: c.Cluster}.Update(func(s *secrets.Secrets) error {
		s.NotAfter = time.Now().Add(-time.Hour).UTC()
		return nil
	}))
	for i, m := range c.Members() {
		for _, file := range must.Get(render.New(c.Cluster, expired).Machine(c.Cluster.Members[i])).TLS {
			must.Succeed(t, os.WriteFile(m.Path(file.Path), []byte(file.Content), file.Mode))
		}
	}
	c.Await(3, "status FILE", "certificate that expired")
	c.follow("The certificates have expired", 0)

	client := c.Client()
	c.Eventually("the history to fill the quota", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if _, err := client.Put(ctx, "/history", strings.Repeat("x", 1<<20)); !errors.Is(err, rpctypes.ErrNoSpace) {
			return fmt.Errorf("a write gives %w", err)
		}
		return nil
	})
	c.follow("The disk is full", 0)
	c.do(client, clientv3.OpPut("/history", ""))
	c.wantShopKey()
}
