//go:build linux

package clients

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// credentials are a client's as they are now. Those of [testbed.Bed.TLS] follow the files.
func (c cluster) credentials(name string) *tls.Config {
	dir, config := c.Out("clients", name), c.TLS(name)
	config.Certificates = []tls.Certificate{must.Get(tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key"))}
	config.GetClientCertificate = nil
	return config
}

// wantRefused asks each member first with a certificate that works, so that a refusal is not that of a member which is down.
func (c cluster) wantRefused(works *tls.Config, revoked ...*tls.Config) {
	c.T.Helper()
	for _, m := range c.Members() {
		c.Eventually("a connection to "+m.Name, func() error { return c.connect(works, m) })
		for i, config := range revoked {
			if c.connect(config, m) == nil {
				c.T.Fatalf("%s accepts certificate %d", m.Name, i+1)
			}
		}
	}
}

// memberCredentials are a member's server or peer certificate, as it is rendered now.
func (c cluster) memberCredentials(name, role string) *tls.Config {
	path, config := c.Out("certs", name, role), c.credentials("admin")
	config.Certificates = []tls.Certificate{must.Get(tls.LoadX509KeyPair(path+".crt", path+".key"))}
	return config
}

// asPeer asks a peer port from a member's machine, since etcd refuses a peer certificate that comes from elsewhere.
func (c cluster) asPeer(from *testbed.Machine, config *tls.Config, to *testbed.Machine) error {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		TLSClientConfig: config, DialContext: from.DialContext, DisableKeepAlives: true,
	}}
	url := "https://" + to.Host + ":2380/version"
	reply, err := client.Do(must.Get(http.NewRequestWithContext(c.T.Context(), http.MethodGet, url, nil)))
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

func (c cluster) wantPeerAccepted(from *testbed.Machine, config *tls.Config) {
	c.T.Helper()
	for _, m := range c.Members() {
		c.Eventually("a peer's connection to "+m.Name, func() error { return c.asPeer(from, config, m) })
	}
}

// wantPeerRefused first asks each member with its own certificate, as [cluster.wantRefused] does.
func (c cluster) wantPeerRefused(from *testbed.Machine, config *tls.Config) {
	c.T.Helper()
	for _, m := range c.Members() {
		own := c.memberCredentials(m.Name, "peer")
		c.Eventually("a peer's connection to "+m.Name, func() error { return c.asPeer(m, own, m) })
		if c.asPeer(from, config, m) == nil {
			c.T.Fatalf("the peer port of %s accepts the certificate of %s", m.Name, from.Name)
		}
	}
}

func (c cluster) wantWrongPassword(client, password string) {
	c.T.Helper()
	if _, err := c.logIn(client, password); err == nil || !strings.Contains(err.Error(), "authentication failed") {
		c.T.Errorf("the old password gives %v", err)
	}
}

func TestRevocation(t *testing.T) {
	t.Parallel()
	config := func(clients string) string { return testbed.Config(3, testbed.Embedded, "clients: ["+clients+"]") }
	c := start(t, config("{name: ci}, {name: other}, {name: gone}"))
	last := c.Members()[2]
	userData := must.Get(os.ReadFile(c.Out("members", last.Name+".ign")))
	first, gone, other := c.credentials("ci"), c.credentials("gone"), c.credentials("other")
	c.Expect(0, "backup cluster.yaml --to before.db")

	c.Render(config("{name: ci}, {name: other}"))
	c.Expect(0, "certs renew cluster.yaml")
	c.Expect(1, apply, "gone left the file before the cluster's first generation", "certs revoke cluster.yaml gone")
	second := c.credentials("ci")
	open := c.ClientWith(second, c.Cluster.Endpoints()...)
	events := open.Watch(t.Context(), "/secret", clientv3.WithCreatedNotify())
	<-events
	c.Operator.MustRun("sh", "-c", "mkdir stale; cp -a cluster.yaml cluster.lock secrets stale")

	c.Expect(1, "certs revoke cluster.yaml cj", "nothing was revoked")
	othersFile := must.Get(os.ReadFile(c.Out("clients", "other", "client.crt")))
	c.wantNo("rotate", c.Expect(0, "certs revoke cluster.yaml ci", "Give ci its new files")+c.Expect(0, "certs revoke cluster.yaml gone"))
	if string(must.Get(os.ReadFile(c.Out("clients", "other", "client.crt")))) != string(othersFile) {
		t.Error("another client has a new file")
	}
	c.Await(0, status, "etcd-1 may accept certificates that were revoked")
	c.Expect(0, apply, "refuses new connections with the revoked certificates")
	check := func() {
		t.Helper()
		c.wantRefused(other, first, second, gone)
		c.allowed(put(c.client("ci"), "/secret"))
	}
	check()
	if get(open, "/").try() == nil || len(events) > 0 && len((<-events).Events) > 0 {
		t.Error("a connection that was open goes on")
	}
	c.Expect(0, "certs list cluster.yaml", "revoked, wherever an apply has reached since", "certificates of ci")

	t.Log("a reboot, and a reinstall from old user-data")
	testbed.PowerOff(c.Members()[0])
	testbed.Wipe(last)
	last.UserData = userData
	testbed.PowerOn(c.Members()...)
	c.WaitForVoters(c.Members()...)
	c.Await(0, status, "etcd-3 may accept certificates that were revoked")
	c.Expect(0, apply)
	check()

	t.Log("a restore onto machines from old user-data")
	testbed.Wipe(last)
	testbed.PowerOn(last)
	c.Expect(0, "restore cluster.yaml --from before.db --yes")
	check()

	t.Log("older secrets take nothing back")
	c.Expect(1, "apply stale/cluster.yaml --yes", "out of date")
	c.Expect(0, "apply stale/cluster.yaml --yes --allow-older-secrets", "ci was revoked, and needs new files",
		"revoke the earlier certificates of the client ci")
	c.Expect(0, "render stale/cluster.yaml")
	c.wantRefused(handedOut(c.Dir+"/stale/out/test/clients/ci"), first, second, gone, c.credentials("ci"))
	c.wantRefused(other)
}

func TestARevokedConnectionGainsNoPermissions(t *testing.T) {
	t.Parallel()
	config := func(prefixes string) string {
		return testbed.Config(3, "clients: [{name: app, write: ["+prefixes+"]}]")
	}
	for name, losesQuorum := range map[string]bool{"a member is off": false, "the run brings the quorum back": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, config("/app/"))
			open, last := c.ClientWith(c.credentials("app"), c.Cluster.Endpoints()[0]), c.Members()[2]
			c.allowed(put(open, "/app/a"))
			testbed.PowerOff(last)
			if losesQuorum {
				c.Members()[1].MustRun("systemctl", "stop", "etcd-member")
			}
			c.Render(config("/app/, /new/"))
			c.Expect(0, "certs revoke cluster.yaml app")
			c.Expect(1, apply, "the new permissions of app are not granted yet")
			c.denied(put(open, "/new/a"))

			testbed.PowerOn(last)
			c.WaitForVoters(c.Members()...)
			c.Expect(0, apply)
			c.allowed(put(c.client("app"), "/new/a"))
		})
	}
}

func TestRevokingOnEverySeries(t *testing.T) {
	t.Parallel()
	for version, system := range map[string]string{"3.5.36": "flatcar", "3.6.17": "fcos", "3.7.4": "fcos"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Config(1, "os: "+system, "etcd: {version: "+version+"}", limited))
			server, peer := c.memberCredentials("etcd-1", "server"), c.memberCredentials("etcd-1", "peer")
			c.wantPeerAccepted(c.Members()[0], peer)
			password, web, admin := c.password("web"), c.credentials("web"), c.credentials("admin")
			c.Expect(0, "certs renew cluster.yaml")
			c.wantNo("restarting", c.Expect(0, apply))
			must.Get(c.logIn("web", password))

			for _, name := range []string{"web", "admin", "etcd-1"} {
				c.Expect(0, fmt.Sprint("certs revoke cluster.yaml ", name))
			}
			c.Expect(0, apply, "web: change its password")
			c.wantRefused(c.credentials("web"), web, admin, server, peer)
			c.wantPeerRefused(c.Members()[0], peer)
			c.mustLogIn("web")
			c.wantWrongPassword("web", password)
		})
	}
}
