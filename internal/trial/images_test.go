package trial

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheCachedSystemServesUntilANewerOneHasArrived(t *testing.T) {
	const index, image = "/amd64-usr/current/version.txt", "/flatcar_production_qemu_image.img"
	m, cache := mirror.New(t), t.TempDir()
	trial := &Trial{Log: io.Discard, settings: settings{Arch: "amd64"}}
	want := func(when, version string) {
		t.Helper()
		path, err := trial.fetchSystem(t.Context(), must.Get(Default(spec.Flatcar)), Options{Mirror: m.URL, SigningKey: m.KeyFile}, cache)
		if err != nil || !strings.Contains(path, version) {
			t.Errorf("%s, the image is %q: %v", when, path, err)
		}
	}
	m.Put(index, []byte("FLATCAR_VERSION=4593.2.4\n"))
	m.Publish("/amd64-usr/4593.2.4"+image, []byte("old"))
	want("at first", "4593.2.4")

	must.Succeed(t, os.Chtimes(filepath.Join(cache, "image-flatcar-stable-amd64"), time.Time{}, time.Now().AddDate(0, 0, -8)))
	m.Put(index, []byte("FLATCAR_VERSION=4593.2.5\n"))
	m.Publish("/amd64-usr/4593.2.5"+image, []byte("new"))
	m.Intercept("/amd64-usr/4593.2.5"+image, http.NotFound)
	want("after a failed download", "4593.2.4")
	m.Put(index, nil)
	want("without the site", "4593.2.4")

	m.Put(index, []byte("FLATCAR_VERSION=4593.2.5\n"))
	m.Intercept("/amd64-usr/4593.2.5"+image, nil)
	want("once the download works", "4593.2.5")
}
