package secrets

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// rotated takes one step, and reads it back from the file.
func rotated(t *testing.T, st Store, at time.Time, want Phase) *Secrets {
	t.Helper()
	_, err := st.Update(func(s *Secrets) error {
		next, err := s.Rotated(st.Cluster, at)
		if err == nil {
			*s = *next
		}
		return err
	})
	must.Succeed(t, err)
	s, err := st.Open()
	must.Succeed(t, err)
	if s.Phase != want {
		t.Fatalf("reached the phase %s, want %s", s.Phase, want)
	}
	return s
}

func TestNeighbouringStepsAcceptEachOtherAndTheEndsDoNot(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	steps := []*Secrets{kept(t, st)}
	stolen := testca.Read(t, st.Path())
	for _, phase := range []Phase{TrustBoth, IssueNew, Steady} {
		before, after := steps[len(steps)-1], rotated(t, st, now, phase)
		if !accepts(t, before, after, now) || !accepts(t, after, before, now) {
			t.Errorf("a member at %s and one at %s cannot talk", before.Phase, after.Phase)
		}
		if warned := len(after.Unfinished(st.Cluster)) > 0; warned != (phase != Steady) {
			t.Errorf("at %s, warned: %t", phase, warned)
		}
		steps = append(steps, after)
	}
	first, last := steps[0], steps[3]
	if accepts(t, first, last, now) || accepts(t, last, first, now) {
		t.Error("the old and the new CA still accept each other")
	}
	if bytes.Equal(first.Seed, last.Seed) {
		t.Error("the old seed still gives the keys")
	}
	must.Succeed(t, os.WriteFile(st.Path(), stolen, 0o600))
	_ = wantRefusal(t, st, "holds another CA")
}

func TestARunKilledBeforeTheLockFileLosesNoStep(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	kept(t, st)
	lock := testca.Read(t, st.LockPath())
	rotated(t, st, now, TrustBoth)
	s := rotated(t, st, now, IssueNew)
	must.Succeed(t, os.WriteFile(st.LockPath(), lock, 0o600))
	wantStored(t, st, s)
	rotated(t, st, now, Steady)
}

func TestAnExpiredCAIsReplacedFromAnyPhase(t *testing.T) {
	t.Parallel()
	phases := []Phase{TrustBoth, IssueNew}
	for taken := range 3 {
		st := storeIn(t, t.TempDir())
		kept(t, st)
		for _, phase := range phases[:taken] {
			rotated(t, st, now, phase)
		}
		late := now.AddDate(11, 0, 0)
		if s := rotated(t, st, late, IssueNew); !accepts(t, s, s, late) {
			t.Errorf("after %d steps: the new certificates are not valid", taken)
		}
		rotated(t, st, late, Steady)
	}
}

func TestExpiredCertificatesAreRenewedBeforeARotation(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	_, err := generated(t, st).Rotated(st.Cluster, now.AddDate(4, 0, 0))
	wantError(t, err, "certs renew")
}

func TestCertsCANamesTheNextCA(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	files := map[string]*testca.Files{}
	for _, name := range []string{"first", "mistaken", "second"} {
		files[name] = testca.Make(t, dir, name, testca.Request{Issuer: root})
	}
	testca.Make(t, dir, "reissued", testca.Request{Issuer: root, Key: "pkey -in " + files["first"].Key})
	s := kept(t, storeIn(t, dir, ownCA("first")))
	for name, want := range map[string]string{
		"first": "still names the CA that is to be replaced", "reissued": "has the key of the CA in use",
		"root": "signed the CA in use", "absent": "cannot read",
	} {
		_, err := s.Rotated(storeIn(t, dir, ownCA(name)).Cluster, now)
		wantError(t, err, "cluster.yaml:4:", want)
	}

	rotated(t, storeIn(t, dir, ownCA("mistaken")), now, TrustBoth)
	st := storeIn(t, dir, ownCA("second"))
	second := testca.Read(t, files["second"].Cert)
	s = rotated(t, st, now, TrustBoth)
	if !bytes.Equal(s.Bundle(), slices.Concat(testca.Read(t, files["first"].Cert), second)) {
		t.Error("the corrected CA did not replace the mistaken one")
	}
	must.Succeed(t, os.Remove(files["second"].Cert))
	must.Succeed(t, os.Remove(files["second"].Key))
	rotated(t, st, now, IssueNew)
	if s := rotated(t, st, now, Steady); !bytes.Equal(s.Bundle(), second) || len(s.Unfinished(st.Cluster)) > 0 {
		t.Error("the rotation did not end on the second CA")
	}
}
