// Package registry serves container images to guests, under the name of etcd's own registry.
package registry

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Host is that of etcd's default image.
const Host = "gcr.io"

// A Lookup gives the digest of the manifest of an image such as gcr.io/etcd-development/etcd:v3.6.17.
type Lookup func(ctx context.Context, image string) (download.Digest, error)

// Handler answers the part of the registry API that a pull needs.
func Handler(store download.Containers, lookup Lookup) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /v2/{path...}", func(w http.ResponseWriter, r *http.Request) {
		repository, reference, isManifest := strings.Cut(r.PathValue("path"), "/manifests/")
		if !isManifest {
			_, reference, _ = strings.Cut(repository, "/blobs/")
		}
		digest := download.Digest(reference)
		var err error
		if isManifest && !digest.IsValid() {
			digest, err = lookup(r.Context(), Host+"/"+repository+":"+reference)
		}
		switch {
		case err != nil:
			notFound(w, problem.OneLine(err))
		case !digest.IsValid():
			notFound(w, "no such image")
		default:
			serve(w, r, store.Path(digest), digest, isManifest)
		}
	})
	return routes
}

func serve(w http.ResponseWriter, r *http.Request, path string, digest download.Digest, isManifest bool) {
	file, err := os.Open(path)
	if err != nil {
		notFound(w, "the host's cache lacks "+string(digest))
		return
	}
	defer file.Close()
	mediaType := "application/octet-stream"
	if isManifest {
		var manifest download.Manifest
		_ = json.NewDecoder(file).Decode(&manifest) // the client refuses what is none
		mediaType = cmp.Or(manifest.MediaType, download.OCIManifest)
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", string(digest))
	http.ServeContent(w, r, "", time.Time{}, file)
}

// notFound has the form in which podman and docker show the message.
func notFound(w http.ResponseWriter, message string) {
	type fault struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)
	_ = json.NewEncoder(w).Encode(map[string][]fault{"errors": {{"MANIFEST_UNKNOWN", message}}}) // the client may be gone
}

// NewCertificate makes a self-signed certificate for [Host], and its key, in PEM.
func NewCertificate(now time.Time) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcdgen's trial registry"}, DNSNames: []string{Host},
		NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
