//go:build linux

package testbed

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

// StoreURL is where [Store.Config] has the backups go.
const StoreURL = "s3://" + teststore.Bucket + "/some/prefix"

// A Store is on the bed's public network.
type Store struct {
	*teststore.Server
	// Identity is the age key that is in key.txt.
	Identity *age.X25519Identity
}

// NewStore starts one that no bed reaches yet.
func NewStore(t testing.TB, program teststore.Program) Store {
	t.Helper()
	server := program.Start(t, "IP:"+gateway, "DNS:"+teststore.Domain, "DNS:*."+teststore.Domain)
	return Store{server, must.Get(age.GenerateX25519Identity())}
}

// StartStore is [Bed.UseStore] with a new MinIO.
func (b *Bed) StartStore() Store {
	b.t.Helper()
	return b.UseStore(NewStore(b.t, teststore.MinIO))
}

// StoreProxy starts an HTTP proxy that leads to the store under any name, and gives its URL.
func (b *Bed) StoreProxy(s Store) string {
	s.Tunnel(b.hub.Listen(gateway + ":3128"))
	return "http://" + gateway + ":3128"
}

// UseStore also puts s3-ca.crt, s3.ini and key.txt beside cluster.yaml. Several beds may use one store.
func (b *Bed) UseStore(s Store) Store {
	b.t.Helper()
	s.Serve(b.hub.Listen(gateway + ":9000"))
	for name, text := range map[string]string{
		"s3-ca.crt": s.CA, "s3.ini": teststore.Keys.File(), "key.txt": s.Identity.String() + "\n",
	} {
		must.Succeed(b.t, os.WriteFile(filepath.Join(b.Dir, name), []byte(text), 0o600))
	}
	return s
}

// Config is the section backups of a cluster.yaml that uses the store, with changes every second.
func (s Store) Config() string {
	return fmt.Sprintf(`backups:
  to: %s
  s3: {endpoint: "https://%s:9000", ca: s3-ca.crt, credentials: s3.ini}
  encryptTo: [%s]
  changes: 1s`, StoreURL, gateway, s.Identity.Recipient())
}

// serveInstanceRole answers as EC2 does where it requires a token, with the keys of the store.
func serveInstanceRole(routes *http.ServeMux) {
	const token, roles = "token", "GET /latest/meta-data/iam/security-credentials/"
	reply := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && r.Header.Get("X-aws-ec2-metadata-token") != token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			fmt.Fprint(w, text)
		}
	}
	routes.Handle("PUT /latest/api/token", reply(token))
	routes.Handle(roles+"{$}", reply("etcd"))
	routes.Handle(roles+"etcd", reply(fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":%q}`,
		teststore.Keys.AccessKey, teststore.Keys.SecretKey, time.Now().Add(6*time.Hour).UTC().Format(time.RFC3339))))
}
