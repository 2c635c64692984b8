package terraform

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheFirstRenderRecordsTheUsersOwnKey(t *testing.T) {
	other, _ := rendered(t, "")
	key := must.Get(must.Get(other.Open()).IssueClient(spec.Client{Name: spec.Admin})).Key
	dir := t.TempDir()
	for name, text := range map[string]string{
		"cluster.yaml": "{name: a, domain: b.test, platform: aws, butane: [site.bu], members: [{name: c}]}",
		"site.bu":      "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/x, contents: {local: own.key}}]}\n",
		"own.key":      string(key),
	} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	query := Query{Config: filepath.Join(dir, "cluster.yaml")}
	store := secrets.Store{Cluster: must.Get(spec.Load(query.Config))}
	must.Get(project.Render(store, "", today))
	must.Succeed(t, os.Remove(store.Path()))
	if _, err := Answer(query, secrets.Store{}, today); err != nil {
		t.Error(err)
	}
}
