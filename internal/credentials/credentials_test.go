package credentials

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var (
	app  = Holder{Client: "app"}
	gone = Holder{Client: "gone"}
	now  = time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)
)

// randomRecord is unsorted, and draws on so few values that any two overlap.
func randomRecord(dice *rand.Rand) (r Record) {
	for range dice.IntN(7) {
		e := Entry{
			Holder: []Holder{app, gone, {Member: "app"}}[dice.IntN(3)], Keys: fmt.Sprint(dice.IntN(2)),
			State: []State{Issued, Managed, Revoked}[dice.IntN(3)], Certificates: map[Serial]Date{},
		}
		for range dice.IntN(3) {
			e.Certificates[Serial(fmt.Sprint("A", dice.IntN(10)))] = []Date{"", "2020-01-01", "2040-01-01"}[dice.IntN(3)]
		}
		r = append(r, e)
	}
	return r
}

func TestMergeTakesRecordsInAnyOrderAndUndoesNoRevocation(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		a, b, c := randomRecord(dice), randomRecord(dice), randomRecord(dice)
		before, all := fmt.Sprint(a, b, c), Merge(a, b, c)
		for law, got := range map[string]Record{
			"commutative": Merge(c, a, b),
			"associative": Merge(Merge(a, b), Merge(b, c)),
			"idempotent":  Merge(all, all, a),
			"stored":      must.Get(Parse(all.Text())),
			"monotonic":   Merge(all, all.As(Issued)),
		} {
			if string(got.Text()) != string(all.Text()) {
				t.Fatalf("seed %d: not %s:\n%s%s", seed, law, got.Text(), all.Text())
			}
		}
		for _, e := range slices.Concat(a, b, c).Where(func(e Entry) bool { return e.State == Revoked }) {
			for _, later := range []Record{all, all.WithoutExpired(now), all.WithRevoked(Serials{"A1"})} {
				if later.StateOf(e) != Revoked || !later.RevokedSerials().HasAll(Record{e}.Serials()) {
					t.Fatalf("seed %d: %v is no longer revoked in %s", seed, e, later.Text())
				}
			}
		}
		if a.WithoutExpired(now); fmt.Sprint(a, b, c) != before {
			t.Fatalf("seed %d: an argument was changed", seed)
		}
	}
}

func TestOneRevokedCertificateEndsItsEntryAndNoOther(t *testing.T) {
	r := Record{
		{Holder: app, Keys: "0", State: Managed, Certificates: map[Serial]Date{"A1": "", "A2": ""}},
		{Holder: app, Keys: "1", State: Managed, Certificates: map[Serial]Date{"B1": ""}},
	}
	if got := r.WithRevoked(Serials{"A2", "C1"}).RevokedSerials(); !slices.Equal(got, Serials{"A1", "A2"}) {
		t.Errorf("got %v", got)
	}
}

func TestACertificateIsForgottenAWeekAfterItsEnd(t *testing.T) {
	r := Record{
		{Holder: app, Keys: "0", State: Managed, Certificates: map[Serial]Date{"A1": "2030-06-07", "A2": "2030-06-08", "A3": ""}},
		{Holder: gone, Keys: "0", State: Issued, Certificates: map[Serial]Date{"B1": "2030-06-07"}},
	}.WithoutExpired(now)
	if !slices.Equal(r.Serials(), Serials{"A2", "A3"}) || r.Has(gone) {
		t.Errorf("got %v", r)
	}
}

func TestSurplus(t *testing.T) {
	for name, test := range map[string]struct {
		entry          Entry
		due, undecided int
	}{
		"listed":                           {entry: Entry{Holder: app, Keys: "1", State: Managed}},
		"listed, and never applied":        {entry: Entry{Holder: app, Keys: "1", State: Issued}},
		"earlier keys":                     {entry: Entry{Holder: app, Keys: "0", State: Issued}, due: 1},
		"left":                             {entry: Entry{Holder: gone, Keys: "1", State: Managed}, due: 1},
		"left before the first generation": {entry: Entry{Holder: gone, Keys: "1", State: Issued}, undecided: 1},
		"left, and revoked":                {entry: Entry{Holder: gone, Keys: "1", State: Revoked}},
		"a member with a client's name":    {entry: Entry{Holder: Holder{Member: "app"}, Keys: "1", State: Managed}, due: 1},
	} {
		due, undecided := Record{test.entry}.Surplus([]Holder{app}, func(Holder) string { return "1" })
		if len(due) != test.due || len(undecided) != test.undecided {
			t.Errorf("%s: %v is due, and %v undecided", name, due, undecided)
		}
	}
}

func TestADamagedRecordIsToldFromANewerOne(t *testing.T) {
	whole := string(Record{{Holder: app, Keys: "0", State: Revoked, Certificates: map[Serial]Date{"A1": ""}}}.Text())
	for from, to := range map[string]string{
		"]}": "", `"revoked"`: `"pardoned"`, `"A1"`: `"a1"`, `"keys":"0"`: `"keys":""`, `"client"`: `"member":"m","client"`,
		`"version":6,`: "",
	} {
		if _, err := Parse([]byte(strings.Replace(whole, from, to, 1))); !errors.Is(err, ErrDamaged) {
			t.Errorf("with %s for %s: %v", to, from, err)
		}
	}
	// A damaged one would be overwritten.
	if _, err := Parse([]byte(`{"version":7,"credentials":{}}`)); err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("a newer format gives %v", err)
	}
}
