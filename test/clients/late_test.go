//go:build linux

package clients

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestARenewalGivesNoRevokedClientAccess(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: gone}]"))
	c.Operator.MustRun("sh", "-ec", "mkdir old new; cp cluster.yaml cluster.lock old")
	c.Render(testbed.Config(1))
	c.expect(0, apply)

	t.Log("a checkout from before the revocation renews, and then takes the newer files")
	c.Operator.MustRun("sh", "-ec", "cp cluster.yaml cluster.lock new; cp old/* .")
	c.expect(0, "certs renew cluster.yaml")
	renewed := c.credentials("gone")
	c.Operator.MustRun("sh", "-ec", "cp new/* .")
	c.expect(0, apply, "revocation list")
	c.wantRefused(c.credentials("admin"), renewed)

	t.Log("one that knows of it has nothing more to revoke")
	c.expect(0, "certs renew cluster.yaml")
	c.wantNo("revocation list", c.expect(0, apply))
}

func TestNeitherARestoreNorANewClusterOpensWhatWasClosed(t *testing.T) {
	t.Parallel()
	config := func(clients string) string { return testbed.Config(1, testbed.Embedded, "clients: ["+clients+"]") }
	c := start(t, config("{name: app}, {name: gone}"))
	gone := c.ClientWith(c.credentials("gone"), c.Cluster.Endpoints()...)
	c.expect(0, "backup cluster.yaml --to open.db")
	c.Render(config("{name: app, read: [/app/]}"))
	c.expect(1, apply, "before the cluster's first generation")
	c.Render(config("{name: app}"))
	c.expect(0, "restore cluster.yaml --from open.db --yes")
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
	c.expect(1, apply+" --wait 3m --new-cluster", "cannot install the agent")
	c.denied(put(c.client("app"), "/other"))
	if said := c.expect(0, "status cluster.yaml"); strings.Contains(said, "another cluster") {
		t.Error("the new cluster is not recorded")
	}
}
