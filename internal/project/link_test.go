package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func link(t *testing.T, target, path string) string {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
	return path
}

func TestEveryWayToAClusterFileFindsOneCA(t *testing.T) {
	for name, makeLink := range map[string]func(t *testing.T, top string) string{
		"relative": func(t *testing.T, top string) string { return link(t, "../real/cluster.yaml", top+"/a/cluster.yaml") },
		"absolute": func(t *testing.T, top string) string { return link(t, top+"/real/cluster.yaml", top+"/a/other.yaml") },
		"in the same directory": func(t *testing.T, top string) string {
			return link(t, "cluster.yaml", top+"/real/current.yaml")
		},
		"through two links": func(t *testing.T, top string) string {
			return link(t, link(t, "../real/cluster.yaml", top+"/b/c.yaml"), top+"/a/c.yaml")
		},
		"in a linked directory": func(t *testing.T, top string) string {
			link(t, "../real/cluster.yaml", top+"/b/c.yaml")
			return link(t, top+"/b", top+"/a/deep/dir") + "/c.yaml"
		},
	} {
		for _, linkFirst := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				top := t.TempDir()
				put(t, top+"/real/mine.bu", []byte("storage: {files: [{path: /var/mine}]}\n"))
				stores := []secrets.Store{clusterIn(t, top+"/real", "butane: [mine.bu]\n"), storeOf(makeLink(t, top))}
				if linkFirst {
					stores[0], stores[1] = stores[1], stores[0]
				}
				first, second := rendered(t, stores[0]), rendered(t, stores[1])
				if second.NewSecrets || !first.Secrets.Equal(second.Secrets) || len(second.Warnings) > 0 {
					t.Errorf("a second CA, or the warnings %q", second.Warnings)
				}
				if locks := must.Get(filepath.Glob(top + "/*/*.lock")); len(locks) != 1 {
					t.Errorf("the lock files are %v", locks)
				}
			})
		}
	}
}

func TestSecretsBesideALinkStayInUse(t *testing.T) {
	top := t.TempDir()
	// A copy that becomes a link leaves the files where release 1 put them.
	earlier := clusterIn(t, top+"/a", "")
	want := rendered(t, earlier).Secrets
	target := clusterIn(t, top+"/real", "")
	must.Succeed(t, os.Remove(earlier.Cluster.File))
	store := storeOf(link(t, target.Cluster.File, earlier.Cluster.File))
	check := func(what, warning string) {
		t.Helper()
		got := rendered(t, store)
		if !got.Secrets.Equal(want) || len(got.Changes) > 0 || len(got.Warnings) != min(len(warning), 1) ||
			!strings.Contains(got.Warnings.Error(), warning) {
			t.Errorf("%s: other secrets or output, or the warnings %q", what, got.Warnings)
		}
	}
	check("none beside the target", "would make a second CA")
	rendered(t, target)
	check("others beside the target", "names another CA")
	must.Succeed(t, os.Remove(top+"/a/cluster.lock"))
	check("without their lock file", "names another CA")

	must.Succeed(t, os.RemoveAll(top+"/a/secrets"))
	if _, err := Render(store, "", soon); err == nil || !strings.Contains(err.Error(), "secrets file is missing") {
		t.Errorf("a lock file without its secrets gave %v", err)
	}
}

func TestAFileBesideTheLinkWinsOverTheTargets(t *testing.T) {
	top := t.TempDir()
	target := clusterIn(t, top+"/real", ownCA)
	store := storeOf(link(t, target.Cluster.File, top+"/a/cluster.yaml"))
	testca.Make(t, top+"/real", "own", testca.Request{})
	near := testca.Make(t, top+"/a", "own", testca.Request{})
	wantChain(t, rendered(t, store), near.Cert)
}
