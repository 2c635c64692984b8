//go:build lab

package lab

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// registryName is the host of the default image. The site's DNS leads it to the hub.
const registryName = "gcr.io"

const ociType = "application/vnd.oci.image."

// serveImage lets guests pull an image that is laid out like etcd's own: no
// shell, no entry point, programs in /usr/local/bin. Hashing it is much of an
// emulated first boot, so it is uncompressed and holds only the programs named.
func (s *site) serveImage(image string, programs ...string) {
	repository, tag, _ := strings.Cut(strings.TrimPrefix(image, registryName+"/"), ":")
	minor := tag[len("v"):strings.LastIndex(tag, ".")]

	routes := http.NewServeMux()
	serve := func(path, mediaType string, content []byte) {
		digest := digestOf(content)
		routes.HandleFunc("GET /v2/"+repository+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Docker-Content-Digest", digest)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
	}
	serveBlob := func(mediaType string, content []byte) (descriptor string) {
		serve("/blobs/"+digestOf(content), mediaType, content)
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digestOf(content), len(content))
	}

	layer := layerOf(s.t, netlab.Tool(s.t, "etcd-"+minor), programs)
	config := fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [%q]},
		"config": {"Env": ["PATH=/usr/local/bin"], "Cmd": ["/usr/local/bin/etcd"]}}`, digestOf(layer))
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
		ociType+"manifest.v1+json", serveBlob(ociType+"config.v1+json", config), serveBlob(ociType+"layer.v1.tar", layer))
	for _, name := range []string{tag, digestOf(manifest)} {
		serve("/manifests/"+name, ociType+"manifest.v1+json", manifest)
	}
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	s.serveHTTP(publicHub+":80", routes)
}

func layerOf(t *testing.T, dir string, programs []string) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, directory := range []string{"usr/", "usr/local/", "usr/local/bin/"} {
		must.Succeed(t, archive.WriteHeader(&tar.Header{Name: directory, Mode: 0o755, Typeflag: tar.TypeDir}))
	}
	for _, program := range programs {
		content, err := os.ReadFile(filepath.Join(dir, program))
		must.Succeed(t, err)
		must.Succeed(t,
			archive.WriteHeader(&tar.Header{Name: "usr/local/bin/" + program, Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		must.Succeed(t, err)
	}
	must.Succeed(t, archive.Close())
	return layer.Bytes()
}

func digestOf(content []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(content))
}
