package fleet

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// If it had the earlier ones, a checkout that still has those would not count as behind.
func TestAGenerationHasTheStoreCredentialsThatChangedDuringTheWait(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) { must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	const login = "[default]\naws_access_key_id = id\naws_secret_access_key = "
	write("cluster.yaml", "name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\n"+
		"backups: {to: 's3://bucket/demo', encryptTo: [], s3: {credentials: s3.ini, region: eu-west-1}}\n")
	write("s3.ini", login+"old\n")
	c := must.Get(spec.Load(filepath.Join(dir, "cluster.yaml")))
	f := &Fleet{Cluster: c, Store: secrets.Store{Cluster: c}, Machines: &Machines{}, Etcd: &Etcd{}}
	f.Secrets = must.Get(f.Store.Keep(must.Get(secrets.New(c, time.Now()))))
	must.Succeed(t, f.readCheckout(Options{Lock: "apply"}))

	write("s3.ini", login+"new\n")
	f.CompareGenerations()
	if next := must.Get(f.PlanGeneration(t.Context(), 0, "")); !maps.Equal(next.Files, c.RecordedFiles()) {
		t.Error("the generation records other credentials than the run delivers")
	}
}
