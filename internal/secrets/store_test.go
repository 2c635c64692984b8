package secrets

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestOpenMakesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st := storeIn(t, dir)
	_, openErr := st.Open()
	_, updateErr := st.Update(func(*Secrets) error { return nil })
	entries, _ := os.ReadDir(dir)
	if !errors.Is(openErr, ErrNone) || !errors.Is(updateErr, ErrNone) || len(entries) > 0 {
		t.Errorf("got %v, %v and the files %v", openErr, updateErr, entries)
	}
}

func TestOfSeveralFirstRendersOneWins(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	results, errs := make([]*Secrets, 12), make([]error, 12)
	var group sync.WaitGroup
	for i := range results {
		s := generated(t, st)
		group.Go(func() { results[i], errs[i] = st.Keep(s) })
	}
	group.Wait()
	must.Succeed(t, errors.Join(errs...))
	for _, s := range results {
		wantStored(t, st, s)
	}
}

func TestUpdatesAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	want, errs := kept(t, st), make([]error, 12)
	var group sync.WaitGroup
	for i := range errs {
		want.NotAfter = want.NotAfter.Add(time.Second)
		group.Go(func() {
			_, errs[i] = st.Update(func(s *Secrets) error { s.NotAfter = s.NotAfter.Add(time.Second); return nil })
		})
	}
	group.Wait()
	must.Succeed(t, errors.Join(errs...))
	wantStored(t, st, want)
}

func TestUpdateKeepsTheEarlierFileAsPrivateAsTheNew(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	first := kept(t, st)
	wantStored(t, st, renewed(t, st))
	for _, path := range []string{st.Path(), st.Path() + ".previous"} {
		info, err := os.Stat(path)
		must.Succeed(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
	must.Succeed(t, os.Rename(st.Path()+".previous", st.Path()))
	wantStored(t, st, first)
}

func TestAFailedOrFaultyChangeLeavesEverythingAsItWas(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st := storeIn(t, dir)
	kept(t, st)
	renewed(t, st)
	before := contents(t, dir)
	_, err := st.Update(func(s *Secrets) error { s.Seed[0]++; return errors.New("no") })
	wantError(t, err, "no")
	_, err = st.Update(func(s *Secrets) error { s.Phase = IssueNew; return nil })
	wantError(t, err, "nothing was changed")
	if !maps.Equal(before, contents(t, dir)) {
		t.Error("the files changed")
	}
}

func TestTheLockFileGuardsAgainstASecondCA(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(t *testing.T, st Store)
		want   string
	}{
		"a fresh clone": {func(t *testing.T, st Store) { must.Succeed(t, os.RemoveAll(filepath.Dir(st.Path()))) },
			"secrets file is missing"},
		"a changed name": {func(_ *testing.T, st Store) { st.Cluster.Name = "other" }, "belongs to the cluster demo"},
		"secrets with another CA": {func(t *testing.T, st Store) {
			other := storeIn(t, t.TempDir())
			kept(t, other)
			must.Succeed(t, os.Rename(other.Path(), st.Path()))
		}, "holds another CA"},
		"another cluster's secrets": {func(t *testing.T, st Store) {
			other := storeIn(t, t.TempDir())
			other.Cluster.Name = "other"
			kept(t, other)
			must.Succeed(t, os.Rename(other.Path(), st.Path()))
		}, "belong to another cluster"},
		"a merge conflict": {func(t *testing.T, st Store) {
			must.Succeed(t, os.WriteFile(st.LockPath(),
				append([]byte("<<<<<<< HEAD\n"), testca.Read(t, st.LockPath())...), 0o600))
		}, "cluster.lock:1:1: the lock file has an unresolved merge conflict"},
		"an empty lock file": {func(t *testing.T, st Store) { must.Succeed(t, os.Truncate(st.LockPath(), 0)) },
			"not a lock file of etcdgen"},
		"a newer lock file": {func(t *testing.T, st Store) {
			must.Succeed(t, os.WriteFile(st.LockPath(), []byte("version: 7\n"), 0o600))
		}, "upgrade etcdgen"},
	} {
		t.Run(name, func(t *testing.T) {
			st := storeIn(t, t.TempDir())
			kept(t, st)
			c.damage(t, st)
			if err := wantRefusal(t, st, c.want, "hint:"); errors.Is(err, ErrNone) {
				t.Error("a render would make new secrets")
			}
		})
	}
}

func TestAMissingLockFileIsWrittenAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st := storeIn(t, dir)
	kept(t, st)
	before := contents(t, dir)
	must.Succeed(t, os.Remove(filepath.Join(dir, "cluster.lock")))
	kept(t, st)
	if !maps.Equal(before, contents(t, dir)) {
		t.Error("the files differ from the first render's")
	}
}

func TestADirectoryOfTheUsersOwnGetsNoGitignore(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	kept(t, st)
	if !exists(filepath.Join(filepath.Dir(st.Path()), ".gitignore")) {
		t.Error("secrets/ has no .gitignore")
	}
	own := t.TempDir()
	st = storeIn(t, t.TempDir())
	st.File = filepath.Join(own, "demo.yaml")
	kept(t, st)
	if files := contents(t, own); len(files) != 1 {
		t.Errorf("the directory has %d files, want only the secrets", len(files))
	}
}

func TestNewSecretsAreAddedToAGitignoreThatWasThere(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	rules := filepath.Join(filepath.Dir(st.Path()), ".gitignore")
	must.Succeed(t, os.Mkdir(filepath.Dir(rules), 0o700), os.WriteFile(rules, []byte("*.pem\n"), 0o644))
	kept(t, st)
	if got := string(must.Get(os.ReadFile(rules))); got != "*.pem\n\n"+ignoreRules {
		t.Errorf("the rules are %q", got)
	}
}

func TestALinkedSecretsFileStaysWhereItIs(t *testing.T) {
	t.Parallel()
	dir, vault := t.TempDir(), filepath.Join(t.TempDir(), "demo.yaml")
	st := storeIn(t, dir)
	kept(t, st)
	must.Succeed(t, os.Rename(st.Path(), vault))
	must.Succeed(t, os.Symlink(vault, st.Path()))
	wantStored(t, Store{Cluster: st.Cluster, File: vault}, renewed(t, st))

	_, err := storeIn(t, dir, encryptTo(newAgeKey(t))).Keep(nil)
	wantError(t, err, "is a link", "--secrets")

	must.Succeed(t, errors.Join(os.Remove(vault), os.Remove(st.LockPath())))
	_ = wantRefusal(t, st, "is a link to "+vault)
}
