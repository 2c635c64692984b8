//go:build linux

package clients

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// startWithUnpushedClient has the checkout in ci/ apply a commit that adds the client gone, and keep its
// lock file to itself. The main checkout contains that commit, and has deleted the client again.
func startWithUnpushedClient(t *testing.T) cluster {
	const commit = "git add cluster.yaml cluster.lock; git -c user.name=a -c user.email=a@example.com commit -qm change"
	c := start(t, testbed.Config(1, "clients: [{name: app}]"))
	c.sh("git init -q .; " + commit)
	c.sh("sed -i 's|{name: app}|&, {name: gone, read: [/gone/]}|' cluster.yaml; " + commit)
	c.sh("git clone -q . ci; cp -a secrets ci; git checkout -q HEAD~ cluster.yaml; " + commit)
	c.Expect(0, "render ci/cluster.yaml")
	c.Expect(0, "apply ci/cluster.yaml --yes")
	return c
}

func TestStatusNamesAClientThatOnlyTheMembersRecord(t *testing.T) {
	t.Parallel()
	c := startWithUnpushedClient(t)
	const warning = "the client gone has certificates that this checkout no longer gives it"
	c.Expect(0, status, warning)
	c.Expect(0, apply, "revoke the client gone")
	c.wantNo(warning, c.Expect(0, status))
}

func TestARestoreOpensNothingToAClientThatOnlyTheSnapshotHas(t *testing.T) {
	t.Parallel()
	c := startWithUnpushedClient(t)
	c.Expect(0, "backup ci/cluster.yaml --to saved.db")
	m := c.Members()[0]
	testbed.Wipe(m)
	m.UserData = nil
	testbed.PowerOn(m)
	c.Eventually("a login", func() error {
		result := c.Run("history cluster.yaml")
		return testbed.Lacks(result.Stdout+result.Stderr, "no generation yet")
	})

	t.Log("the run that finishes the restore no longer sees the snapshot")
	m.Hook("mv", `[[ $* = */data/member\ * ]] && exit 1; real "$@"`)
	c.Expect(1, "restore cluster.yaml --from saved.db --yes", "--resume")
	m.Hook("mv", "")
	c.Expect(0, "restore cluster.yaml --resume --yes")
	c.sh("cp -a ci/out/test/clients/gone out/test/clients")
	gone, revoked := c.client("gone"), c.credentials("gone")
	c.sh("rm -r out/test/clients/gone")
	c.allowed(put(c.client("app"), "/any"))
	c.denied(put(gone, "/any"))
	c.Expect(1, apply, "authentication stays on", "certs revoke cluster.yaml gone")
	c.Expect(0, "certs revoke cluster.yaml gone")
	c.Expect(0, apply, "turn etcd's authentication off")
	c.wantRefused(c.credentials("app"), revoked)
}
