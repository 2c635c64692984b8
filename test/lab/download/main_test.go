package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	content      = "QFI\xfb an image"
	fedoraImage  = "/prod/streams/stable/builds/44.20260802.3.1/x86_64/fedora-coreos-44.20260802.3.1-qemu.x86_64.qcow2.xz"
	fedoraIndex  = "/streams/stable.json"
	flatcarIndex = "/amd64-usr/current/version.txt"
)

func packed(t *testing.T) []byte {
	var archive bytes.Buffer
	w := must.Get(xz.NewWriter(&archive))
	must.Get(w.Write([]byte(content)))
	must.Succeed(t, w.Close())
	return archive.Bytes()
}

// newMirror has both systems' images, and is all that the program knows of.
func newMirror(t *testing.T) *mirror.Mirror {
	m := mirror.New(t)
	m.Put(fedoraIndex, []byte(`{"architectures": {"x86_64": {"artifacts": {"qemu": {"release": "44.20260802.3.1"}}}}}`))
	m.Publish(fedoraImage, packed(t))
	m.Put(flatcarIndex, []byte("FLATCAR_BUILD=4593\nFLATCAR_VERSION=4593.2.5\nFLATCAR_VERSION_ID=4593.2.5\n"))
	m.Publish("/amd64-usr/4593.2.5/flatcar_production_qemu_image.img", []byte(content))
	t.Setenv("ETCDGEN_CACHE", t.TempDir())
	for _, system := range []string{"FCOS", "FLATCAR"} {
		t.Setenv("ETCDGEN_LAB_"+system+"_MIRROR", m.URL)
		t.Setenv("ETCDGEN_LAB_"+system+"_KEYS", m.KeyFile)
	}
	return m
}

func TestAnImageIsDownloadedOnce(t *testing.T) {
	m := newMirror(t)
	for system, index := range map[string]string{"fcos": fedoraIndex, "flatcar": flatcarIndex} {
		path := must.Get(image(t.Context(), []string{system}))
		if got := must.Get(os.ReadFile(path)); string(got) != content || !filepath.IsAbs(path) {
			t.Errorf("%s holds %q", path, got)
		}
		m.TakeRequests()
		again := must.Get(image(t.Context(), []string{system}))
		if requests := m.TakeRequests(); again != path || !slices.Equal(requests, []string{index}) {
			t.Errorf("the second run gave %s, and asked for %q", again, requests)
		}
	}
}

func TestABadReleaseGivesNoImage(t *testing.T) {
	for name, c := range map[string]struct {
		system, want string
		spoil        func(*mirror.Mirror)
	}{
		"a web page for an index": {"fcos", "does not name a release", func(m *mirror.Mirror) { m.Put(fedoraIndex, []byte("<html>")) }},
		"a path for a release": {"flatcar", "does not name a release", func(m *mirror.Mirror) {
			m.Put(flatcarIndex, []byte("FLATCAR_VERSION=1.2/../../2.0\n"))
		}},
		"a signed archive that ends early": {"fcos", "cannot be unpacked", func(m *mirror.Mirror) {
			m.Publish(fedoraImage, packed(t)[:40])
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.spoil(newMirror(t))
			for range 2 {
				if path, err := image(t.Context(), []string{c.system}); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %q, %v", path, err)
				}
			}
		})
	}
}
