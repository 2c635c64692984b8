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

// An image is laid out like etcd's own: no shell, no entry point, programs in /usr/local/bin.
// Hashing it is much of an emulated first boot, so it is uncompressed and holds only the programs named.
type image struct {
	repository, tag string
	config, layer   []byte
}

func newImage(t *testing.T, name string, programs ...string) image {
	t.Helper()
	var i image
	i.repository, i.tag, _ = strings.Cut(strings.TrimPrefix(name, registryName+"/"), ":")
	minor := i.tag[len("v"):strings.LastIndex(i.tag, ".")]
	i.layer = layerOf(t, netlab.Tool(t, "etcd-"+minor), programs)
	i.config = fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [%q]},
		"config": {"Env": ["PATH=/usr/local/bin"], "Cmd": ["/usr/local/bin/etcd"]}}`, digestOf(i.layer))
	return i
}

// serveImage lets guests pull an image.
func (s *site) serveImage(name string, programs ...string) {
	s.serveHTTP(publicHub+":80", registryOf(newImage(s.t, name, programs...)))
}

func registryOf(images ...image) http.Handler {
	routes := http.NewServeMux()
	for _, i := range images {
		i.addTo(routes)
	}
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	return routes
}

func (i image) addTo(routes *http.ServeMux) {
	serve := func(path, mediaType string, content []byte) {
		digest := digestOf(content)
		routes.HandleFunc("GET /v2/"+i.repository+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Docker-Content-Digest", digest)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		})
	}
	serveBlob := func(mediaType string, content []byte) (descriptor string) {
		serve("/blobs/"+digestOf(content), mediaType, content)
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digestOf(content), len(content))
	}
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
		ociType+"manifest.v1+json", serveBlob(ociType+"config.v1+json", i.config), serveBlob(ociType+"layer.v1.tar", i.layer))
	for _, name := range []string{i.tag, digestOf(manifest)} {
		serve("/manifests/"+name, ociType+"manifest.v1+json", manifest)
	}
}

// archive is the image as docker save writes it, under another name than the cluster's.
func (i image) archive(t *testing.T) string {
	t.Helper()
	var text strings.Builder
	archive := tar.NewWriter(&text)
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": ["mirror.test/etcd:%s"], "Layers": ["layer.tar"]}]`,
		i.tag)
	for name, content := range map[string][]byte{"manifest.json": manifest, "config.json": i.config, "layer.tar": i.layer} {
		must.Succeed(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		must.Get(archive.Write(content))
	}
	must.Succeed(t, archive.Close())
	return text.String()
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
