//go:build linux

package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// connections has an open one to each member.
func (c cluster) connections(name string) (open []*clientv3.Client) {
	for _, m := range c.Members() {
		client := c.ClientWith(c.credentials(name), m.ClientURL())
		c.allowed(put(client, "/app/open"))
		open = append(open, client)
	}
	return open
}

func (c cluster) wantEnded(open ...*clientv3.Client) {
	c.T.Helper()
	ended := make(chan bool, len(open))
	for _, client := range open {
		go func() { ended <- get(client, "/app/").try() != nil }()
	}
	for range open {
		if !<-ended {
			c.T.Fatal("a connection that was open goes on")
		}
	}
}

// setReachable spares each attempt to reach a machine that is off its time-out.
func (c cluster) setReachable(m *testbed.Machine, reachable bool) {
	command := "route replace unreachable " + m.IP.String()
	if reachable {
		command = "route flush type unreachable"
	}
	for _, other := range append(c.Members(), c.Operator) {
		other.Net.IP(command)
	}
}

func TestWhatLeavesTheFileLosesItsAccess(t *testing.T) {
	t.Parallel()
	const (
		app, web, ops = "{name: app, write: [/app/]}", "{name: web, auth: password, write: [/web/]}", "{name: ops}"
		leaversKey    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g leaver"
		keysFile      = "/home/core/.ssh/authorized_keys.d/ignition"
	)
	config := func(members int, clients ...string) string {
		return testbed.Config(members, "updates: {strategy: staggered}", "clients: ["+strings.Join(clients, ", ")+"]")
	}
	c := cluster{testbed.New(t, config(3, app, web, ops)).Console()}
	c.Render(config(3, app, web, ops) + fmt.Sprintf("sshKeys: [%q, %q]\n", c.Cluster.SSHKeys[0], leaversKey))
	c.Boot()
	first, second, third := c.Members()[0], c.Members()[1], c.Members()[2]
	up, writer := []*testbed.Machine{first, second}, c.StartWriter()
	oldApp, oldWeb, works, password := c.credentials("app"), c.credentials("web"), c.credentials("ops"), c.password("web")
	open := c.connections("app")

	t.Log("with a member down, all arrives that needs no restart")
	testbed.PowerOff(third)
	c.setReachable(third, false)
	c.Render(config(3, web, ops))
	c.Expect(0, "certs revoke cluster.yaml web")
	c.Expect(1, apply, "app, which has left the file", "open connections with revoked certificates", "--allow-pause")
	for _, m := range up {
		must.Succeed(t, c.connect(works, m))
		if c.connect(oldApp, m) == nil || c.connect(oldWeb, m) == nil || strings.Contains(m.ReadFile(keysFile), "leaver") {
			t.Fatalf("%s accepts a revoked certificate or the leaver's SSH key", m.Name)
		}
	}
	c.mustLogIn("web")
	c.wantWrongPassword("web", password)
	oldWeb, password = c.credentials("web"), c.password("web")

	t.Log("the last limit goes, and authentication stays on for the member that is down")
	c.Render(config(3, ops))
	c.Expect(1, apply, "authentication stays on")
	c.denied(put(open[0], "/any"), put(open[1], "/any"))
	c.wantNo("open connections with revoked", c.Expect(1, apply+" --allow-pause", "authentication stays on", "etcd-3"))
	c.wantEnded(open[:2]...)

	t.Log("it comes back, and gets what it has missed")
	c.setReachable(third, true)
	testbed.PowerOn(third)
	c.WaitForVoters(c.Members()...)
	c.Expect(0, apply, "turn etcd's authentication off")
	c.wantRefused(works, oldApp, oldWeb)
	c.wantNo("leaver", third.ReadFile(keysFile))
	var log struct{ Generations []struct{ Number int } }
	must.Succeed(t, json.Unmarshal([]byte(c.Operator.MustRun("etcdgen", "history", "cluster.yaml", "--json")), &log))
	if kept := must.Get(os.ReadDir(third.Path(member.GenerationDir))); len(kept) != 3 || len(log.Generations) != 3 {
		t.Errorf("etcd-3 has the generations %v of %v", kept, log.Generations)
	}

	t.Log("a name returns, and a member is pruned")
	server, peer := c.memberCredentials("etcd-3", "server"), c.memberCredentials("etcd-3", "peer")
	c.wantPeerAccepted(third, peer)
	c.Render(config(2, web, ops))
	c.Expect(1, apply, "etcd-3 is in the cluster but not in the file")
	c.wantPeerAccepted(third, peer)
	asMember := c.ClientWith(peer, first.ClientURL())
	c.allowed(get(asMember, "/app/"))
	c.Expect(0, apply+" --prune", "etcd-3, which has left the file")
	c.wantRefused(c.credentials("web"), oldWeb, server, peer)
	c.wantPeerRefused(third, peer)
	c.wantEnded(asMember)
	c.mustLogIn("web")
	c.wantWrongPassword("web", password)
	c.Expect(0, apply, nothingToDo)
	c.CheckWrites(writer, up...)
}
