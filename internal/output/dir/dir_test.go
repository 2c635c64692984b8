package dir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func write(t *testing.T, d Dir, want string, files ...render.File) {
	t.Helper()
	changes, err := d.Write(files, Issued{})
	must.Succeed(t, err)
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprint(c.Action, " ", c.Path))
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func content(d Dir, path string) string {
	data, err := os.ReadFile(d.join(path))
	if err != nil {
		return "(none)"
	}
	return string(data)
}

var (
	key   = render.File{Path: "clients/a/key", Content: butane.Parts{[]byte("key")}, Secret: true}
	other = render.File{Path: "clients/b/key", Content: butane.Parts{[]byte("other")}, Secret: true}
)

func TestOnlyWhatDiffersIsTouchedAndOnlyOursIsRemoved(t *testing.T) {
	d := Dir{Path: t.TempDir(), Cluster: "demo"}
	must.Succeed(t, os.WriteFile(d.join(".gitignore"), []byte("mine"), 0o644))
	write(t, d, "created clients/a/key, created clients/b/key", key, other)
	must.Succeed(t, os.WriteFile(d.join("clients/notes"), []byte("mine"), 0o644))
	before, err := os.Stat(d.join(key.Path))
	must.Succeed(t, err)

	write(t, d, "removed clients/b/key", key)
	after, err := os.Stat(d.join(key.Path))
	must.Succeed(t, err)
	if !os.SameFile(before, after) || after.Mode() != 0o600 {
		t.Errorf("the unchanged key was replaced, or has mode %v", after.Mode())
	}
	if _, err := os.Stat(d.join("clients/b")); err == nil {
		t.Error("the empty directory is still there")
	}
	if content(d, "clients/notes") != "mine" || content(d, ".gitignore") != "mine\n"+ignoreRules {
		t.Error("the user's files were not kept")
	}

	must.Succeed(t, os.Chmod(d.join(key.Path), 0o644))
	write(t, d, "changed clients/a/key", key)
	write(t, d, "", key)
}

func TestAFailedWriteReplacesNothingAndLeavesNoKeyBehind(t *testing.T) {
	d := Dir{Path: t.TempDir(), Cluster: "demo"}
	write(t, d, "created clients/a/key", key)
	must.Succeed(t, os.MkdirAll(filepath.Join(atomicfile.Temp(d.join(other.Path)), "in the way"), 0o755))
	if _, err := d.Write([]render.File{{Path: key.Path, Content: butane.Parts{[]byte("new")}}, other}, Issued{}); err == nil {
		t.Fatal("no error")
	}
	if _, err := os.Stat(atomicfile.Temp(d.join(key.Path))); err == nil || content(d, key.Path) != "key" {
		t.Errorf("the key is %q, or its new version was left", content(d, key.Path))
	}
}

func TestTheManifestReachesNeitherOutsideNorAnotherCluster(t *testing.T) {
	parent := Dir{Path: t.TempDir()}
	d := Dir{Path: parent.join("out"), Cluster: "demo"}
	write(t, d, "created clients/a/key", key)
	must.Succeed(t, os.WriteFile(parent.join("precious"), []byte("kept"), 0o644))
	must.Succeed(t, d.writeManifest(manifest{Cluster: "demo", Files: []string{"../precious", parent.join("precious")}}))
	write(t, d, "", key)
	if content(parent, "precious") != "kept" {
		t.Error("a file outside was removed")
	}
	if _, err := (Dir{Path: d.Path, Cluster: "other"}).Write(nil, Issued{}); err == nil || content(d, key.Path) != "key" {
		t.Errorf("another cluster took the directory over: %v", err)
	}
}
