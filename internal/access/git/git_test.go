package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

type repository struct {
	t   *testing.T
	dir string
}

func (r repository) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = r.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r repository) path(name string) string { return filepath.Join(r.dir, name) }

func (r repository) write(name, text string) {
	must.Succeed(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700), os.WriteFile(r.path(name), []byte(text), 0o600))
}

func (r repository) link(target, name string) { must.Succeed(r.t, os.Symlink(target, r.path(name))) }

func (r repository) commit() string {
	r.git("add", "--all")
	r.git("commit", "--allow-empty", "--message", "Edit")
	return r.git("rev-parse", "HEAD")
}

// files takes the cluster file first.
func (r repository) files(names ...string) (f Files) {
	for _, name := range names {
		f.All = append(f.All, r.path(name))
	}
	f.Main = f.All[0]
	return f
}

const clusterFile, butaneFile = "prod/cluster.yaml", "shared/site.bu"

func newRepository(t *testing.T) (r repository, commit string) {
	netlab.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	r = repository{t, t.TempDir()}
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(r.dir))
	r.git("init")
	r.write(".gitignore", "*.local\n")
	r.write(clusterFile, "name: prod\n")
	r.write(butaneFile, "storage: {}\n")
	return r, r.commit()
}

func TestOnlyFilesThatAreAsInHEADAreFromIt(t *testing.T) {
	for name, test := range map[string]struct {
		change func(repository)
		// also is a further file that the settings come from.
		also     string
		fromHEAD bool
	}{
		"unchanged":                 {func(repository) {}, butaneFile, true},
		"another file has changed":  {func(r repository) { r.write("prod/cluster.lock", "x") }, butaneFile, true},
		"the cluster file modified": {func(r repository) { r.write(clusterFile, "x") }, butaneFile, false},
		"its Butane modified":       {func(r repository) { r.write(butaneFile, "x") }, butaneFile, false},
		"staged":                    {func(r repository) { r.write(butaneFile, "x"); r.git("add", "--all") }, butaneFile, false},
		"untracked":                 {func(r repository) { r.write("new.bu", "x") }, "new.bu", false},
		"ignored":                   {func(r repository) { r.write("site.local", "x") }, "site.local", false},
		"a name that is a pattern":  {func(r repository) { r.write("shared/*", "x"); r.write(".git/info/exclude", `\*`) }, "shared/*", false},
		"no repository":             {func(r repository) { must.Succeed(r.t, os.RemoveAll(r.path(".git"))) }, butaneFile, false},
		"a modification that git was told to overlook": {func(r repository) {
			r.git("update-index", "--assume-unchanged", butaneFile)
			r.write(butaneFile, "x")
		}, butaneFile, false},

		"through a linked directory": {func(r repository) { r.link("shared", "dir"); r.commit() }, "dir/site.bu", true},
		"a link":                     {func(r repository) { r.link(butaneFile, "link.bu"); r.commit() }, "link.bu", true},
		"a link to a modified file": {func(r repository) {
			r.link(butaneFile, "link.bu")
			r.commit()
			r.write(butaneFile, "x")
		}, "link.bu", false},
		"a link out of the repository": {func(r repository) {
			outside := repository{r.t, r.t.TempDir()}
			outside.write("site.bu", "x")
			r.link(outside.path("site.bu"), "link.bu")
			r.commit()
		}, "link.bu", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := newRepository(t)
			test.change(r)
			want := ""
			if test.fromHEAD {
				want = r.git("rev-parse", "HEAD")
			}
			if got := r.files(clusterFile, test.also).Checkout().Commit(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestHEADContainsOnlyItsKnownAncestors(t *testing.T) {
	r, first := newRepository(t)
	r.write("side", "x")
	side := r.commit()
	r.git("reset", "--hard", first)
	second := r.commit()
	r.write("prod/copy.yaml", "name: prod\n")
	r.write(clusterFile, "name: edited\n")
	shallow := repository{t, t.TempDir()}
	shallow.git("clone", "--depth", "1", "file://"+r.dir, ".")

	for name, test := range map[string]struct {
		files  Files
		commit string
		want   bool
	}{
		"itself":                   {r.files(clusterFile), second, true},
		"its parent":               {r.files(clusterFile), first, true},
		"another branch":           {r.files(clusterFile), side, false},
		"none":                     {r.files(clusterFile), "", false},
		"no commit's name":         {r.files(clusterFile), "HEAD", false},
		"for an untracked copy":    {r.files("prod/copy.yaml"), first, false},
		"a shallow clone's own":    {shallow.files(clusterFile), second, true},
		"beyond a shallow clone's": {shallow.files(clusterFile), first, false},
	} {
		if got := test.files.Checkout().Contains(test.commit); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
