package registry

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestGuestsGetImagesAndNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	store, archive := download.Containers{Dir: filepath.Join(dir, "store"), Arch: "amd64"}, filepath.Join(dir, "etcd.tar")
	must.Succeed(t, os.WriteFile(archive, mirror.ImageArchive("etcd", "amd64", "the layer"), 0o600))
	digest, _, err := store.Import(t.Context(), archive)
	must.Succeed(t, err)
	handler := Handler(store, func(_ context.Context, image string) (download.Digest, error) {
		if image != Host+"/a/b:v1" {
			return "", errors.New("not " + image)
		}
		return digest, nil
	})
	layer := string(download.DigestOf([]byte("the layer")))
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		"/v2/":                                {http.StatusOK, ""},
		"/v2/a/b/manifests/v1":                {http.StatusOK, layer},
		"/v2/a/b/manifests/" + string(digest): {http.StatusOK, layer},
		"/v2/a/b/blobs/" + layer:              {http.StatusOK, "the layer"},
		"/v2/a/b/manifests/v2":                {http.StatusNotFound, "not gcr.io/a/b:v2"},
		"/v2/a/b/blobs/%2e%2e%2fetcd.tar":     {http.StatusNotFound, "no such image"},
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		if reply.Code != want.status || !strings.Contains(reply.Body.String(), want.text) {
			t.Errorf("%s gives %d: %s", path, reply.Code, reply.Body)
		}
	}
}

// The test images trust the registry's name without a certificate, so no boot shows this.
func TestTheCertificateIsItsOwnRoot(t *testing.T) {
	text, _, err := NewCertificate(time.Now())
	must.Succeed(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	block, _ := pem.Decode(text)
	must.Get(must.Get(x509.ParseCertificate(block.Bytes)).Verify(x509.VerifyOptions{Roots: roots, DNSName: Host}))
}
