package secrets

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestTheHashIsTheSameHoweverTheFileIsStored(t *testing.T) {
	t.Parallel()
	dir, key := t.TempDir(), newAgeKey(t)
	plain := storeIn(t, dir)
	kept(t, plain)
	want := rotated(t, plain, now, TrustBoth)
	lock := string(testca.Read(t, plain.LockPath()))
	encrypted := storeIn(t, dir, encryptTo(key))
	plain.Identity, encrypted.Identity = key.private, key.private
	for _, st := range []Store{encrypted, plain} {
		kept(t, st)
		got := must.Get(st.Open())
		if got.Hash() != want.Hash() || !slices.Equal(got.Predecessors, want.Predecessors) {
			t.Errorf("%s has the hash %s after %v", st.Path(), got.Hash(), got.Predecessors)
		}
		if string(testca.Read(t, st.LockPath())) != lock {
			t.Error("the lock file changed")
		}
	}
}

func TestTheHashCannotBeWorkedOutFromWhatIsPublic(t *testing.T) {
	t.Parallel()
	s := generated(t, storeIn(t, t.TempDir()))
	other := *s
	other.Seed = make([]byte, len(s.Seed))
	if s.Hash() == other.Hash() {
		t.Error("the hash does not depend on the seed")
	}
}

// Each version is made from a random earlier one, as by checkouts that never meet.
func TestDescentAndCancellingFollowTheHistory(t *testing.T) {
	t.Parallel()
	c := storeIn(t, t.TempDir()).Cluster
	random := rand.New(rand.NewPCG(1, 2))
	versions, parents := []*Secrets{must.Get(New(c, now))}, []int{-1}
	for len(versions) < 60 {
		parent := max(0, len(versions)-1-random.IntN(3))
		next := new(*versions[parent])
		if random.IntN(4) == 0 {
			must.Succeed(t, next.Renew(c.Certs.Validity, now))
		} else {
			next = must.Get(next.Rotated(c, now))
		}
		if !slices.ContainsFunc(versions, next.Equal) { // step 3 gives the same wherever it is taken
			versions, parents = append(versions, next), append(parents, parent)
		}
	}
	cancellable := 0
	for i, s := range versions {
		var ancestors []int
		for a := i; a >= 0; a = parents[a] {
			ancestors = append(ancestors, a)
		}
		for j, other := range versions {
			if got := s.DescendsFrom(other.Hash()); got != slices.Contains(ancestors, j) {
				t.Errorf("version %d descends from %d: %t", i, j, got)
			}
			want := parents[j] == i && s.Phase == Steady && other.Phase == TrustBoth
			if s.Cancels(other.Hash()) != want {
				t.Errorf("version %d (%s) cancels %d (%s): %t", i, s.Phase, j, other.Phase, !want)
			}
			if want {
				cancellable++
			}
		}
	}
	if cancellable == 0 {
		t.Error("the history has no step 1")
	}
}

func TestAfterTheNewCAIsExchangedOnlyTheFileFromBeforeTheRotationCancelsIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testca.Make(t, dir, "mistaken", testca.Request{})
	testca.Make(t, dir, "right", testca.Request{})
	start := kept(t, storeIn(t, dir))
	mistaken := rotated(t, storeIn(t, dir, ownCA("mistaken")), now, TrustBoth)
	st := storeIn(t, dir, ownCA("right"))
	exchanged := rotated(t, st, now, TrustBoth)
	must.Succeed(t, st.CheckFresh(start))
	wantError(t, st.CheckFresh(mistaken), "older than")
	if !must.Get(st.read(previous(st.Path()))).Equal(start) {
		t.Error("the .previous file does not cancel the rotation")
	}
	rotated(t, st, now, IssueNew)
	for _, s := range []*Secrets{start, mistaken, exchanged} {
		wantError(t, st.CheckFresh(s), "older than")
	}
}

func TestAChangeAfterCancellingDescendsFromTheCancelledStep(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	start := kept(t, st)
	stepOne := rotated(t, st, now, TrustBoth)
	must.Succeed(t, os.Rename(previous(st.Path()), st.Path()))
	wantError(t, st.FreshnessWarnings(kept(t, st)), "which these earlier secrets cancel")
	if s := renewed(t, st); !s.DescendsFrom(stepOne.Hash()) || !s.DescendsFrom(start.Hash()) {
		t.Error("members that record step 1 would refuse the renewal")
	}
}
