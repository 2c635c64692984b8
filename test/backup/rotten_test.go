//go:build linux

package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestTheSnapshotOfACorruptMemberIsReplacedAlongWithIt(t *testing.T) {
	t.Parallel()
	const sound, rotten = "a-value-that-must-not-change", "A-VALUE-THAT-MUST-NOT-CHANGE"
	c := start(t, 3)
	client, m := c.Client(), c.Members()[2]
	// It fills a page of its own, which no commit writes again.
	padding := strings.Repeat(".", 8<<10)
	c.do(client, clientv3.OpPut("/canary", sound+padding))
	for i := range 8 {
		c.do(client, clientv3.OpPut(fmt.Sprint("/padding/", i), padding))
	}
	c.awaitSafe()

	t.Log("the member's data rots, and it uploads the next snapshot")
	c.agents("stop")
	c.Eventually("the value to change", func() error {
		m.Rot(sound, rotten)
		time.Sleep(500 * time.Millisecond)
		return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Get(ctx, "/canary", clientv3.WithSerializable())
			if err == nil && (reply.Count == 0 || string(reply.Kvs[0].Value) != rotten+padding) {
				return errors.New("it has not")
			}
			return err
		})
	})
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
	c.requireKeys(c.Client(), "/canary", "/canary="+sound+padding)
}
