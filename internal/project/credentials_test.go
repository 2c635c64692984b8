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

	must.Succeed(t, os.WriteFile(both.LockPath(), []byte(earlierLock), 0o644), os.RemoveAll(DefaultDir(both.Cluster)))
	due, _ := must.Get(Credentials(neither, s, t.TempDir(), renderDate)).Surplus(neither.Cluster.Holders(), s.KeysOf)
	for _, h := range leavers {
		own := handedOut.Where(func(e credentials.Entry) bool { return e.Holder == h }).Serials()
		if len(own) == 0 || !due.Serials().HasAll(own) {
			t.Errorf("%s has left the file, and keeps %v", h, own)
		}
	}
}

// twoBranches are the cluster file without a client and with it, after a render of the first into dir.
func twoBranches(t *testing.T, dir string) (main, branch secrets.Store) {
	const head = "name: metal\ndomain: etcd.example.internal\nmembers: [{name: etcd-1, ip: 10.20.0.11}]\n"
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	main.Cluster = must.Get(spec.Parse(path, []byte(clustertest.WithLogin(head))))
	branch.Cluster = must.Get(spec.Parse(path, []byte(clustertest.WithLogin(head+"clients: [{name: web}]\n"))))
	must.Get(Render(main, dir, renderDate))
	return main, branch
}

func TestApplyKnowsOfAClientThatABranchRenderedIntoAnotherDirectory(t *testing.T) {
	dir := t.TempDir()
	main, branch := twoBranches(t, dir)
	earlierLock := read(main.LockPath())
	s := must.Get(Render(branch, dir, renderDate)).Secrets
	must.Succeed(t, os.WriteFile(main.LockPath(), []byte(earlierLock), 0o644))
	if !must.Get(Credentials(main, s, "", renderDate)).Has(credentials.Holder{Client: "web"}) {
		t.Error("the client keeps its access")
	}

	// Another cluster of the same name, which has a directory and secrets of its own, must not take the record away.
	must.Get(Render(main, "", renderDate))
	must.Succeed(t, os.Remove(main.LockPath()))
	must.Get(Render(secrets.Store{Cluster: main.Cluster, File: filepath.Join(t.TempDir(), "other.yaml")}, t.TempDir(), renderDate))
	must.Succeed(t, os.WriteFile(main.LockPath(), []byte(earlierLock), 0o644))
	if !must.Get(Credentials(main, s, "", renderDate)).Has(credentials.Holder{Client: "web"}) {
		t.Error("after another cluster's render, the client keeps its access")
	}
}

func TestNoRevokedKeyIsHandedOutOnceTheEarlierFilesArePutBack(t *testing.T) {
	_, store := twoBranches(t, "")
	web := credentials.Holder{Client: "web"}
	leaked := must.Get(Render(store, "", renderDate)).Secrets.KeysOf(web)
	lock, keys := read(store.LockPath()), read(store.Path())
	must.Get(store.Update(func(s *secrets.Secrets) error { store.Revoke(s, web, renderDate); return nil }))
	must.Get(Render(store, "", renderDate))
	must.Succeed(t, os.WriteFile(store.LockPath(), []byte(lock), 0o644), os.WriteFile(store.Path(), []byte(keys), 0o600))

	if must.Get(Open(store, renderDate)).CheckNotRevoked(renderDate, web) == nil {
		t.Error("terraform hands out the revoked key")
	}
	if must.Get(Render(store, t.TempDir(), renderDate)).Secrets.KeysOf(web) == leaked {
		t.Error("a render into another directory hands out the revoked key")
	}
}
