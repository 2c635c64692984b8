//go:build lab && linux

package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"filippo.io/age"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// The agent's unit must leave it the credentials, the resolver and the network.
func TestBackupsLeaveTheMachine(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) {
			identity := must.Get(age.GenerateX25519Identity())
			c := newCluster(t, system, onVultr+fmt.Sprintf(`backups:
  to: s3://%s/lab
  s3: {endpoint: "https://%s:9000", ca: s3-ca.crt, credentials: s3.ini}
  encryptTo: [%s]
  changes: 1s
`, teststore.Bucket, registryName, identity.Recipient()))
			store := teststore.Start(t, "DNS:"+registryName)
			store.Serve(c.hub.Listen(publicHub + ":9000"))
			key := filepath.Join(c.dir, "key.txt")
			writeFile(t, key, identity.String())
			writeFile(t, filepath.Join(c.dir, "s3-ca.crt"), store.CA)
			writeFile(t, filepath.Join(c.dir, "s3.ini"), teststore.Keys.File())
			all := c.grow(t, 1)
			c.serveImage(c.spec.Etcd.Image, "etcd", "etcdctl", "etcdutl")
			c.metadata.describe(all...)
			c.publishNames(t, all...)
			c.boot(t, all...)

			all[0].await(t, "uploaded a snapshot")
			writes := c.startWriter(t, all...)
			writes.awaitMore(t)
			writes.Stop()
			all[0].run(t, "sudo systemctl restart etcd-agent")
			all[0].await(t, "uploading the changes after revision")
			c.awaitUpload(t, all[0])
			c.etcdgen(t, "backup", "verify", c.file(), "--identity", key)
			c.etcdgen(t, "restore", c.file(), "--from", string(c.spec.Backups.To), "--identity", key, "--yes")
			writes.verify(t, all...)
		})
	}
}

// awaitUpload goes by revisions, since a guest's clock is not the test's.
func (c *cluster) awaitUpload(t *testing.T, g *guest) {
	t.Helper()
	var revision int64
	c.ask(t, g, "the revision", func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Get(ctx, "any")
		if err == nil {
			revision = reply.Header.Revision
		}
		return err
	})
	eventually(t, "the last write to be in the store", func() error {
		var report struct{ Backups struct{ SafeRevision int64 } }
		out, _ := c.command("status", c.file(), "--json", "--timeout", "2m").Output() // the report tells
		if err := json.Unmarshal(out, &report); err != nil || report.Backups.SafeRevision < revision {
			return fmt.Errorf("status says %s", out)
		}
		return nil
	})
}
