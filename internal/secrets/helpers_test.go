package secrets

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// now is the real time, since openssl dates its CAs by it, and a little later
// than any that a test makes.
var now = time.Now().UTC().Add(time.Hour).Truncate(time.Second)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// storeIn is the store of a cluster file in dir that has the given further lines.
func storeIn(t testing.TB, dir string, more ...string) Store {
	t.Helper()
	text := "name: demo\ndomain: etcd.example.internal\nmembers: [{name: a, ip: 10.0.0.11}]\n" + strings.Join(more, "\n")
	c, err := spec.Parse(filepath.Join(dir, "cluster.yaml"), []byte(clustertest.WithLogin(text)))
	must.Succeed(t, err)
	return Store{Cluster: c}
}

func generated(t testing.TB, st Store) *Secrets {
	t.Helper()
	s, err := New(st.Cluster, now)
	must.Succeed(t, err)
	return s
}

// kept does what a render does.
func kept(t testing.TB, st Store) *Secrets {
	t.Helper()
	s, err := st.Keep(generated(t, st))
	must.Succeed(t, err)
	return s
}

func renewed(t *testing.T, st Store) *Secrets {
	t.Helper()
	s, err := st.Update(func(s *Secrets) error { return s.Renew(st.Cluster.Certs.Validity, now) })
	must.Succeed(t, err)
	return s
}

func wantStored(t *testing.T, st Store, want *Secrets) {
	t.Helper()
	got, err := st.Open()
	must.Succeed(t, err)
	if !got.Equal(want) {
		t.Fatal("the store holds other secrets than it should")
	}
}

// contents maps the path of each file under dir to what it holds.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must.Succeed(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == ".etcdgen.lock" {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	return files
}

// wantRefusal checks that every way into the store fails alike and changes no file.
func wantRefusal(t *testing.T, st Store, parts ...string) error {
	t.Helper()
	dir := filepath.Dir(st.Cluster.File)
	before := contents(t, dir)
	_, openErr := st.Open()
	_, keepErr := st.Keep(generated(t, st))
	_, updateErr := st.Update(func(s *Secrets) error { return s.Renew(day, now) })
	for _, err := range []error{openErr, keepErr, updateErr} {
		wantError(t, err, parts...)
	}
	if !maps.Equal(before, contents(t, dir)) {
		t.Fatal("a refusal changed the files")
	}
	return openErr
}
