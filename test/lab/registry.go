//go:build lab

package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

// registryName is the host of the default image. The site's DNS leads it to the hub.
const registryName = registry.Host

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
		"config": {"Env": ["PATH=/usr/local/bin"], "Cmd": ["/usr/local/bin/etcd"]}}`, download.DigestOf(i.layer))
	return i
}

// serveImage lets guests pull an image.
func (s *site) serveImage(name string, programs ...string) {
	s.serveHTTP(publicHub+":80", registryOf(s.t, newImage(s.t, name, programs...)))
}

// registryOf is the registry of a trial, with these images.
func registryOf(t *testing.T, images ...image) http.Handler {
	t.Helper()
	store, digests := download.Containers{Dir: t.TempDir(), Arch: "amd64"}, map[string]download.Digest{}
	for _, i := range images {
		archive := filepath.Join(store.Dir, "archive.tar")
		writeFile(t, archive, i.archive(t))
		digest, _, err := store.Import(t.Context(), archive)
		must.Succeed(t, errors.Join(err, os.Remove(archive)))
		digests[registryName+"/"+i.repository+":"+i.tag] = digest
	}
	return registry.Handler(store, func(_ context.Context, name string) (download.Digest, error) { return digests[name], nil })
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
