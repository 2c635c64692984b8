//go:build lab && linux

package lab

import (
	"context"
	"crypto/tls"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestLimitsAndRevocation(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) {
			c := newCluster(t, system, onVultr+embedded+"clients: [{name: app}]\netcd: {options: {"+slowElections+"}}\n")
			all := c.grow(t, 3)
			c.serveImage(c.spec.Etcd.Image, "etcd", "etcdctl")
			c.metadata.describe(all...)
			c.publishNames(t, all...)
			powerOn(t, all...)
			c.awaitVoters(t, all...)

			step(t, "a wiped member joins by itself under authentication", func(t *testing.T) {
				c.edit(t, "{name: app}", "{name: app, write: [/app/]}")
				c.apply(t)
				all[2].wipe(t)
				all[2].powerOn(t)
				c.awaitVoters(t, all...)
				all[2].await(t, "this member is a voter")
				c.ask(t, all[2], "whether authentication is on", func(ctx context.Context, client *clientv3.Client) error {
					status, err := client.AuthStatus(ctx)
					if err == nil && !status.Enabled {
						t.Fatal("it is off")
					}
					return err
				})
			})
			step(t, "a revoked certificate is refused", func(t *testing.T) {
				revoked := must.Get(tls.LoadX509KeyPair(c.output("clients/app/client.crt"), c.output("clients/app/client.key")))
				c.etcdgen(t, "certs", "revoke", c.file(), "app")
				c.apply(t)
				for _, g := range all {
					// etcd only closes the connection, and tells its journal why.
					checkRefused(t, c, g, revoked, "")
					g.await(t, "revoked")
				}
			})
		})
	}
}
