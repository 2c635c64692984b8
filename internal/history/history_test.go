package history

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// commits are a repository's, oldest first.
type commits []string

func (c commits) Commit() string {
	if len(c) == 0 {
		return ""
	}
	return c[len(c)-1]
}

func (c commits) Contains(commit string) bool { return slices.Contains(c, commit) }

// A cluster has the generations on each of three members.
type cluster [3][]Generation

var everyone = []int{0, 1, 2}

func (c *cluster) reach(members []int) (reached Members) {
	for _, i := range members {
		var held Held
		for _, g := range c[i] {
			held.IDs, held.Newest = append(held.IDs, g.ID), g
		}
		reached = append(reached, held)
	}
	return reached
}

// write gives the members g, and those that they have missed.
func (c *cluster) write(g Generation, members []int) {
	known := append(slices.Concat(c[:]...), g)
	ids := c.reach(members).IDs(g.ID)
	for _, i := range members {
		c[i] = nil
		for _, id := range ids {
			c[i] = append(c[i], known[slices.IndexFunc(known, func(g Generation) bool { return g.ID == id })])
		}
	}
}

// begin is the start of an apply, which writes the lock file.
func (c *cluster) begin(t *testing.T, checkout *Checkout, value string, members []int) Generation {
	t.Helper()
	checkout.Settings = Settings{"field": value}
	if unknown, found := checkout.Unknown(c.reach(members)); found {
		t.Fatalf("%q is refused for %s", value, unknown)
	}
	g, isNew := checkout.Next(c.reach(members))
	if isNew {
		checkout.Pending = g.ID
	}
	return g
}

func (c *cluster) apply(t *testing.T, checkout *Checkout, value string, members []int) Generation {
	t.Helper()
	g := c.begin(t, checkout, value, members)
	c.write(g, members)
	checkout.Locked = Confirm(g, c.reach(members))
	return g
}

func (c *cluster) wantRefusal(t *testing.T, checkout Checkout, members []int, undone Generation) {
	t.Helper()
	if got, _ := checkout.Unknown(c.reach(members)); got.ID != undone.ID {
		t.Errorf("the refusal is for %v, want %v", got.ID, undone.ID)
	}
}

// founded is a cluster at generation 1, and two checkouts that know of it.
func founded(t *testing.T) (c *cluster, ours, theirs Checkout) {
	c, ours = &cluster{}, Checkout{Repository: commits{}}
	if g := c.apply(t, &ours, "first", everyone); g.Number != 1 {
		t.Fatalf("the first generation is %d", g.Number)
	}
	return c, ours, ours
}

func TestACheckoutThatIsBehindIsRefusedUnlessItHasTheSameSettings(t *testing.T) {
	c, ours, theirs := founded(t)
	second := c.apply(t, &theirs, "second", everyone)
	c.wantRefusal(t, ours, everyone, second)
	if g := c.apply(t, &ours, "second", everyone); g.ID != second.ID {
		t.Errorf("the same settings became %v", g.ID)
	}
	revert := c.apply(t, &ours, "first", everyone)
	if revert.Number != 3 {
		t.Errorf("a revert is generation %d", revert.Number)
	}
	c.wantRefusal(t, theirs, everyone, revert)
}

func TestTwoCheckoutsThatReachedOtherMembersEachMeetTheOthersChange(t *testing.T) {
	c, ours, theirs := founded(t)
	our, their := c.apply(t, &ours, "ours", []int{0}), c.apply(t, &theirs, "theirs", []int{1, 2})
	if our.Number != 2 || their.Number != 2 {
		t.Fatalf("they are %v and %v", our.ID, their.ID)
	}
	c.wantRefusal(t, ours, everyone, their)
	c.wantRefusal(t, theirs, everyone, our)

	// A higher number is no sign that it knew of the other.
	later := c.apply(t, &theirs, "later", []int{1, 2})
	c.wantRefusal(t, theirs, everyone, our)
	c.wantRefusal(t, ours, everyone, later)

	// With their lock file's generation beside our own, both are known.
	ours.Pending = later.ID
	merged := c.apply(t, &ours, "merged", everyone)
	if newest := c.reach(everyone).Newest(); merged.Number != 4 || len(newest) != 1 || len(c[0]) != 5 {
		t.Errorf("after %v the newest are %v, and a member has %v", merged.ID, newest, c[0])
	}
}

func TestMembersThatWereDownDoNotMakeTheCheckoutSeemBehind(t *testing.T) {
	c, ours, theirs := founded(t)
	c.apply(t, &ours, "second", []int{0})
	third := c.apply(t, &ours, "third", []int{1})
	fourth := c.apply(t, &ours, "fourth", []int{1})
	if third.Number != 3 || len(c.reach(everyone).Newest()) != 1 {
		t.Errorf("after %v the newest are %v", third.ID, c.reach(everyone).Newest())
	}
	c.wantRefusal(t, theirs, everyone, fourth)
	if g := c.apply(t, &ours, "fourth", everyone); g.ID != fourth.ID || len(c[2]) != 4 {
		t.Errorf("it is now %v, and the member that was down has %v", g.ID, c[2])
	}
}

func TestARunThatWasCutOffCanBeFollowedByAnyEdit(t *testing.T) {
	for _, written := range [][]int{{}, {0}, everyone} {
		for _, value := range []string{"first", "second", "third"} {
			for cuts := range 2 {
				t.Run(fmt.Sprint(written, value, cuts+1), func(t *testing.T) {
					c, ours, theirs := founded(t)
					cut := c.begin(t, &ours, "second", everyone)
					if c.write(cut, written); len(written) > 0 {
						c.wantRefusal(t, theirs, everyone, cut)
					}
					if cuts > 0 {
						c.write(c.begin(t, &ours, "another", everyone), written)
					}
					g := c.apply(t, &ours, value, everyone)
					newest := c.reach(everyone).Newest()
					if len(newest) != 1 || newest[0].ID != g.ID || g.Digest != ours.Settings.Digest() || g.Number < cut.Number {
						t.Errorf("after %v the newest are %v", g.ID, newest)
					}
				})
			}
		}
	}
}

func TestTheMembersKeepTheLastHundred(t *testing.T) {
	c, ours, theirs := founded(t)
	var last Generation
	for i := range Keep + 5 {
		last = c.apply(t, &ours, fmt.Sprint(i), []int{0, 1})
	}
	// The third has only one that the others have dropped.
	c.wantRefusal(t, theirs, everyone, last)
	c.apply(t, &ours, last.Settings["field"], everyone)
	for i, kept := range c {
		if len(kept) != Keep || kept[0].Number != 7 || kept[Keep-1].Number != 106 {
			t.Errorf("member %d has %d, from %v", i, len(kept), kept[0].ID)
		}
	}
}

func TestACommitThatHEADContainsNeedsNoLockFile(t *testing.T) {
	c, ours, theirs := founded(t)
	theirs.Repository = commits{"a", "b"}
	second := c.apply(t, &theirs, "second", everyone)
	ours.Repository = commits{"a", "side"}
	c.wantRefusal(t, ours, everyone, second)
	ours.Repository = commits{"a", "b", "c"}
	if g := c.apply(t, &ours, "third", everyone); g.Number != 3 || g.Commit != "c" {
		t.Errorf("got %s", g)
	}
}

func TestAGenerationWhoseSettingsWereAlteredIsNotRead(t *testing.T) {
	c, _, _ := founded(t)
	text := c[0][0].Text()
	if g := must.Get(Parse(text)); g.Settings["field"] != "first" {
		t.Errorf("got %+v", g)
	}
	if _, err := Parse(bytes.Replace(text, []byte("first"), []byte("other"), 1)); err == nil {
		t.Error("it was read")
	}
}

func TestTheLogShowsWhatEachGenerationChanged(t *testing.T) {
	log := NewLog("demo", []Generation{
		{ID: ID{Number: 1}, Settings: Settings{"kept": "1", "changed": "1", "dropped": "1"}},
		{ID: ID{Number: 2}, Settings: Settings{"kept": "1", "changed": "2", "added": "2"}},
	})
	const want = "generation 2:\n  added: (not set) -> 2\n  changed: 1 -> 2\n  dropped: 1 -> (not set)\n"
	if got := must.Get(log.Only(2)).Diff(); got != want {
		t.Errorf("got\n%s", got)
	}
	if _, err := log.Only(3); err == nil {
		t.Error("there is a generation 3")
	}
}

func TestALowerNumberAfterATotalLossIsNotTakenForAnEarlierGeneration(t *testing.T) {
	c, ours, theirs := founded(t)
	for _, value := range []string{"second", "third", "fourth"} {
		c.apply(t, &ours, value, everyone)
	}
	*c = cluster{}
	c.apply(t, &theirs, "first", everyone)
	c.wantRefusal(t, ours, everyone, c.apply(t, &theirs, "their change", everyone))
}

func TestAMemberThatReturnsAfterARestoreMakesNoCheckoutSeemBehind(t *testing.T) {
	c, ours, _ := founded(t)
	c.apply(t, &ours, "second", []int{0, 1})
	c[0], c[1] = nil, nil
	c.apply(t, &ours, "second", []int{0, 1})
	c.apply(t, &Checkout{Repository: commits{}}, "second", everyone)
	c.apply(t, &ours, "third", everyone)
}

func TestHavingTheCommitOfARollbackIsNotKnowingOfIt(t *testing.T) {
	for name, hasLockFile := range map[string]bool{"by --overwrite": false, "with the newer lock file": true} {
		t.Run(name, func(t *testing.T) {
			c, ours, theirs := founded(t)
			ours.Repository, theirs.Repository = commits{"good"}, commits{"good", "bad"}
			if c.apply(t, &theirs, "bad", everyone); hasLockFile {
				ours.Locked = theirs.Locked
			}
			rollback, _ := ours.Next(c.reach(everyone))
			c.write(rollback, everyone)
			c.wantRefusal(t, theirs, everyone, rollback)
		})
	}
}

func TestOtherCredentialsAreAnotherGeneration(t *testing.T) {
	c, ours, theirs := founded(t)
	ours.Repository, theirs.Repository = commits{"same"}, commits{"same"}
	ours.Files, theirs.Files = Settings{"field.contents": "new"}, Settings{"field.contents": "old"}
	changed := c.apply(t, &ours, "first", everyone)
	c.wantRefusal(t, theirs, everyone, changed)

	theirs.Files = nil
	if g := c.apply(t, &theirs, "first", everyone); g.ID != changed.ID {
		t.Errorf("a checkout without the credentials has made %s", g)
	}
	if g := c.apply(t, &theirs, "second", everyone); g.Files["field.contents"] != "new" {
		t.Errorf("the members keep their credentials, and the generation has %v", g.Files)
	}
}

func TestARollbackOutlastsLaterGenerations(t *testing.T) {
	t.Run("a step forward that stops short of the undone commit", func(t *testing.T) {
		c, ours, theirs := founded(t)
		ours.Repository, theirs.Repository = commits{"good"}, commits{"good", "harmless", "bad"}
		c.apply(t, &theirs, "bad", everyone)
		ours.Locked = theirs.Locked
		c.apply(t, &ours, "first", everyone)
		ours.Repository = commits{"good", "harmless"}
		c.wantRefusal(t, theirs, everyone, c.apply(t, &ours, "harmless", everyone))
	})
	for name, settings := range map[string]string{
		"after an uncommitted attempt at repair":                        "first",
		"to a commit that was never applied, after an uncommitted edit": "never applied",
	} {
		t.Run(name, func(t *testing.T) {
			c, ours, theirs := founded(t)
			theirs.Repository = commits{"good", "bad"}
			c.apply(t, &theirs, "bad", everyone)
			ours.Locked, ours.Repository = theirs.Locked, commits{}
			c.apply(t, &ours, "attempt", everyone)
			ours.Repository = commits{"good"}
			c.wantRefusal(t, theirs, everyone, c.apply(t, &ours, settings, everyone))
		})
	}
	t.Run("and the loss of every member that had it", func(t *testing.T) {
		c, ours, theirs := founded(t)
		ours.Repository, theirs.Repository = commits{"good"}, commits{"good", "bad"}
		c.apply(t, &theirs, "bad", everyone)
		ours.Locked = theirs.Locked
		c.apply(t, &ours, "first", everyone)
		*c = cluster{c[0][:1]}
		c.wantRefusal(t, theirs, everyone, c.apply(t, &ours, "first", everyone))
	})
	t.Run("of settings that were applied before they were committed", func(t *testing.T) {
		c, ours, theirs := founded(t)
		theirs.Repository = commits{}
		c.apply(t, &theirs, "bad", everyone)
		ours.Locked, ours.Repository, theirs.Repository = theirs.Locked, commits{"good"}, commits{"good", "bad"}
		c.wantRefusal(t, theirs, everyone, c.apply(t, &ours, "first", everyone))
	})
}
