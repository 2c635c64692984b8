//go:build linux

package clients

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func (c cluster) sh(script string) string { return c.Operator.MustRun("sh", "-ec", script) }

func (c cluster) authenticate(as *tls.Config, name, password string) error {
	return request(func(ctx context.Context) error {
		body := must.Get(json.Marshal(map[string]string{"name": name, "password": password}))
		return failure(c.overHTTP(ctx, as, c.Members()[0], "/v3/auth/authenticate", string(body), nil))
	}).try()
}

func TestAStaleRestoreSeesTheGenerationOfAnUnlistedMember(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: app, auth: password}, {name: web, auth: password, write: [/web/]}]"))
	revoked := c.password("web")
	must.Succeed(t, c.authenticate(c.TLS("app"), "web", revoked))
	c.Expect(0, "backup cluster.yaml --to saved.db")
	c.sh("mkdir stale; cp -a cluster.yaml cluster.lock secrets stale")
	c.Render(testbed.Config(2, "clients: [{name: app, auth: password, read: [/app/]}]"))
	c.Boot()

	first := c.Members()[0]
	testbed.Wipe(first)
	first.UserData = nil
	testbed.PowerOn(first)
	c.Eventually("a login", func() error {
		result := c.Run("history stale/cluster.yaml")
		return testbed.Lacks(result.Stdout+result.Stderr, "no generation yet")
	})
	c.Expect(1, "restore stale/cluster.yaml --from saved.db --yes", "this checkout is behind", "--overwrite 2")
	c.Expect(0, "restore stale/cluster.yaml --from saved.db --yes --overwrite 2", "web")
	if c.authenticate(c.TLS("app"), "web", revoked) == nil {
		t.Error("the password that only etcd-2 knew to be revoked works again")
	}
}

func TestAMembersRevocationOutlivesItsSecretsFile(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	stolen := c.memberCredentials("etcd-1", "peer")
	c.sh("cp -a secrets before")
	c.Expect(0, "certs revoke cluster.yaml etcd-1")
	c.sh("rm -r secrets; mv before secrets")
	c.Expect(1, apply, "--allow-older-secrets")
	c.Expect(0, apply+" --allow-older-secrets", "the member etcd-1 was revoked")
	c.wantRefused(c.TLS("admin"), stolen)
}

func TestTerraformHandsOutNoUnrecordedKeyForANameThatReturns(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: app}]"))
	c.sh("cp cluster.yaml with.txt")
	c.Render(testbed.Config(1))
	c.Expect(0, apply)
	c.Expect(0, "certs renew cluster.yaml")
	c.Expect(0, apply)

	c.sh("cp with.txt cluster.yaml")
	result := c.Operator.Run("sh", "-c", `echo '{"config": "cluster.yaml", "client": "app"}' | etcdgen terraform`)
	if result.Status != 1 || !strings.Contains(result.Stderr, "is not on record") {
		t.Errorf("exit status %d: %s", result.Status, result.Stderr)
	}
}

func TestStolenSecretsGiveNoPasswordThatIsSetAfterARotation(t *testing.T) {
	t.Parallel()
	const limited = "{name: app, auth: password, read: [/app/]}"
	c := start(t, testbed.Config(1, "clients: [{name: ops}, "+limited+"]"))
	c.Expect(0, "certs revoke cluster.yaml ops")
	c.Expect(0, apply)
	c.sh("mkdir stolen; cp -a secrets stolen")

	t.Log("the manual's steps after a theft")
	c.sh("cp cluster.yaml cluster.lock stolen")
	for step := range 3 {
		switch step {
		case 1:
			c.Expect(1, "apply stolen/cluster.yaml --yes", "these secrets are out of date")
		case 2:
			c.sh("mkdir stale; cp -a cluster.yaml cluster.lock secrets stale")
		}
		c.Expect(0, "certs rotate cluster.yaml --yes")
		c.Expect(0, apply)
	}
	c.Render(testbed.Config(1, "clients: [{name: later, auth: password}, {name: ops}, "+limited+"]"))
	c.Expect(0, apply)
	c.Expect(1, "certs rotate stale/cluster.yaml --yes", "this checkout is behind")
	c.Expect(0, "certs revoke cluster.yaml app")
	c.Render(testbed.Config(1, "clients: [{name: ops, auth: password}, "+limited+"]"))
	c.Expect(0, apply)

	guess := c.sh("cp cluster.yaml stolen; rm stolen/cluster.lock; etcdgen render stolen/cluster.yaml >/dev/null; cat stolen/out/test/clients/ops/password")
	if c.authenticate(c.TLS("app"), "ops", guess) == nil {
		t.Error("the stolen file gives the password that ops got after the rotation")
	}
	must.Succeed(t, c.authenticate(c.TLS("app"), "ops", c.password("ops")))
}

func TestAResumedRestoreLeavesNoRevokedPassword(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: web, auth: password, write: [/web/]}]"))
	m, old := c.Members()[0], c.password("web")
	c.Expect(0, "backup cluster.yaml --to saved.db")
	m.Hook("mv", `[[ $* = */data/member\ * ]] && exit 1; real "$@"`)
	c.Expect(1, "restore cluster.yaml --from saved.db --yes", "--resume")
	m.Hook("mv", "")
	c.Expect(0, "certs revoke cluster.yaml web")
	c.Expect(1, "restore cluster.yaml --resume --yes", "the restore is finished", "etcdgen apply")
	c.Expect(0, apply)
	if c.authenticate(c.TLS("web"), "web", old) == nil {
		t.Error("the revoked password works")
	}
}

func TestARollbackSurvivesAnEditAndItsRevert(t *testing.T) {
	t.Parallel()
	const commit = "git add cluster.yaml cluster.lock; git -c user.name=a -c user.email=a@example.com commit -qm change"
	c := start(t, testbed.Config(1, "clients: [{name: app, read: [/app/]}]"))
	c.sh("git init -q .; " + commit + "; git tag good")
	c.Render(testbed.Config(1, "clients: [{name: app, write: [/app/]}]"))
	c.Expect(0, apply)
	c.sh(commit + "; git clone -q . colleague; cp -a secrets colleague; git checkout -q good")
	c.Expect(0, apply+" --overwrite 2")
	c.Expect(1, "apply colleague/cluster.yaml --yes", "this checkout is behind")

	c.sh("echo 'backups: {every: 1h}' >>cluster.yaml")
	c.Expect(0, apply)
	c.sh("git checkout -q cluster.yaml")
	c.Expect(0, apply)
	c.Expect(1, "apply colleague/cluster.yaml --yes", "this checkout is behind")
}

func TestTheUsersOwnAuthenticationStaysOnAfterARestore(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: app}]"))
	m := c.Members()[0]
	must.Succeed(t, m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		errs := []error{failure(client.RoleAdd(ctx, "root"))}
		for _, name := range []string{"root", "admin", "etcd:peer"} {
			errs = append(errs, failure(client.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true})),
				failure(client.UserGrantRole(ctx, name, "root")))
		}
		return errors.Join(append(errs, failure(client.AuthEnable(ctx)))...)
	}))
	isOn := func() (on bool) {
		c.Eventually("the state of authentication", func() error {
			return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
				reply, err := client.AuthStatus(ctx)
				on = err == nil && reply.Enabled
				return err
			})
		})
		return on
	}
	const limited = "clients: [{name: app, read: [/app/]}]"
	c.Render(testbed.Config(1, limited))
	c.Expect(0, apply)
	c.Expect(0, "backup cluster.yaml --to saved.db")
	c.Render(testbed.Config(1, "clients: [{name: app}]"))
	c.Expect(0, apply)
	if !isOn() {
		t.Fatal("authentication is off even without a restore")
	}

	c.Render(testbed.Config(1, limited))
	c.Expect(0, "restore cluster.yaml --from saved.db --yes")
	c.Render(testbed.Config(1, "clients: [{name: app}]"))
	c.Expect(0, apply)
	if !isOn() {
		t.Error("apply has turned off the authentication that the user turned on")
	}
}

func TestAnOldCommitRendersNoKeyForAClientThatHasLeft(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "clients: [{name: gone}]"))
	c.sh("mkdir old new; cp cluster.yaml cluster.lock old")
	c.Render(testbed.Config(1))
	c.Expect(0, apply, "revoke the client gone")
	c.Expect(0, "certs renew cluster.yaml")
	c.sh("cp cluster.lock new; cp old/* .")
	c.Expect(1, "render cluster.yaml", "the client gone has been deleted and revoked")
	c.sh("cp new/* .")
	c.Expect(0, "render cluster.yaml")
}

func TestAMemberThatHasLeftTheFileGetsTheGenerationAndIsNoOldMember(t *testing.T) {
	t.Parallel()
	const staggered = "updates: {strategy: staggered}"
	c := start(t, testbed.Config(3, staggered))
	first, third := c.Members()[0], c.Members()[2]
	c.Render(testbed.Config(2, staggered))
	c.Expect(1, apply, "recorded generation 2", "--prune")
	if held := third.MustRun("ls", member.GenerationDir); strings.Count(held, ".json") != 2 {
		t.Errorf("it has the generations %s", held)
	}
	testbed.PowerOff(third)
	c.Render(testbed.Config(2, staggered,
		`etcd: {options: {auto-compaction-retention: 1h}, join: {endpoints: ["`+first.ClientURL()+`"], peerNames: [cp1]}}`))
	if said := c.Expect(1, apply+" --dry-run", "etcd-3 is in the cluster but not in the file"); strings.Contains(said, "revoke the member") {
		t.Error("a voter would be revoked")
	}
}
