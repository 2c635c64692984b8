//go:build linux

package clients

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// The other checkout has the current secrets, and neither the lock file nor the output directory that came with them.
func TestDeletingANameEndsTheKeysThatAnotherCheckoutGaveIt(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(2, "clients: [{name: web}]"))
	c.Operator.MustRun("sh", "-ec", "mkdir other; cp cluster.lock other")
	c.Expect(0, "certs revoke cluster.yaml web")
	c.Expect(0, "certs revoke cluster.yaml etcd-2")
	web, peer := c.credentials("web"), c.memberCredentials("etcd-2", "peer")
	c.allowed(put(c.ClientWith(web, c.Cluster.Endpoints()...), "/before"))

	c.Render(testbed.Config(1))
	c.Operator.MustRun("sh", "-ec", "cp -a cluster.yaml secrets other")
	c.Expect(0, "apply other/cluster.yaml --yes --prune", "revoke the client web", "revoke the member etcd-2")
	if c.connect(web, c.Members()[0]) == nil {
		t.Error("the client that has left the file connects")
	}
	c.wantRefused(c.credentials("admin"), peer)
	c.Expect(0, "apply other/cluster.yaml --yes", nothingToDo)
}
