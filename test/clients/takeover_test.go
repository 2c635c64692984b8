//go:build linux

package clients

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

// A release is an earlier one, and a cluster that it rendered.
type release struct {
	name, clients string
	provision     func(*testbed.Machine)
	// hasLimits is true if web has a password, and an earlier certificate of app is revoked.
	hasLimits bool
}

var releases = []release{
	{"release-1", "clients: [{name: app}]", (*testbed.Machine).ProvisionRelease1, false},
	{"release-2", limited, (*testbed.Machine).ProvisionRelease2, true},
}

// handedOut reads a client's directory, as its owner has it.
func handedOut(dir string) *tls.Config {
	config := must.Get(transport.TLSInfo{TrustedCAFile: dir + "/ca.crt"}.ClientConfig())
	config.Certificates = []tls.Certificate{must.Get(tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key"))}
	config.GetClientCertificate = nil
	return config
}

func TestOneApplyTakesOverAnEarlierRelease(t *testing.T) {
	t.Parallel()
	for _, r := range releases {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			config, checkout := testbed.Config(3, r.clients), filepath.Join(clustertest.Root(), "testdata", r.name, "checkout")
			c := cluster{testbed.New(t, config).Console()}
			checkOut := func() {
				for _, name := range []string{"cluster.lock", "secrets/test.yaml"} {
					must.Succeed(t, os.WriteFile(filepath.Join(c.Dir, name), must.Get(os.ReadFile(checkout+"/"+name)), 0o600))
				}
			}
			checkOut()
			c.Render(config)
			checkOut()
			boot := func(m *testbed.Machine) {
				if r.provision(m); r.hasLimits {
					m.WriteFile(member.PEMRevocationList, string(must.Get(os.ReadFile(checkout+"/revoked.crl"))), 0o644)
				}
				testbed.PowerOn(m)
			}
			for _, m := range c.Members() {
				boot(m)
			}
			c.WaitForVoters(c.Members()...)
			if r.hasLimits {
				c.setLimits()
			}
			c.takeOver(r, checkout+"/clients", boot)
		})
	}
}

// setLimits leaves etcd as release 2's apply did.
func (c cluster) setLimits() {
	admin, users := c.Client(), rbac.Users(c.Cluster, must.Get(secrets.Store{Cluster: c.Cluster}.Open()))
	plan := must.Get(rbac.NewPlan(c.Cluster, users, rbac.State{}))
	must.Succeed(c.T, etcdclient.ExecuteRBAC(c.T.Context(), admin, plan))
	for _, name := range plan.EndWatches {
		must.Succeed(c.T, etcdclient.MarkWatchesEnded(c.T.Context(), admin, name))
	}
}

// takeOver has the clients keep the files in dir. boot starts a blank machine from the release's user-data.
func (c cluster) takeOver(r release, dir string, boot func(*testbed.Machine)) {
	t, last := c.T, c.Members()[2]
	app := handedOut(dir + "/app")
	checkClients := func() {
		t.Helper()
		c.allowed(put(c.ClientWith(app, c.Cluster.Endpoints()...), "/app/a"))
		if r.hasLimits {
			c.wantRefused(app, handedOut(dir+"/revoked"))
			c.denied(put(c.ClientWith(app, c.Cluster.Endpoints()...), "/web/a"))
			c.Eventually("the password to work", func() error {
				return failure(c.logIn("web", string(must.Get(os.ReadFile(dir+"/web/password")))))
			})
			c.wantRefused(handedOut(dir + "/web"))
		}
	}
	checkClients()
	writer := writecheck.Start(c.ClientWith(handedOut(dir+"/admin"), c.Cluster.Endpoints()...), 25*time.Millisecond)
	t.Cleanup(writer.Stop)
	c.WaitForWrite(writer)

	c.wantNo("needs new files", c.Expect(0, apply, "end the weekly reboot window", "recorded generation 1"))
	c.wantNo("warning: etcd-", c.Await(0, status, "is healthy"))
	c.Expect(0, apply, nothingToDo)
	checkClients()

	t.Log("a machine from the earlier user-data joins with nobody present")
	testbed.Wipe(last)
	boot(last)
	c.WaitForVoters(c.Members()...)
	peer := c.credentials("admin")
	peer.Certificates = []tls.Certificate{must.Get(tls.LoadX509KeyPair(last.Path(member.PeerCert), last.Path(member.PeerKey)))}
	c.wantRefused(peer)
	c.wantPeerAccepted(last, peer)
	c.WaitForWrite(writer)
	writer.Stop()

	t.Log("a rotation ends the keys in that user-data")
	c.Expect(0, apply)
	for range 3 {
		c.Expect(0, "certs rotate cluster.yaml --yes")
		c.Expect(0, apply)
	}
	// It trusts the new CA, so that only the members can object.
	peer.RootCAs = c.credentials("admin").RootCAs
	c.wantRefused(c.credentials("app"), peer)
	c.wantPeerRefused(last, peer)
	if r.hasLimits {
		must.Get(c.logIn("web", string(must.Get(os.ReadFile(dir+"/web/password")))))
	}
	c.CheckWrites(writer, c.Members()...)
}
