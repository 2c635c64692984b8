package download

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A testRegistry has one image for two processors. Like the public ones, it wants a token, and keeps the parts at another host.
type testRegistry struct {
	image string
	index Digest
	store Containers

	mu       sync.Mutex
	files    map[string]string
	requests int
}

func newTestRegistry(t *testing.T) *testRegistry {
	r := &testRegistry{files: map[string]string{}}
	put := func(kind, content string) string {
		r.files[kind+string(DigestOf([]byte(content)))] = content
		return fmt.Sprintf(`"digest": %q`, DigestOf([]byte(content)))
	}
	var images []string
	for _, arch := range []string{"arm64", "amd64"} {
		platform := fmt.Sprintf(`{"os": "linux", "architecture": %q}`, arch)
		manifest := fmt.Sprintf(`{"config": {%s}, "layers": [{%s}]}`, put("/blobs/", platform), put("/blobs/", "etcd for "+arch))
		images = append(images, fmt.Sprintf(`{%s, "platform": %s}`, put("/manifests/", manifest), platform))
	}
	index := `{"manifests": [` + strings.Join(images, ", ") + `]}`
	put("/manifests/", index)
	r.files["/manifests/v3.6.17"], r.index = index, DigestOf([]byte(index))

	serve := func(w http.ResponseWriter, path string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests++
		if r.files[path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, r.files[path])
	}
	parts := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("the token has gone to another host")
		}
		serve(w, request.URL.Path)
	}))
	t.Cleanup(parts.Close)
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch path := strings.TrimPrefix(request.URL.Path, "/v2/team/etcd"); {
		case path == "/token" && request.URL.RawQuery == "scope=repository%3Ateam%2Fetcd%3Apull&service=test":
			fmt.Fprint(w, `{"token": "granted"}`)
		case request.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+request.Host+`/token",service="test",scope="repository:team/etcd:pull"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(path, "/blobs/"):
			http.Redirect(w, request, parts.URL+path, http.StatusFound)
		default:
			serve(w, path)
		}
	}))
	t.Cleanup(front.Close)
	r.image = strings.TrimPrefix(front.URL, "https://") + "/team/etcd"
	r.store = Containers{Dir: t.TempDir(), Arch: "amd64", Logf: t.Logf, transport: front.Client().Transport}
	return r
}

func layerOf(t *testing.T, store Containers, digest Digest) (content, mediaType string) {
	t.Helper()
	var manifest Manifest
	must.Succeed(t, json.Unmarshal(must.Get(os.ReadFile(store.Path(digest))), &manifest))
	return string(must.Get(os.ReadFile(store.Path(manifest.Layers[0].Digest)))), manifest.Layers[0].MediaType
}

func TestAPulledImageIsForThisProcessorAndNeedsNoNetworkAgain(t *testing.T) {
	r := newTestRegistry(t)
	for _, image := range []string{r.image + ":v3.6.17", r.image + ":ignored@" + string(r.index)} {
		digest, err := r.store.Pull(t.Context(), image)
		must.Succeed(t, err)
		if layer, _ := layerOf(t, r.store, digest); layer != "etcd for amd64" {
			t.Errorf("the layer is %q", layer)
		}
		before := r.requests
		if again := must.Get(r.store.Pull(t.Context(), image)); again != digest || r.requests != before {
			t.Errorf("a second pull gives %s after %d requests", again, r.requests-before)
		}
		// A part that has been deleted from the cache comes again.
		must.Succeed(t, os.Remove(r.store.Path(DigestOf([]byte("etcd for amd64")))))
		layerOf(t, r.store, must.Get(r.store.Pull(t.Context(), image)))
	}
}

func TestAPullRefusesWhatTheDigestsDoNotName(t *testing.T) {
	layer := DigestOf([]byte("etcd for amd64"))
	for name, c := range map[string]struct{ path, content, want string }{
		"another layer":     {"/blobs/" + string(layer), "something else", "does not have the content"},
		"a digest as path":  {"/manifests/v3.6.17", `{"config": {"digest": "sha256:../../x"}}`, "is not the manifest"},
		"a web page":        {"/manifests/v3.6.17", "<html>", "is not the manifest"},
		"no such tag":       {"/manifests/v3.6.17", "", "404"},
		"another processor": {"/manifests/v3.6.17", `{"manifests": [{"digest": "` + string(layer) + `"}]}`, "no build for linux/amd64"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRegistry(t)
			r.files[c.path] = c.content
			if _, err := r.store.Pull(t.Context(), r.image+":v3.6.17"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the error is %v", err)
			}
			if r.store.has(layer) {
				t.Error("the layer was kept")
			}
		})
	}
	r := newTestRegistry(t)
	r.files["/manifests/"+string(r.index)] += " "
	if _, err := r.store.Pull(t.Context(), r.image+"@"+string(r.index)); err == nil {
		t.Error("an index was taken for that of another digest")
	}
}

func TestImagesAreNamedAsDockerNamesThem(t *testing.T) {
	for image, want := range map[string]string{
		"gcr.io/etcd-development/etcd:v3.6.17": "gcr.io etcd-development/etcd v3.6.17",
		"team/etcd":                            "registry-1.docker.io team/etcd latest",
		"localhost/etcd:1":                     "localhost etcd 1",
		"host:5000/a/b:1@sha256:00":            "host:5000 a/b sha256:00",
	} {
		if host, repository, reference := splitImage(image); host+" "+repository+" "+reference != want {
			t.Errorf("%s is %s %s %s", image, host, repository, reference)
		}
	}
}

func zipped(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must.Get(writer.Write(content))
	must.Get(0, writer.Close())
	return packed.Bytes()
}

func TestImport(t *testing.T) {
	good := mirror.ImageArchive("example.test/etcd:v3.6.17", "amd64", "etcd")
	packedLayer := string(zipped([]byte("etcd")))
	for name, c := range map[string]struct {
		archive                []byte
		layer, mediaType, want string
	}{
		"plain":              {archive: good, layer: "etcd", mediaType: ociLayer},
		"compressed":         {archive: zipped(good), layer: "etcd", mediaType: ociLayer},
		"a compressed layer": {archive: mirror.ImageArchive("x", "amd64", packedLayer), layer: packedLayer, mediaType: ociLayer + "+gzip"},
		"another processor":  {archive: mirror.ImageArchive("x", "arm64", "etcd"), want: `is for "linux/arm64"`},
		"cut short":          {archive: good[:600], want: "cannot be read as a tar archive"},
		"no archive":         {archive: bytes.Repeat([]byte("text"), 500), want: "cannot be read as a tar archive"},
		"empty":              {want: "lists 0 images"},
		"two images":         {archive: mirror.Tar("manifest.json", "[{}, {}]"), want: "lists 2 images"},
		"a path outside":     {archive: mirror.Tar("manifest.json", `[{"Config": "../../etc/passwd"}]`), want: "lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			store, path := Containers{Dir: t.TempDir(), Arch: "amd64"}, filepath.Join(t.TempDir(), "etcd.tar")
			must.Succeed(t, os.WriteFile(path, c.archive, 0o600))
			digest, _, err := store.Import(t.Context(), path)
			if c.want != "" {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("the error is %v", err)
				}
				return
			}
			must.Succeed(t, err)
			if layer, mediaType := layerOf(t, store, digest); layer != c.layer || mediaType != c.mediaType {
				t.Errorf("the layer is %q, of the type %s", layer, mediaType)
			}
		})
	}
}

func TestTheStableReleaseIsAskedForOnceAWeek(t *testing.T) {
	const index = "/amd64-usr/current/version.txt"
	m, cache := mirror.New(t), t.TempDir()
	client := Client{OS: spec.Flatcar, Mirror: m.URL, KeyFile: m.KeyFile, Logf: t.Logf}
	fetch := func(release Release) error {
		_, err := client.QEMUImage(t.Context(), release, cache)
		return err
	}
	want := func(version string) {
		t.Helper()
		if release := must.Get(client.StableForQEMU(t.Context(), "amd64", cache, fetch)); release.Version != version {
			t.Fatalf("the release is %s", release.Version)
		}
	}
	// An answer counts only once its image is there.
	m.Put(index, []byte("FLATCAR_VERSION=4593.2.4\n"))
	if _, err := client.StableForQEMU(t.Context(), "amd64", cache, fetch); err == nil {
		t.Error("a release without an image was taken")
	}
	m.Put(index, []byte("FLATCAR_VERSION=4593.2.5\n"))
	m.Publish("/amd64-usr/4593.2.5/flatcar_production_qemu_image.img", []byte("disk"))
	m.Publish("/amd64-usr/4593.2.6/flatcar_production_qemu_image.img", []byte("disk"))
	want("4593.2.5")

	m.Put(index, nil)
	m.TakeRequests()
	if want("4593.2.5"); len(m.TakeRequests()) > 0 {
		t.Error("it was asked again at once")
	}
	must.Succeed(t, os.Chtimes(filepath.Join(cache, "image-flatcar-stable-amd64"), time.Time{}, time.Now().Add(-stableFor)))
	want("4593.2.5")
	m.Put(index, []byte("FLATCAR_VERSION=4593.2.6\n"))
	want("4593.2.6")
}
