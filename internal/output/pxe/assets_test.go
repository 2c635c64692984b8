package pxe

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// newSite renders the example, and returns a server's config with an empty directory of assets beside the cluster file.
func newSite(t *testing.T, log *strings.Builder) (*spec.Cluster, Config) {
	c := must.Get(spec.Load("../../../examples/pxe-live.yaml"))
	c.File = filepath.Join(t.TempDir(), "cluster.yaml")
	store := secrets.Store{Cluster: c}
	must.Get(project.Render(store, "", time.Now()))
	must.Succeed(t, os.Mkdir(c.Path("assets"), 0o700))
	return c, Config{Read: func() (secrets.Store, error) { return store, nil }, Assets: c.Path("assets"), Log: log, Now: time.Now}
}

func TestAssetsThatHoldASecretAreRefused(t *testing.T) {
	for want, name := range map[string]func(*spec.Cluster){
		"the CA's key":            func(c *spec.Cluster) { c.Certs.CA = &spec.CAFiles{Cert: "ca.crt", Key: "assets/ca.key"} },
		"the registry login":      func(c *spec.Cluster) { c.Etcd.Pull.Auth = "assets/deep/auth.json" },
		"the store's credentials": func(c *spec.Cluster) { c.Backups = &spec.Backups{S3: spec.S3{Credentials: "assets/s3.ini"}} },
	} {
		c, config := newSite(t, new(strings.Builder))
		name(c)
		if _, err := checkAssets(config.Assets, secrets.Store{Cluster: c}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestASecretThatComesIntoTheAssetsLaterIsNotServed(t *testing.T) {
	var log strings.Builder
	c, config := newSite(t, &log)
	server := must.Get(New(config))
	key := must.Get(os.ReadFile(c.Path("out/" + c.Name + "/clients/admin/client.key")))
	must.Succeed(t,
		os.Link(c.Path("secrets/"+c.Name+".yaml"), c.Path("assets/link")),
		os.WriteFile(c.Path("assets/notes"), append([]byte("the key:\n"), key...), 0o600),
		os.WriteFile(c.Path("assets/kernel"), []byte("a kernel"), 0o600))
	for name, want := range map[string]int{"link": http.StatusNotFound, "notes": http.StatusNotFound, "kernel": http.StatusOK} {
		got := httptest.NewRecorder()
		server.logged(server.route).ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/assets/"+name, nil))
		if got.Code != want || want == http.StatusOK && got.Body.String() != "a kernel" {
			t.Errorf("%s: status %d", name, got.Code)
		}
	}
	if !strings.Contains(log.String(), "it would give away the secrets file") {
		t.Error(log.String())
	}
}

func TestAClientsKeyIsKeptInOnAMachineWithoutTheOutput(t *testing.T) {
	var log strings.Builder
	c, config := newSite(t, &log)
	key := c.Path("out/" + c.Name + "/clients/admin/client.key")
	must.Succeed(t, os.Rename(key, c.Path("assets/copy")), os.RemoveAll(c.Path("out")))
	server, got := must.Get(New(config)), httptest.NewRecorder()
	server.logged(server.route).ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/assets/copy", nil))
	if got.Code != http.StatusNotFound || !strings.Contains(log.String(), "P-256 key") {
		t.Errorf("status %d, and the log has:\n%s", got.Code, log.String())
	}
}
