//go:build linux

package clients

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	unlimited = "clients: [{name: app}, {name: web, auth: password}, {name: ops}]"
	limited   = `clients:
  - {name: app, write: [/app/], read: [/config/]}
  - {name: web, write: [/web/], auth: password}
  - {name: ops}`
)

func (c cluster) password(name string) string {
	return string(must.Get(os.ReadFile(c.Out("clients", name, "password"))))
}

// gateway is a request to the JSON gateway. Like Patroni, it sends no Accept header.
func (c cluster) gateway(client, token, path, body string) request {
	return func(ctx context.Context) error {
		header := http.Header{}
		if token != "" {
			header.Set("Authorization", token)
		}
		reply, err := c.overHTTP(ctx, c.TLS(client), c.Members()[0], "/v3/"+path, body, header)
		if err != nil {
			return err
		}
		// A watch that is refused has the status 200.
		if line, _ := reply.ReadString('\n'); strings.Contains(line, "cancel_reason") {
			return errors.New(line)
		}
		return nil
	}
}

func (c cluster) logIn(client, password string) (token string, err error) {
	err = request(func(ctx context.Context) error {
		reply, err := c.overHTTP(ctx, c.TLS(client), c.Members()[0], "/v3/auth/authenticate",
			fmt.Sprintf(`{"name": %q, "password": %q}`, client, password), nil)
		var answer struct{ Token string }
		if err == nil {
			err = json.NewDecoder(reply).Decode(&answer)
		}
		token = answer.Token
		return err
	}).try()
	return token, err
}

func (c cluster) mustLogIn(client string) (token string) {
	c.T.Helper()
	c.Eventually("a token", func() (err error) {
		token, err = c.logIn(client, c.password(client))
		return err
	})
	return token
}

func keyField(key string) string {
	return fmt.Sprintf(`{"key": %q}`, base64.StdEncoding.EncodeToString([]byte(key)))
}

func watch(client *clientv3.Client, prefix string) request {
	return func(ctx context.Context) error {
		reply := <-client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
		return errors.Join(reply.Err(), ctx.Err())
	}
}

// checkLimits is for the clients of [limited].
func (c cluster) checkLimits() {
	c.T.Helper()
	app, token := c.client("app"), c.mustLogIn("web")
	c.allowed(put(app, "/app/a"), get(app, "/app/"), get(app, "/config/"), watch(app, "/config/"), put(c.client("ops"), "/any"),
		c.gateway("web", token, "kv/put", keyField("/web/a")),
		c.gateway("web", token, "watch", `{"create_request": `+keyField("/web/a")+`}`))
	c.denied(put(app, "/config/a"), put(app, "/web/a"), get(app, "/web/"), get(app, "/"), watch(app, "/web/"),
		func(ctx context.Context) error {
			return failure(app.MemberAddAsLearner(ctx, []string{"https://10.20.0.99:2380"}))
		},
		func(ctx context.Context) error { return failure(app.UserGrantRole(ctx, "app", "root")) },
		get(c.client("web"), "/web/"), c.gateway("app", "", "kv/range", keyField("/web/a")))
	// Without a token, the gateway runs a request as the server's own certificate.
	for _, token := range []string{token, ""} {
		c.denied(c.gateway("web", token, "kv/range", keyField("/app/a")), c.gateway("web", token, "kv/put", keyField("/app/a")),
			c.gateway("web", token, "watch", `{"create_request": `+keyField("/app/a")+`}`),
			c.gateway("web", token, "cluster/member/add", `{"peerURLs": ["https://10.20.0.99:2380"], "isLearner": true}`))
	}
}

func TestLimitsOnEverySeries(t *testing.T) {
	t.Parallel()
	for version, system := range map[string]string{"3.5.36": "flatcar", "3.6.17": "fcos", "3.7.4": "fcos"} {
		t.Run(version, func(t *testing.T) {
			testbed.OnlyInSoak(t, version != "3.5.36")
			t.Parallel()
			config := func(clients string) string {
				return testbed.Config(3, testbed.Embedded, "os: "+system, "etcd: {version: "+version+"}", clients)
			}
			c := start(t, config(unlimited))
			last := c.Members()[2]
			userData := must.Get(os.ReadFile(c.Out("members", last.Name+".ign")))
			c.Render(config(limited))
			c.Expect(0, "render cluster.yaml", "the limits in read and write are not in force")
			c.Await(0, status, "roles and permissions are not in force")

			stop := c.countRefusals(c.client("app"))
			said := c.Expect(0, apply, "turn etcd's authentication on", "first release", `app: may read "/config/", read and write "/app/"`)
			must.Succeed(t, stop())
			c.wantNo(c.password("web"), said)
			c.checkLimits()
			c.wantNo("not in force", c.Expect(0, "render cluster.yaml")+c.Await(0, status))
			c.Expect(0, apply, nothingToDo)

			t.Log("a member is wiped, and boots from user-data that knows of no limits")
			testbed.Wipe(last)
			last.UserData = userData
			testbed.PowerOn(last)
			c.WaitForVoters(c.Members()...)
			last.WaitForJournal("this member is a voter")
			c.Expect(0, "member reset cluster.yaml etcd-1 --yes", "has joined again")
			c.checkLimits()
		})
	}
}

// countRefusals writes until stop, which gives the first error that was etcd's answer. A slow machine may time out.
func (c cluster) countRefusals(client *clientv3.Client) (stop func() error) {
	var first error
	var writing sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	c.allowed(put(client, "/app/before"))
	writing.Go(func() {
		for ; ctx.Err() == nil && first == nil; time.Sleep(5 * time.Millisecond) {
			if err := put(client, "/app/during").try(); err != nil && !strings.Contains(err.Error(), "timed out") &&
				!errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, rpctypes.ErrLeaderChanged) {
				first = err
			}
		}
	})
	return func() error {
		cancel()
		writing.Wait()
		return first
	}
}

func TestRightsChange(t *testing.T) {
	t.Parallel()
	const compacting = "etcd: {options: {auto-compaction-retention: 2s}}"
	c := start(t, testbed.Config(1, compacting, unlimited))
	c.Render(testbed.Config(1, compacting, limited))
	m, admin, app := c.Members()[0], c.client("admin"), c.client("app")
	c.allowed(func(ctx context.Context) error { return failure(admin.UserAdd(ctx, "app", "theirs")) },
		func(ctx context.Context) error { return failure(admin.UserAdd(ctx, "mine", "theirs")) })
	c.Expect(1, apply, "a user app that etcdgen did not create")
	c.allowed(func(ctx context.Context) error { return failure(admin.UserDelete(ctx, "app")) })
	c.Expect(0, apply)
	c.Expect(0, "backup cluster.yaml --to wide.db")

	t.Log("a right is taken away, and the run fails before the watch has ended")
	events := app.Watch(t.Context(), "/config/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-events
	narrow := strings.Replace(limited, ", read: [/config/]", "", 1)
	c.Render(testbed.Config(1, compacting, narrow))
	c.Await(0, status, "other permissions or passwords than this checkout")
	m.Hook("systemctl", `[[ $1 != restart ]] && real "$@"`)
	c.Expect(1, apply, `may no longer read "/config/"`, "not yet for the watches")
	m.Hook("systemctl", "")
	c.denied(get(app, "/config/"))
	c.Await(0, status, "etcd-1 may still serve watches")
	c.Expect(0, apply, "etcd-1: restarting")
	c.allowed(put(admin, "/config/secret"))
	if reply := <-events; !reply.Canceled || len(reply.Events) > 0 {
		t.Fatalf("the watch goes on: %+v", reply)
	}
	c.Expect(0, apply, nothingToDo)

	t.Log("etcd compacts by itself")
	c.Eventually("a compaction", func() error {
		_, err := admin.Get(t.Context(), "any", clientv3.WithRev(1))
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("the first revision is still there: %w", errors.Join(err, put(admin, "/more").try()))
		}
		return nil
	})

	t.Log("a restore does not bring the right back")
	c.Expect(0, "restore cluster.yaml --from wide.db --yes", "the roles and permissions of cluster.yaml")
	c.denied(get(app, "/config/"))
	c.allowed(put(app, "/app/a"), c.gateway("web", c.mustLogIn("web"), "kv/put", keyField("/web/a")))
	c.Expect(0, apply, nothingToDo)

	t.Log("the agent and the other commands work under authentication")
	store := c.StartStore()
	c.Render(testbed.Config(1, narrow, store.Config(), "maintenance: {defrag: auto}"))
	c.Expect(0, apply)
	m.WaitForJournal("uploaded a snapshot")
	m.MustRun("systemctl", "start", "etcd-backup.service")
	m.WaitForJournal("saved /var/lib/etcd/backups/")
	for _, line := range []string{
		"backup verify cluster.yaml --identity key.txt", "maintenance pause cluster.yaml", "defrag cluster.yaml --yes",
	} {
		c.Expect(0, line)
	}

	t.Log("a client is deleted, and then the last limit")
	c.Render(testbed.Config(1, strings.Replace(narrow, "  - {name: ops}", "", 1)))
	c.Expect(0, apply, "ops: delete its user", "ops, which has left the file")
	c.Render(testbed.Config(1, unlimited))
	c.Await(0, status, "roles from etcdgen that this file does not ask for")
	c.Expect(0, apply, "turn etcd's authentication off")
	c.allowed(put(app, "/config/a"), func(ctx context.Context) error {
		users, err := admin.UserList(ctx)
		if err != nil {
			return err
		}
		if roles := must.Get(admin.RoleList(ctx)).Roles; !slices.Equal(users.Users, []string{"mine"}) || len(roles) > 0 {
			t.Errorf("the users %q and the roles %q are left", users.Users, roles)
		}
		return nil
	})
}

func TestOneApplyFoundsAClusterWithLimits(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3, limited))
	c := cluster{bed.Console()}
	testbed.PowerOn(c.Members()...)
	for _, m := range c.Members() {
		m.WaitForJournal("no certificates")
	}
	c.Expect(0, apply, "turn etcd's authentication on")
	c.checkLimits()

	t.Log("a machine from release 1's user-data waits for an apply")
	last := c.Members()[2]
	testbed.Wipe(last)
	last.ProvisionRelease1()
	testbed.PowerOn(last)
	last.WaitForJournal("waiting", "member list")
	c.Await(3, status, "run `etcdgen apply cluster.yaml`")
	c.Expect(0, apply)
	c.WaitForVoters(c.Members()...)
}
