package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheSecretsAloneTellOfTheKeysThatFollowedARevocation(t *testing.T) {
	const head = "name: metal\ndomain: etcd.example.internal\nmembers:\n  - {name: etcd-1, ip: 10.20.0.11}\n"
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	storeOf := func(text string) secrets.Store {
		return secrets.Store{Cluster: must.Get(spec.Parse(path, []byte(clustertest.WithLogin(text))))}
	}
	both, neither := storeOf(head+"  - {name: etcd-2, ip: 10.20.0.12}\nclients: [{name: web}]\n"), storeOf(head)
	must.Get(Render(both, "", renderDate))
	earlierLock := read(both.LockPath())
	leavers := []credentials.Holder{{Client: "web"}, {Member: "etcd-2"}}
	s := must.Get(both.Update(func(s *secrets.Secrets) error {
		for _, h := range leavers {
			both.Revoke(s, h, renderDate)
		}
		return nil
	}))
	handedOut := must.Get(Render(both, t.TempDir(), renderDate)).Renderer.Credentials(renderDate)

	must.Succeed(t, os.WriteFile(both.LockPath(), []byte(earlierLock), 0o644))
	due, _ := must.Get(Credentials(neither, s, t.TempDir(), renderDate)).Surplus(neither.Cluster.Holders(), s.KeysOf)
	for _, h := range leavers {
		own := handedOut.Where(func(e credentials.Entry) bool { return e.Holder == h }).Serials()
		if len(own) == 0 || !due.Serials().HasAll(own) {
			t.Errorf("%s has left the file, and keeps %v", h, own)
		}
	}
}
