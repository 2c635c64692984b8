package pxe

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func (s *Server) ask(method, target, body string) *httptest.ResponseRecorder {
	got := httptest.NewRecorder()
	s.logged(s.route).ServeHTTP(got, httptest.NewRequest(method, target, strings.NewReader(body)))
	return got
}

// downloading is a server whose mirror has the cluster's release.
func downloading(t *testing.T) (*Server, *spec.Cluster) {
	c, config := newSite(t, new(strings.Builder))
	c.OS, c.PXE.Version = spec.Flatcar, "1.2.3"
	m := mirror.New(t)
	for _, name := range render.Assets(c) {
		m.Publish("/amd64-usr/1.2.3/"+path.Base(name), []byte("signed"))
	}
	config.Download = &download.Client{Mirror: m.URL, KeyFile: m.KeyFile}
	return must.Get(New(config)), c
}

func TestAFileThatChangesAfterItWasVerifiedIsFetchedAgain(t *testing.T) {
	for name, change := range map[string]func(string) error{
		"overwritten": func(file string) error { return os.WriteFile(file, []byte("half a copy"), 0o600) },
		"deleted":     os.Remove,
	} {
		server, c := downloading(t)
		must.Succeed(t, server.downloads.fetch(t.Context(), c), change(filepath.Join(server.config.Assets, render.Initrd(c))))
		if got := server.ask(http.MethodGet, "/assets/"+render.Initrd(c), ""); got.Code == http.StatusOK {
			t.Errorf("%s: %q was served", name, got.Body)
		}
		must.Succeed(t, server.downloads.fetch(t.Context(), c))
		if got := server.ask(http.MethodGet, "/assets/"+render.Initrd(c), ""); got.Body.String() != "signed" {
			t.Errorf("%s: after another download it is %q", name, got.Body)
		}
	}
}

func TestAFileOfTheNextReleaseIsNotServedBeforeItIsVerified(t *testing.T) {
	server, c := downloading(t)
	must.Succeed(t, server.downloads.fetch(t.Context(), c))
	next := *c
	next.PXE = &spec.PXE{URL: c.PXE.URL, Version: "1.2.4", Arch: c.PXE.Arch}
	file := filepath.Join(server.config.Assets, render.Initrd(&next))
	must.Succeed(t, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("unsigned"), 0o600),
		os.WriteFile(filepath.Join(server.config.Assets, "own"), []byte("the user's"), 0o600))
	if server.downloads.request(&next) == nil {
		t.Error("the release counts as verified")
	}
	for name, served := range map[string]bool{render.Initrd(&next): false, render.Initrd(c): true, "own": true} {
		if got := server.ask(http.MethodGet, "/assets/"+name, ""); (got.Code == http.StatusOK) != served {
			t.Errorf("%s: status %d", name, got.Code)
		}
	}
}

func TestADownloadThatCannotBeServedIsAnError(t *testing.T) {
	server, c := downloading(t)
	must.Succeed(t, os.Symlink(t.TempDir(), filepath.Join(server.config.Assets, "flatcar")))
	if err := server.downloads.fetch(t.Context(), c); err == nil || !strings.Contains(err.Error(), "cannot be served") {
		t.Errorf("got %v", err)
	}
}

func TestAnEditThatNeedsOtherAssetsGetsAWarning(t *testing.T) {
	var log strings.Builder
	c, config := newSite(t, &log)
	server := must.Get(New(config))
	server.config.Read = edited(c, func(c *spec.Cluster) { c.PXE = &spec.PXE{URL: c.PXE.URL, Version: "7.7.7", Arch: c.PXE.Arch} })
	if server.current(); !strings.Contains(log.String(), "7.7.7") {
		t.Error(log.String())
	}
}
