package secrets

import (
	"math/rand/v2"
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
func TestDescentFollowsTheHistory(t *testing.T) {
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
	for i, s := range versions {
		var ancestors []int
		for a := i; a >= 0; a = parents[a] {
			ancestors = append(ancestors, a)
		}
		for j, other := range versions {
			if got := s.DescendsFrom(other.Hash()); got != slices.Contains(ancestors, j) {
				t.Errorf("version %d descends from %d: %t", i, j, got)
			}
		}
	}
}

func TestOnlyACancelledRotationIsCurrentOnceItIsCancelled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testca.Make(t, dir, "mistaken", testca.Request{})
	start := kept(t, storeIn(t, dir))
	stepOne := rotated(t, storeIn(t, dir, ownCA("mistaken")), now, TrustBoth)
	st := storeIn(t, dir)
	wantError(t, st.CheckFresh(start), "older than")
	cancelled := must.Get(stepOne.Cancelled(st.Cluster, now))
	must.Succeed(t, st.Replace(stepOne, cancelled), st.CheckFresh(cancelled))
	if string(cancelled.Bundle()) != string(start.Bundle()) || len(cancelled.Unfinished(st.Cluster)) > 0 {
		t.Error("something of the rotation is left")
	}
	for _, s := range []*Secrets{start, stepOne} {
		wantError(t, st.CheckFresh(s), "older than")
	}
	_, err := cancelled.Cancelled(st.Cluster, now)
	wantError(t, err, "at step 1")
}
