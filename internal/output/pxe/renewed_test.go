package pxe

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAKeyFromBeforeARenewalIsNotServed(t *testing.T) {
	c, config := newSite(t, new(strings.Builder))
	store := secrets.Store{Cluster: c}
	must.Succeed(t, os.Rename(c.Path("out/"+c.Name+"/clients/admin/client.key"), c.Path("assets/copy")))
	must.Get(store.Update(func(s *secrets.Secrets) error { return s.Renew(c.Certs.Validity, time.Now()) }))
	must.Get(project.Render(store, "", time.Now()))

	server, got := must.Get(New(config)), httptest.NewRecorder()
	server.logged(server.route).ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/assets/copy", nil))
	if got.Code != http.StatusNotFound {
		t.Errorf("status %d", got.Code)
	}
}
