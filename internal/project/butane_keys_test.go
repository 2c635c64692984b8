package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestConfigsWithoutTheSecretsTakeInNoKeyFromBeforeARenewal(t *testing.T) {
	dir, identity := t.TempDir(), must.Get(age.GenerateX25519Identity())
	write := func(name, text string) { must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("cluster.yaml", clustertest.WithLogin("name: c\ndomain: etcd.test\nmembers: [{name: a, ip: 10.20.0.11}]\n"+
		"butane: [site.bu]\ncerts: {encryptTo: "+identity.Recipient().String()+"}\n"))
	write("site.bu", "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/x, contents: {local: file}}]}\n")
	delivering := func(key []byte, identity string) secrets.Store {
		write("file", string(key))
		return secrets.Store{Cluster: must.Get(spec.Load(filepath.Join(dir, "cluster.yaml"))), Identity: identity}
	}
	configs := func(store secrets.Store) error {
		p, err := OpenForConfigs(store, renderDate)
		if err == nil {
			_, err = p.Renderer.Members()
		}
		return err
	}
	store := delivering(nil, identity.String())
	c := store.Cluster
	earlier := must.Get(must.Get(Render(store, "", renderDate)).Secrets.IssueClient(c.Clients[0])).Key
	must.Get(store.Update(func(s *secrets.Secrets) error { return s.Renew(c.Certs.Validity, renderDate) }))
	must.Get(Render(store, "", renderDate))
	for identity, want := range map[string]string{"": "`etcdgen render` once", identity.String(): "a key of the client admin"} {
		if err := configs(delivering(earlier, identity)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	t.Log("the user's own key needs the secrets only once")
	own := must.Get(must.Get(secrets.New(c, renderDate)).IssueClient(c.Clients[0])).Key
	must.Get(Render(delivering(own, identity.String()), "", renderDate))
	must.Succeed(t, configs(delivering(own, "")))
}
