package trial

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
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

// fetched gets the images of a change, in a directory of archives. given must have each that would be downloaded.
func fetched(t *testing.T, before, after string, given ...string) (*Trial, error) {
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"old.tar":       mirror.ImageArchive(officialImage+"3.6.15", "amd64", "old"),
		"mirror.tar":    mirror.ImageArchive("mirror.test/etcd:v3.6.15", "amd64", "mirror"),
		"newer.tar":     mirror.ImageArchive(fmt.Sprint(officialImage, etcdconfig.DefaultVersion), "amd64", "newer"),
		"arm.tar":       mirror.ImageArchive(officialImage+"3.6.15", "arm64", "arm"),
		"arm-older.tar": mirror.ImageArchive(officialImage+"3.6.14", "arm64", "arm"),
		"junk.tar":      []byte("junk"),
	} {
		write(t, filepath.Join(dir, name), string(content))
	}
	var clusters []*spec.Cluster
	for _, text := range []string{before, after} {
		clusters = append(clusters, must.Get(spec.Parse(filepath.Join(dir, "prod.yaml"), []byte(text))))
	}
	var archives []string
	for _, name := range given {
		archives = append(archives, filepath.Join(dir, name))
	}
	trial := &Trial{Log: io.Discard, settings: settings{Arch: "amd64", Containers: t.TempDir(), Images: map[string]download.Digest{}}}
	return trial, trial.fetchEtcd(t.Context(), clusters, archives)
}

const officialImage = "gcr.io/etcd-development/etcd:v"

func withEtcd(members, etcd string) string {
	return "{name: a, domain: etcd.test, platform: vultr, members: [" + members + "], etcd: {" + etcd + "}}"
}

func TestAnArchiveThatApplyWouldUploadIsOpened(t *testing.T) {
	const one, two, pin = "{name: a}", "{name: a}, {name: b}", "version: 3.6.15, "
	pulls := withEtcd(one, pin)
	loads := func(members, version, archive string) string {
		return withEtcd(members, version+"pull: {archive: "+archive+"}")
	}
	for name, c := range map[string]struct{ before, after, want string }{
		"a sound one":                      {pulls, loads(one, pin, "old.tar"), ""},
		"a missing one":                    {pulls, loads(one, pin, "missing.tar"), "no such file"},
		"a damaged one":                    {pulls, loads(one, pin, "junk.tar"), "cannot be read"},
		"of another release":               {pulls, loads(one, pin, "newer.tar"), "has the image"},
		"of the default release":           {pulls, loads(one, "", "newer.tar"), "has the image"},
		"of the release that stays":        {pulls, loads(one, "", "old.tar"), ""},
		"of another processor":             {pulls, loads(one, pin, "arm.tar"), ""},
		"of another processor and release": {pulls, loads(one, pin, "arm-older.tar"), "has the image"},
		"for a new member":                 {loads(one, pin, "old.tar"), loads(two, pin, "missing.tar"), "no such file"},
		"that the members have":            {loads(one, pin, "missing.tar"), loads(one, pin, "missing.tar"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := fetched(t, c.before, c.after, "old.tar"); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

// apply then has the members pull the official image of the release that they run.
func TestATrialHasTheImageForAFileThatDropsItsMirrorAndItsVersion(t *testing.T) {
	before, after := withEtcd("{name: a}", "image: 'mirror.test/etcd:v3.6.15'"), withEtcd("{name: a}", "")
	trial, err := fetched(t, before, after, "old.tar", "mirror.tar", "newer.tar")
	must.Succeed(t, err)
	if _, ok := trial.settings.Images[officialImage+"3.6.15"]; !ok {
		t.Errorf("it has only %v", trial.settings.Images)
	}
}

func TestTheFirstFileDoesNotBootTheArchiveOfALaterRelease(t *testing.T) {
	before := withEtcd("{name: a}", "image: 'mirror.test/etcd:ours', version: 3.6.15")
	after := withEtcd("{name: a}", fmt.Sprintf("image: 'mirror.test/etcd:ours', version: %s, pull: {archive: newer.tar}", etcdconfig.DefaultVersion))
	alone, changed := must.Get(fetched(t, before, before, "mirror.tar")), must.Get(fetched(t, before, after, "mirror.tar"))
	if !maps.Equal(alone.settings.Images, changed.settings.Images) {
		t.Errorf("%v became %v", alone.settings.Images, changed.settings.Images)
	}
}
