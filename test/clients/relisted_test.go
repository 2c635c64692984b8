//go:build linux

package clients

import (
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAMemberThatIsListedAgainEndsTheWatchesThatWereLostMeanwhile(t *testing.T) {
	t.Parallel()
	const staggered = "updates: {strategy: staggered}"
	narrow := strings.Replace(limited, ", read: [/config/]", "", 1)
	c := start(t, testbed.Config(3, staggered, limited))
	admin, app := c.client("admin"), c.ClientWith(c.TLS("app"), c.Members()[2].ClientURL())
	events := app.Watch(t.Context(), "/config/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-events

	c.Render(testbed.Config(2, staggered, narrow))
	c.Expect(1, apply, `may no longer read "/config/"`, "list it again")
	c.Render(testbed.Config(3, staggered, narrow))
	c.Expect(0, apply)
	c.allowed(put(admin, "/config/secret"))
	if reply := <-events; !reply.Canceled || len(reply.Events) > 0 {
		t.Fatalf("the watch goes on: %+v", reply)
	}

	t.Log("one that is pruned leaves nothing for the next run")
	c.Render(testbed.Config(2, staggered, strings.Replace(narrow, "/app/", "/app/a/", 1)))
	c.Expect(0, apply+" --prune")
	c.Expect(0, apply, nothingToDo)
}
