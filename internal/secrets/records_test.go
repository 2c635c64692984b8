package secrets

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// changes is a renewal and a whole rotation.
var changes = []func(*testing.T, Store) *Secrets{
	renewed,
	func(t *testing.T, st Store) *Secrets { return rotated(t, st, now, TrustBoth) },
	func(t *testing.T, st Store) *Secrets { return rotated(t, st, now, IssueNew) },
	func(t *testing.T, st Store) *Secrets { return rotated(t, st, now, Steady) },
}

func wantRecorded(t *testing.T, st Store, s *Secrets, lineage member.Lineage) {
	t.Helper()
	want := lockFile{
		Version: newestFormat, File: "cluster.yaml",
		Cluster: s.Cluster, CA: s.Issuer().Fingerprint(), Secrets: s.Hash(), Lineage: lineage, Certificates: s.publicPart(),
	}
	if got := must.Get(st.readLock()); !reflect.DeepEqual(got, want) {
		t.Fatalf("the lock file has %+v, want %+v", got, want)
	}
}

func TestWhatIsWrittenHasAFormatThatEarlierReleasesRefuse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		do func(Store, *Secrets) error
		// secrets and lock are the formats afterwards.
		secrets, lock int
	}{
		"a render":         {func(st Store, s *Secrets) error { _, err := st.Keep(s); return err }, 1, 1},
		"recorded secrets": {Store.RecordSecrets, 1, 6},
		"a recorded ID":    {func(st Store, _ *Secrets) error { return st.RecordCluster(member.Lineage{ID: 1}) }, 1, 6},
		"a renewal":        {func(st Store, _ *Secrets) error { renewed(t, st); return nil }, 6, 6},
		"a client": {func(st Store, s *Secrets) error {
			return st.RecordCredentials(credentials.Record{s.ClientEntry(spec.Client{Name: "ci"})}, now)
		}, 1, 6},
	} {
		st := storeIn(t, t.TempDir())
		old := testca.Read(t, version1)
		lock := lockHeader + "version: 1\ncluster: demo\nca: " + must.Get(parse(version1, old)).Issuer().Fingerprint() + "\n"
		must.Succeed(t, os.Mkdir(st.Cluster.Path("secrets"), 0o700), os.WriteFile(st.Path(), old, 0o600),
			os.WriteFile(st.LockPath(), []byte(lock), 0o600))
		must.Succeed(t, c.do(st, kept(t, st)))
		for path, version := range map[string]int{st.Path(): c.secrets, st.LockPath(): c.lock} {
			if !strings.Contains(string(testca.Read(t, path)), fmt.Sprintf("\nversion: %d\n", version)) {
				t.Errorf("after %s, %s is not in format %d", name, filepath.Base(path), version)
			}
		}
	}
}

func TestOlderSecretsOpenButChangeNothingUntilTheyAreRecorded(t *testing.T) {
	t.Parallel()
	for _, last := range []int{0, 1, 2, 3} {
		dir, lineage := t.TempDir(), member.Lineage{ID: 7}
		st := storeIn(t, dir)
		kept(t, st)
		must.Succeed(t, st.RecordCluster(lineage))
		for _, change := range changes[:last+1] {
			wantRecorded(t, st, change(t, st), lineage)
		}
		must.Succeed(t, os.Rename(previous(st.Path()), st.Path()))
		before := contents(t, dir)
		older := kept(t, st)
		_, err := st.Update(func(s *Secrets) error { return s.Renew(day, now) })
		for _, err := range []error{err, st.CheckFresh(older), st.FreshnessWarnings(older)} {
			wantError(t, err, "older than", "--allow-older-secrets")
		}
		if !maps.Equal(before, contents(t, dir)) {
			t.Errorf("after change %d, older secrets changed a file", last)
		}
		must.Succeed(t, st.RecordSecrets(older), st.CheckFresh(older))
		wantRecorded(t, st, older, lineage)
	}
}

func TestAFormat1LockFileOfStepTwoShowsStepOneToBeOlder(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	kept(t, st)
	stepOne := rotated(t, st, now, TrustBoth)
	lock := "version: 1\ncluster: demo\nca: " + stepOne.Newest().Fingerprint() + "\n"
	must.Succeed(t, os.WriteFile(st.LockPath(), []byte(lock), 0o600))
	wantError(t, st.CheckFresh(kept(t, st)), "older than")
	if string(testca.Read(t, st.LockPath())) != lock {
		t.Error("a render moved the lock file back to the old CA")
	}
}

func TestALockFileThatMissedEveryChangeByAPowerCutIsAccepted(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	s := kept(t, st)
	for _, change := range changes {
		// The most that a change has written to the lock file before it writes the secrets.
		ahead := storeIn(t, t.TempDir())
		must.Succeed(t, ahead.advanceLock(s))
		s = change(t, st)
		must.Succeed(t, os.Rename(ahead.LockPath(), st.LockPath()))
		must.Succeed(t, os.WriteFile(atomicfile.Temp(st.LockPath()), []byte("vers"), 0o600))
		wantStored(t, st, s)
		must.Succeed(t, st.CheckFresh(s))
	}
	wantRecorded(t, st, kept(t, st), member.Lineage{})
}

// blockLockFile makes every write of the lock file fail, even for root.
func blockLockFile(t *testing.T, st Store) {
	must.Succeed(t, os.MkdirAll(filepath.Join(atomicfile.Temp(st.LockPath()), "blocked"), 0o700))
}

func TestALockFileThatCannotBeWrittenNeverLocksTheSecretsOut(t *testing.T) {
	t.Parallel()
	for _, hasHash := range []bool{true, false} {
		st := storeIn(t, t.TempDir())
		if s := kept(t, st); hasHash {
			must.Succeed(t, st.RecordSecrets(s))
		}
		blockLockFile(t, st)
		for _, phase := range []Phase{TrustBoth, IssueNew, Steady} {
			_, err := st.Update(func(s *Secrets) error { *s = *must.Get(s.Rotated(st.Cluster, now)); return nil })
			if phase == Steady && !hasHash {
				wantError(t, err, "names the CA that this step drops")
				phase = IssueNew
			} else if _, ok := errors.AsType[LockWriteError](err); !ok {
				t.Fatalf("got %v, want a LockWriteError", err)
			}
			if s := must.Get(st.Open()); s.Phase != phase || st.CheckFresh(s) != nil {
				t.Errorf("the secrets are at %s, want %s and current", s.Phase, phase)
			}
		}
	}
}

func TestWritersOfTheLockFileAtOnceLoseNoRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st := storeIn(t, dir)
	first := kept(t, st)
	const writers = 8
	errs := make([]error, 3*writers)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() { errs[i] = st.RecordCluster(member.Lineage{ID: 1, Generation: i}) })
		group.Go(func() { _, errs[writers+i] = st.Update(func(s *Secrets) error { return s.Renew(day, now) }) })
		group.Go(func() { _, errs[2*writers+i] = st.Keep(first) })
	}
	group.Wait()
	must.Succeed(t, errs...)
	// An apply that started before the renewals ends after them.
	must.Succeed(t, st.RecordSecrets(first))
	wantRecorded(t, st, must.Get(st.Open()), member.Lineage{ID: 1, Generation: writers - 1})
	if entries := must.Get(os.ReadDir(dir)); len(entries) != 2 {
		t.Errorf("files were left behind: %v", entries)
	}
}

func TestRecordingAClusterWritesAMissingLockFileWhole(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	s := kept(t, st)
	must.Succeed(t, os.Remove(st.LockPath()))
	must.Succeed(t, st.RecordCluster(member.Lineage{ID: 1}))
	must.Succeed(t, st.RecordSecrets(s))
	wantRecorded(t, st, s, member.Lineage{ID: 1})
}

func TestALockFileThatGitOrAnEditorChanged(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	kept(t, st)
	// As YAML, these IDs look like numbers.
	s, lineage := renewed(t, st), member.Lineage{ID: 0x1e10, Replaces: []member.ID{0x17, 0x1234567890123456}}
	must.Succeed(t, st.RecordCluster(lineage))
	text := string(testca.Read(t, st.LockPath()))
	save := func(text string) { must.Succeed(t, os.WriteFile(st.LockPath(), []byte(text), 0o600)) }

	for _, saved := range []string{"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, `"`, "")} {
		save(saved)
		wantRecorded(t, st, kept(t, st), lineage)
		if string(testca.Read(t, st.LockPath())) != saved {
			t.Error("a render rewrote a lock file whose records are current")
		}
	}

	record := "secrets: " + s.Hash() + "\n"
	for replacement, want := range map[string]string{
		"<<<<<<< HEAD\r\n" + record + "=======\n" + record + ">>>>>>> main\n": "cluster.lock:6:1: the lock file has an",
		record + record:           "damaged",
		"secrets: 0123\n":         "damaged",
		record + "etcdCluster: x": "damaged",
	} {
		save(strings.Replace(text, record, replacement, 1))
		_ = wantRefusal(t, st, want, "hint:")
		wantError(t, st.RecordCluster(member.Lineage{ID: 2}), want)
		wantError(t, st.RecordSecrets(s), want)
	}
}
