package project

import (
	"crypto/ecdsa"
	"crypto/tls"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestWhatFormat1StoredOpensAndGivesTheSameKeysAndPaths(t *testing.T) {
	const stored = "../../testdata/format-1"
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(stored)); err != nil {
		t.Fatal(err)
	}
	read := func(root, path string) string { return string(must.Get(os.ReadFile(filepath.Join(root, path)))) }
	opened := map[string]*secrets.Secrets{}
	for _, name := range []string{"metal", "encrypted"} {
		store := secrets.Store{Cluster: must.Get(spec.Load(filepath.Join(dir, name+".yaml"))), Identity: filepath.Join(dir, "identity.txt")}
		opened[name] = must.Get(Render(store, "", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))).Secrets
	}
	for _, path := range []string{"metal.lock", "encrypted.lock", "secrets/metal.yaml", "secrets/encrypted.yaml.age"} {
		if read(dir, path) != read(stored, path) {
			t.Errorf("a render changed %s", path)
		}
	}
	for _, path := range strings.Fields(read(stored, "paths.txt")) {
		if _, err := os.Stat(filepath.Join(dir, "out", path)); err != nil {
			t.Error(err)
		}
	}
	for line := range strings.Lines(read(stored, "public-keys.txt")) {
		f := strings.Fields(line)
		cluster, role, name, want := f[0], certs.Role(f[1]), f[2], f[3]
		pair := must.Get(opened[cluster].Issue(role, name))
		public := must.Get(tls.X509KeyPair(pair.Cert, pair.Key)).Leaf.PublicKey.(*ecdsa.PublicKey)
		if hex.EncodeToString(must.Get(public.Bytes())) != want {
			t.Errorf("the %s key of %s in %s has changed", role, name, cluster)
		}
	}
}
