//go:build linux

package backup

import (
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestAMemberThatHasLostAWriteLeavesTheUploadsToTheOthers(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	sound, m := c.Members()[0], c.Members()[2]
	client := c.Client(sound)
	m.MustRun("systemctl", "stop", "etcd-agent")
	c.awaitSafe()
	early := c.do(client, clientv3.OpPut("/data/early", "x"))
	c.do(client, clientv3.OpPut("/data/lost", "x"))
	c.awaitSafe()
	m.LoseLastWrite()
	if c.get(c.Client(m), "/data/lost").Count != 0 {
		t.Fatal("it still has the write")
	}

	c.agents("stop")
	m.MustRun("systemctl", "start", "etcd-agent")
	c.awaitWarning("no backups are being uploaded", m.Name, "a lost write")

	sound.MustRun("systemctl", "start", "etcd-agent")
	c.do(client, clientv3.OpPut("/data/later", "x"))
	c.awaitSafe()
	c.Expect(0, fmt.Sprint(verify, " --at ", early))
	c.Expect(0, restore)
	c.requireKeys(c.Client(), "/data/", "/data/early=x", "/data/later=x", "/data/lost=x")
}
