//go:build lab

package lab

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// TestOperations looks after a cluster on its owner's intermediate CA, from a
// laptop that reaches it only through a jump host.
func TestOperations(t *testing.T) {
	c := newCluster(t, spec.FCOS, onVultr+`
dataDisk: `+dataDiskPath+`
ssh: {jump: `+jumpHost+`}
backups: {every: 6h}
certs: {ca: {cert: first.crt, key: first.key}}
etcd: {options: {snapshot-count: 10000, `+slowElections+`}}`)
	root := testca.Make(t, c.dir, "root", testca.Request{})
	testca.Make(t, c.dir, "first", testca.Request{Issuer: root})
	testca.Make(t, c.dir, "second", testca.Request{Issuer: root})
	stranger := testca.Make(t, c.dir, "stranger", testca.Request{Issuer: root, Leaf: true})
	c.workFromOutside()
	all := c.grow(t, 3)
	c.serveImage(c.spec.Etcd.Image, "etcd", "etcdctl", "etcdutl")
	var voters membership

	step(t, "the cluster forms and refuses another certificate from the same root", func(t *testing.T) {
		c.metadata.describe(all...)
		c.publishNames(t, all...)
		voters = c.boot(t, all...)
		c.awaitHealthy(t)
		pair, err := tls.LoadX509KeyPair(stranger.Cert, stranger.Key)
		must.Succeed(t, err)
		checkRefused(t, c, all[0], pair, "unknown certificate authority")
	})

	step(t, "a member is set to take its own backups", func(t *testing.T) {
		g := all[0]
		checkUnits(t, g)
		g.run(t, "systemctl is-active etcd-backup.timer && sudo systemctl start etcd-backup.service")
		g.await(t, "saved /var/lib/etcd/backups/")
	})

	step(t, "an option is rolled out", func(t *testing.T) {
		writes := c.startWriter(t, all...)
		c.edit(t, "snapshot-count: 10000", "snapshot-count: 12345")
		c.apply(t)
		for _, g := range all {
			g.await(t, `"snapshot-count":12345`)
		}
		c.wantVoters(t, voters, all...)
		writes.awaitMore(t)
		writes.verify(t, all...)
	})

	step(t, "a backup is restored", func(t *testing.T) {
		writes := c.startWriter(t, all...)
		writes.Stop()
		snapshot := filepath.Join(c.dir, "snapshot.db")
		c.etcdgen(t, "backup", c.file(), "--to", snapshot)
		c.ask(t, all[0], "an accident", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Delete(ctx, "", clientv3.WithPrefix())
			return err
		})
		c.etcdgen(t, "restore", c.file(), "--from", snapshot, "--yes")
		voters = c.awaitVoters(t, all...)
		writes.verify(t, all...)
		c.awaitHealthy(t)
	})

	step(t, "the CA is rotated", func(t *testing.T) {
		old := c.adminTLS(t).Certificates[0]
		c.edit(t, "cert: first.crt, key: first.key", "cert: second.crt, key: second.key")
		for phase := range 3 {
			// A client's files have to last through the step after the one that rendered them.
			step(t, fmt.Sprint("step ", phase+1), func(t *testing.T) {
				writes := c.startWriter(t, all...)
				c.etcdgen(t, "certs", "rotate", c.file(), "--yes", "--timeout", "2m")
				c.apply(t)
				writes.awaitMore(t)
				writes.verify(t, all...)
			})
		}
		c.wantVoters(t, voters, all...)
		if got, want := c.output("ca.crt"), filepath.Join(c.dir, "second.crt"); readFile(t, got) != readFile(t, want) {
			t.Errorf("%s is not %s", got, want)
		}
		for _, g := range all {
			checkRefused(t, c, g, old, "unknown certificate authority")
		}
	})
}

// checkRefused shows that g's client port takes the admin's certificate, and refuses this one for that reason.
func checkRefused(t *testing.T, c *cluster, g *guest, foreign tls.Certificate, reason string) {
	t.Helper()
	admin := c.adminTLS(t)
	get := func(certificate tls.Certificate) error {
		client := http.Client{Timeout: requestTimeout, Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       c.hub.DialContext,
			TLSClientConfig: &tls.Config{
				RootCAs:    admin.RootCAs,
				ServerName: g.name + "." + domain,
				// Left to itself, Go withholds a certificate whose issuer the server has not asked for.
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate,
					error) {
					return &certificate, nil
				},
			},
		}}
		reply, err := client.Get("https://" + net.JoinHostPort(g.privateIP.String(),
			fmt.Sprint(c.spec.Etcd.ClientPort)) + "/version")
		if err != nil {
			return err
		}
		return reply.Body.Close()
	}

	eventually(t, g.name+" to accept the admin", func() error { return get(admin.Certificates[0]) })
	eventually(t, g.name+" to give its reason for a refusal", func() error {
		err := get(foreign)
		if err == nil {
			t.Fatalf("%s accepts the certificate of %s", g.name, foreign.Leaf.Subject)
		}
		if strings.Contains(err.Error(), reason) {
			return nil
		}
		return err
	})
}
