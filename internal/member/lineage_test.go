package member

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// The cluster a was replaced by b, and that by c. Or else the operator went back from b to a.
var (
	a      = Lineage{ID: 0xa}
	b      = Lineage{ID: 0xb, Replaces: []ID{0xa}, Generation: 1}
	c      = Lineage{ID: 0xc, Replaces: []ID{0xa, 0xb}, Generation: 2}
	aAgain = Lineage{ID: 0xa, Replaces: []ID{0xb}, Generation: 2}
	// rival replaced a too, in a checkout that knew nothing of b.
	rival = Lineage{ID: 0xd, Replaces: []ID{0xa}, Generation: 1}
)

func TestSupersedes(t *testing.T) {
	for name, test := range map[string]struct {
		later, earlier Lineage
		want           bool
	}{
		"a replacement":                    {b, a, true},
		"the replacement of a replacement": {c, a, true},
		"going back":                       {aAgain, b, true},
		"a later record of one cluster":    {aAgain, a, true},
		"the same record":                  {b, b, false},
		"two replacements of one cluster":  {b, rival, false},
		"a higher generation alone":        {c, rival, false},
		"each replaced the other at once":  {Lineage{ID: 0xa, Replaces: []ID{0xb}, Generation: 1}, b, false},
		"no record":                        {b, Lineage{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := test.later.Supersedes(test.earlier); got != test.want {
				t.Errorf("got %t", got)
			}
			if test.earlier.Supersedes(test.later) {
				t.Error("the earlier record supersedes the later")
			}
		})
	}
}

func TestReplace(t *testing.T) {
	for name, test := range map[string]struct {
		id      ID
		earlier []Lineage
		want    Lineage
	}{
		"the first cluster":              {0xa, nil, a},
		"a cluster that had no record":   {0xa, []Lineage{{}}, Lineage{ID: 0xa, Generation: 1}},
		"one cluster":                    {0xb, []Lineage{a}, b},
		"what that one had replaced":     {0xc, []Lineage{b}, c},
		"records that repeat each other": {0xc, []Lineage{b, a, b, {}}, c},
		"going back":                     {0xa, []Lineage{b}, aAgain},
		"two rivals":                     {0xe, []Lineage{rival, c}, Lineage{ID: 0xe, Replaces: []ID{0xa, 0xb, 0xc, 0xd}, Generation: 3}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Replace(test.id, test.earlier...); fmt.Sprint(got) != fmt.Sprint(test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestCurrent(t *testing.T) {
	for name, test := range map[string]struct{ records, want []Lineage }{
		"no record":                       {[]Lineage{{}, {}}, nil},
		"all agree":                       {[]Lineage{a, {}, a}, []Lineage{a}},
		"a member missed two restores":    {[]Lineage{a, c}, []Lineage{c}},
		"the operator went back":          {[]Lineage{a, b, aAgain}, []Lineage{aAgain}},
		"two checkouts restored apart":    {[]Lineage{a, b, rival}, []Lineage{b, rival}},
		"a cluster that was founded anew": {[]Lineage{c, {ID: 0xf}}, []Lineage{c, {ID: 0xf}}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Current(test.records...); !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestAnIDSurvivesJSON(t *testing.T) {
	want := Lineage{ID: math.MaxUint64, Replaces: []ID{1<<53 + 1}}
	text := must.Get(json.Marshal(want))
	var got Lineage
	must.Succeed(t, json.Unmarshal(text, &got))
	if !reflect.DeepEqual(got, want) || string(text) != `{"id":"ffffffffffffffff","replaces":["20000000000001"]}` {
		t.Errorf("%s is read as %v", text, got)
	}
}

// Each step replaces the cluster, perhaps with an earlier one, and writes that to some of the places that
// keep a record. The run has seen the newest record, and any of the others.
func TestTheLastDecisionOutranksEveryRecordThatMissedIt(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		records, newest := make([]Lineage, 5), Lineage{}
		for step := range 12 {
			seen := slices.DeleteFunc(slices.Clone(records), func(Lineage) bool { return random.IntN(2) == 0 })
			newest = Replace(ID(1+random.IntN(5)), append(seen, newest)...)
			for _, place := range random.Perm(len(records))[random.IntN(len(records)):] {
				records[place] = newest
			}
			random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			if got := Current(records...); !reflect.DeepEqual(got, []Lineage{newest}) {
				t.Fatalf("seed %d, step %d: of %v, %v are current, and not only %v", seed, step, records, got, newest)
			}
			for _, record := range records {
				if record.Supersedes(newest) {
					t.Fatalf("seed %d, step %d: %v supersedes the later %v", seed, step, record, newest)
				}
			}
		}
	}
}
