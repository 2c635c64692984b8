//go:build linux

package clients

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestARenewalGivesNoRevokedClientAccess(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: gone}]"))
	c.Operator.MustRun("sh", "-ec", "mkdir old new; cp cluster.yaml cluster.lock old")
	c.Render(testbed.Config(1))
	c.Expect(0, apply)

	t.Log("a checkout from before the revocation renews, and then takes the newer files")
	c.Operator.MustRun("sh", "-ec", "cp cluster.yaml cluster.lock new; cp old/* .")
	c.Expect(0, "certs renew cluster.yaml")
	renewed := c.credentials("gone")
	c.Operator.MustRun("sh", "-ec", "cp new/* .")
	c.Expect(0, apply, "revocation list")
	c.wantRefused(c.credentials("admin"), renewed)

	t.Log("one that knows of it has nothing more to revoke")
	c.Expect(0, "certs renew cluster.yaml")
	c.wantNo("revocation list", c.Expect(0, apply))
}

func TestNeitherARestoreNorANewClusterOpensWhatWasClosed(t *testing.T) {
	t.Parallel()
	config := func(clients string) string { return testbed.Config(1, testbed.Embedded, "clients: ["+clients+"]") }
	c := start(t, config("{name: app}, {name: gone}"))
	gone := c.client("gone")
	c.Expect(0, "backup cluster.yaml --to open.db")
	c.Render(config("{name: app, read: [/app/]}"))
	c.Expect(1, apply, "before the cluster's first generation")
	c.Render(config("{name: app}"))
	c.Expect(0, "restore cluster.yaml --from open.db --yes")
	c.allowed(put(c.client("app"), "/other"))
	if put(gone, "/other").try() == nil {
		t.Error("the client that has left the file writes")
	}

	t.Log("a new cluster gets its limits, and is recorded, although its agent fails")
	c.Render(testbed.Config(1, "agent: {}", "clients: [{name: app, read: [/app/]}]"))
	m := c.Members()[0]
	testbed.Wipe(m)
	m.UserData = nil
	m.Hook("systemctl", `[[ $* = *start*etcd-agent* ]] && exit 1; real "$@"`)
	testbed.PowerOn(m)
	c.Expect(1, apply+" --wait 3m --new-cluster", "cannot install the agent")
	c.denied(put(c.client("app"), "/other"))
	if said := c.Expect(0, "status cluster.yaml"); strings.Contains(said, "another cluster") {
		t.Error("the new cluster is not recorded")
	}
}

func TestAMachineThatWasLeftOutNeitherVouchesNorLetsAnyoneIn(t *testing.T) {
	t.Parallel()
	const app = "clients: [{name: app, read: [/app/]}]"
	c := start(t, testbed.Config(2, "clients: [{name: app}, {name: gone}]"))
	second, gone := c.Members()[1], c.credentials("gone")
	c.Expect(0, "backup cluster.yaml --to saved.db")
	c.Operator.MustRun("sh", "-ec", "mkdir stale; cp -a cluster.yaml cluster.lock secrets stale")

	t.Log("a restore is resumed with another file")
	second.Hook("rm", `[[ "$* " = *"etcdgen/hold "* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore cluster.yaml --from saved.db --yes", "the restored cluster serves")
	second.Hook("rm", "")
	c.Render(testbed.Config(2, "clients: [{name: app}, {name: gone}, {name: more}]"))
	c.Expect(1, "restore cluster.yaml --resume --yes", "the restore is finished", "etcdgen apply")

	t.Log("the second is removed, and misses a revocation")
	c.Expect(0, "member remove cluster.yaml etcd-2 --yes")
	c.Operator.Hook("ssh", `[[ $* = *etcd-2.* ]] && exit 255; real "$@"`)
	c.Render(testbed.Config(2, app))
	c.Expect(0, apply, "revoke the client gone")
	second.MustRun("rm", "-r", member.GenerationDir)
	c.Operator.Hook("ssh", `[[ $* = *etcd-2.* ]] || exit 255; real "$@"`)
	c.Expect(1, "apply stale/cluster.yaml --yes", "most members cannot be logged in to")
	c.Operator.Hook("ssh", "")
	c.Expect(0, "member reset cluster.yaml etcd-2 --yes")
	c.wantRefused(c.credentials("admin"), gone)
}

func TestAResumedRestoreRevokesNoCertificateThatAMemberServes(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(2))
	second, stolen := c.Members()[1], c.memberCredentials("etcd-1", "peer")
	c.Expect(0, "backup cluster.yaml --to saved.db")
	second.Hook("rm", `[[ "$* " = *"etcdgen/hold "* ]] && exit 1; real "$@"`)
	c.Expect(1, "restore cluster.yaml --from saved.db --yes", "the restored cluster serves")
	second.Hook("rm", "")
	c.Expect(0, "certs revoke cluster.yaml etcd-1")
	c.Expect(1, "restore cluster.yaml --resume --yes", "the restore is finished", "etcdgen apply")
	c.Expect(0, apply)
	c.wantRefused(c.credentials("admin"), stolen)
}

// oldKeys are those that the checkout in old/ renders for etcd-2 from the current secrets.
func (c cluster) oldKeys() (keys []*tls.Config) {
	c.Operator.MustRun("sh", "-ec", "cp -a secrets old; etcdgen render old/cluster.yaml")
	read := func(name string) []byte {
		return []byte(c.Operator.MustRun("sh", "-ec", "cat old/out/*/certs/etcd-2/"+name))
	}
	for _, role := range []string{"server", "peer"} {
		config := c.credentials("admin").Clone()
		config.Certificates = []tls.Certificate{must.Get(tls.X509KeyPair(read(role+".crt"), read(role+".key")))}
		keys = append(keys, config)
	}
	return keys
}

func TestAnOldCheckoutRendersNoWorkingKeyForAPrunedMember(t *testing.T) {
	t.Parallel()
	const renew, revoke, prune = "certs renew cluster.yaml", "certs revoke cluster.yaml etcd-2", apply + " --prune"
	for name, history := range map[string]func(cluster) []*tls.Config{
		// The secrets never note that the member has left.
		"renewed before the apply": func(c cluster) []*tls.Config {
			c.Render(testbed.Config(1))
			c.Expect(0, renew)
			c.Expect(0, prune)
			return c.oldKeys()
		},
		"renewed and revoked before the apply": func(c cluster) []*tls.Config {
			c.Render(testbed.Config(1))
			c.Expect(0, renew)
			renewed := c.oldKeys()
			c.Expect(0, revoke)
			c.Expect(0, prune)
			return append(renewed, c.oldKeys()...)
		},
		"given other names and then other keys": func(c cluster) []*tls.Config {
			c.Render(testbed.Config(2, "certs: {extraNames: [more.test]}"))
			c.Expect(0, revoke)
			c.Render(testbed.Config(1))
			c.Expect(0, prune)
			return c.oldKeys()
		},
		"renewed there, and listed again here": func(c cluster) []*tls.Config {
			c.Render(testbed.Config(1))
			c.Expect(0, prune)
			c.Operator.MustRun("sh", "-ec", "cp -a secrets old; etcdgen certs renew old/cluster.yaml; cp -a old/secrets .")
			renewed := c.oldKeys()
			c.Render(testbed.Config(2))
			c.Render(testbed.Config(1))
			c.Expect(0, apply)
			return renewed
		},
		"renewed by both after the apply": func(c cluster) []*tls.Config {
			c.Render(testbed.Config(1))
			c.Expect(0, prune)
			c.Operator.MustRun("sh", "-ec", "cp -a secrets old; etcdgen certs renew old/cluster.yaml; cp -a old/secrets .")
			renewed := c.oldKeys()
			c.Expect(0, renew)
			c.Expect(0, apply)
			return renewed
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, testbed.Config(2))
			c.Operator.MustRun("sh", "-ec", "mkdir old; cp cluster.yaml cluster.lock old")
			keys := history(c)
			c.wantRefused(c.credentials("admin"), keys...)
		})
	}
}

func TestWhatAnAbandonedEditRenderedIsRevoked(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	c.Operator.MustRun("sh", "-ec", "mkdir main; cp cluster.yaml cluster.lock main")
	c.Render(testbed.Config(2, "clients: [{name: web}]"))
	web, peer := c.credentials("web"), c.memberCredentials("etcd-2", "peer")
	c.Operator.MustRun("sh", "-ec", "cp main/* .")
	c.Render(testbed.Config(1))
	c.Expect(0, apply, "revoke the client web", "revoke the member etcd-2")
	c.wantRefused(c.credentials("admin"), web, peer)
}

func TestDeletingAClientEndsTheCertificateOfARenewalThatWasGivenUp(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: web}]"))
	c.Operator.MustRun("sh", "-ec", "mkdir other; cp -a cluster.yaml cluster.lock secrets other")
	c.Expect(0, "certs renew cluster.yaml")
	handedOut := c.credentials("web")
	c.Expect(0, "certs renew other/cluster.yaml")
	c.Expect(0, "apply other/cluster.yaml --yes")
	c.Operator.MustRun("sh", "-ec", "rm -r secrets; cp -a other/secrets other/cluster.lock .")
	c.Expect(0, "render cluster.yaml")
	c.allowed(put(c.ClientWith(handedOut, c.Cluster.Endpoints()...), "/before"))

	c.Render(testbed.Config(1))
	c.Expect(0, apply, "revoke the client web")
	c.wantRefused(c.credentials("admin"), handedOut)
}
