package secrets

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// adminDir has the line ends that Windows gives files.
func adminDir(t *testing.T, s *Secrets) string {
	dir, pair := t.TempDir(), must.Get(s.IssueClient(spec.Client{Name: spec.Admin}))
	for name, data := range map[string][]byte{"ca.crt": s.ClientBundle(), "client.crt": pair.Cert, "client.key": pair.Key} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(string(data), "\n", "\r\n")), 0o600))
	}
	return dir
}

func TestAClientsDirectoryWorksAsLongAsTheMembersTrustIt(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	dir := adminDir(t, kept(t, st))
	for _, change := range changes[:3] {
		current := change(t, st)
		client, s, _, err := st.OpenClient(dir, now)
		must.Succeed(t, err)
		trusted := certs.Certificates(client.Trusted)
		if s.HasKeys() || client.Name != spec.Admin || !trusted[len(trusted)-1].Equal(current.Newest().Certificate()) {
			t.Errorf("at %s, %s does not trust the newest CA", current.Phase, client.Name)
		}
	}
	last := changes[3](t, st)
	_, _, _, err := st.OpenClient(dir, now)
	wantError(t, err, "another CA")

	must.Succeed(t, os.Remove(st.LockPath()))
	dir = adminDir(t, last)
	if _, _, warnings, err := st.OpenClient(dir, last.NotAfter.Add(-time.Hour)); err != nil || !strings.Contains(warnings.Error(), "expire on") {
		t.Errorf("without a lock file: %v, with the warnings %q", err, warnings)
	}
	_, _, _, err = st.OpenClient(dir, last.NotAfter)
	wantError(t, err, "expired on")
}

func TestADirectoryFromARotationGoesByTheLaterOfItselfAndTheLockFile(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	old := kept(t, st).Issuer().Certificate()
	earlyLock := must.Get(os.ReadFile(st.LockPath()))
	ofOldCA := adminDir(t, rotated(t, st, now, TrustBoth))
	ofNewCA := adminDir(t, rotated(t, st, now, IssueNew))
	trustsOld := func() bool {
		client, _, _, err := st.OpenClient(ofNewCA, now)
		must.Succeed(t, err)
		return slices.ContainsFunc(certs.Certificates(client.Trusted), old.Equal)
	}
	if _, _, _, err := st.OpenClient(ofOldCA, now); err != nil || !trustsOld() {
		t.Errorf("at step 2, the old CA does not count: %v", err)
	}

	rotated(t, st, now, Steady)
	if trustsOld() {
		t.Error("the CA that was dropped is still trusted")
	}
	_, _, _, err := st.OpenClient(ofOldCA, now)
	wantError(t, err, "across a rotation")

	must.Succeed(t, os.WriteFile(st.LockPath(), earlyLock, 0o644))
	if !trustsOld() {
		t.Error("with a lock file from before the rotation, the old CA is not trusted")
	}
}

func TestADirectoryWithAWrongFileIsExplained(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	s, other := kept(t, st), kept(t, storeIn(t, t.TempDir()))
	for name, want := range map[string]string{"client.key": "do not belong together", "ca.crt": "no CA in ca.crt"} {
		dir := adminDir(t, s)
		must.Succeed(t, os.Remove(filepath.Join(dir, name)))
		_, _, _, err := st.OpenClient(dir, now)
		wantError(t, err, name+": ", "--credentials")
		must.Succeed(t, os.Rename(filepath.Join(adminDir(t, other), name), filepath.Join(dir, name)))
		_, _, _, err = st.OpenClient(dir, now)
		wantError(t, err, want)
	}
}
