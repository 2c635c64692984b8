package etcdclient

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

func TestOnlyARealDifferenceIsReported(t *testing.T) {
	// A store is a member's keys. Its hash depends on all that etcd's does.
	type store struct{ revision, compacted, damage int64 }
	same := store{revision: 9}
	for name, test := range map[string]struct {
		// stores are those of a, b and c. From its second question on, a member has the later one, if there is any.
		stores, later []store
		versions      string
		want          string
		fails         bool
		// caughtUp is the store of a member that was behind, once it has caught up. Without one it never does.
		caughtUp *store
	}{
		"equal":                    {stores: []store{same, same, same}},
		"one lags":                 {stores: []store{same, {revision: 5}, same}},
		"one differs":              {stores: []store{same, {9, 0, 1}, same}, want: "b"},
		"all differ":               {stores: []store{same, {9, 0, 1}, {9, 0, 2}}, want: "a b c"},
		"two that differ":          {stores: []store{same, {9, 0, 1}}, want: "a b"},
		"a difference that passes": {stores: []store{same, {9, 0, 1}, same}, later: []store{same, same, same}},
		"one has lost a write":     {stores: []store{same, {revision: 8}, same}, caughtUp: &store{revision: 8}, want: "b"},
		"one has a write more":     {stores: []store{same, {revision: 10}, same}, caughtUp: &same, want: "a b c"},
		"a lost write that the others have compacted": {
			stores: []store{{9, 9, 0}, {revision: 8}, {9, 9, 0}}, caughtUp: &store{revision: 8}, want: "b",
		},
		"two have each lost another number of writes": {
			stores: []store{same, {revision: 8}, {revision: 7}}, caughtUp: &store{}, want: "a b c",
		},
		"one has a write more, and one has lost one": {
			stores: []store{{revision: 10}, same, {revision: 8}, same, same}, caughtUp: &store{}, want: "a b c d e",
		},
		"two have each another number of writes more": {
			stores: []store{{revision: 11}, same, {revision: 10}, same, same}, caughtUp: &store{}, want: "a b c d e",
		},
		"a write during the status":       {stores: []store{same, {revision: 8}, same}, caughtUp: &same},
		"one catches up to another write": {stores: []store{same, {revision: 8}, same}, caughtUp: &store{9, 0, 1}, want: "b"},
		"writes that go on after a lost one": {
			stores: []store{same, {revision: 8}, same}, later: []store{same, {revision: 10}, {revision: 11}},
			caughtUp: &store{revision: 8}, want: "b",
		},
		"writes that depend on a lost one": {
			stores: []store{same, {revision: 8}, same}, later: []store{{revision: 10}, {revision: 8}, {revision: 11}},
			caughtUp: &store{revision: 8}, want: "b",
		},
		"writes that depend on an extra one": {
			stores: []store{same, {revision: 10}, same}, later: []store{same, {revision: 12}, same}, caughtUp: &same, want: "a b c",
		},
		"a compaction under way": {
			stores: []store{{9, 4, 0}, same, same}, later: []store{{9, 4, 0}, {9, 4, 0}, {9, 4, 0}},
		},
		"compacted to the newest":    {stores: []store{{9, 9, 0}, {9, 9, 1}, {9, 9, 0}}, want: "b"},
		"a compaction that stalls":   {stores: []store{{9, 4, 0}, same, same}, fails: true},
		"another series":             {stores: []store{same, {9, 0, 1}, same}, versions: "3.5.36 3.6.17 3.5.33"},
		"a difference in an upgrade": {stores: []store{same, same, {9, 0, 1}}, versions: "3.5.36 3.6.17 3.5.33", want: "c"},
	} {
		t.Run(name, func(t *testing.T) {
			var members []health.Member
			versions := strings.Fields(test.versions + strings.Repeat(" 3.6.1", len(test.stores)))
			for i, s := range test.stores {
				members = append(members, health.Member{Name: string(rune('a' + i)), Revision: s.revision, Version: versions[i]})
			}
			catchUp := func(_ context.Context, m health.Member) (int64, error) {
				if test.caughtUp == nil {
					return 0, context.DeadlineExceeded
				}
				s := &test.stores[m.Name[0]-'a']
				if s.revision <= test.caughtUp.revision {
					*s = *test.caughtUp
				}
				return s.revision, nil
			}
			var asked sync.Map
			ask := func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
				s := test.stores[m.Name[0]-'a']
				if _, again := asked.LoadOrStore(m.Name, true); again && test.later != nil {
					s = test.later[m.Name[0]-'a']
				}
				switch {
				case revision > s.revision:
					return nil, rpctypes.ErrFutureRev
				case revision == 0:
					revision = s.revision
				case revision <= s.compacted:
					return nil, rpctypes.ErrCompacted
				}
				hash := uint32(revision + 100*s.compacted + 10000*s.damage)
				return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: s.revision}, Hash: hash,
					CompactRevision: s.compacted}, nil
			}
			synctest.Test(t, func(t *testing.T) {
				got, err := compareHashes(t.Context(), members, catchUp, ask)
				if strings.Join(got, " ") != test.want || (err != nil) != test.fails {
					t.Errorf("got %q, %v; want %q", got, err, test.want)
				}
			})
		})
	}
}

// A history is a cluster under writes. Each member applies them when it likes, unless it is made to catch up.
type history struct {
	sync.Mutex
	random    *rand.Rand
	committed int64
	applied   map[string]int64
	// The member a has this many revisions too many, and with isAlike the same hash as the others at each.
	surplus int64
	isAlike bool
	// A member whose revision is below compacted has refused that compaction.
	compacted int64
}

func (h *history) revision(name string, catchesUp bool) int64 {
	h.Lock()
	defer h.Unlock()
	if h.random.IntN(4) == 0 {
		h.committed++
	}
	if catchesUp || h.random.IntN(4) == 0 {
		h.applied[name] = h.committed
	}
	if name == "a" {
		return h.applied[name] + h.surplus
	}
	return h.applied[name]
}

func (h *history) catchUp(_ context.Context, m health.Member) (int64, error) {
	return h.revision(m.Name, true), nil
}

func (h *history) hash(m health.Member, revision int64) (*pb.HashKVResponse, error) {
	newest := h.revision(m.Name, false)
	if revision > newest {
		return nil, rpctypes.ErrFutureRev
	}
	var compacted int64
	if newest >= h.compacted {
		compacted = h.compacted
	}
	if revision != 0 && revision < compacted {
		return nil, rpctypes.ErrCompacted
	}
	hash := uint32(cmp.Or(revision, newest))
	if m.Name == "a" && h.surplus != 0 && !h.isAlike {
		hash += 1000
	}
	return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: newest}, Hash: hash, CompactRevision: compacted}, nil
}

func TestASlowMemberIsNeverReported(t *testing.T) {
	for _, names := range []string{"a b c", "a b c d e"} {
		for _, surplus := range []int64{-2, -1, 0, 1, 2} {
			for _, isAlike := range []bool{false, true} {
				t.Run(fmt.Sprint(names, surplus, isAlike), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						for seed := range uint64(2000) {
							h := &history{
								random: rand.New(rand.NewPCG(seed, 0)), committed: 9, applied: map[string]int64{},
								surplus: surplus, isAlike: isAlike,
							}
							var members []health.Member
							for name := range strings.FieldsSeq(names) {
								members = append(members, health.Member{Name: name, Revision: h.revision(name, true), Version: "3.6.1"})
							}
							got, err := compareHashes(t.Context(), members, h.catchUp, h.hash)
							isSound := func(name string) bool { return name != "a" || surplus == 0 }
							// A surplus cannot be told from a write that all others have lost.
							isUndecided := surplus > 0 && len(got) == len(members)
							if err != nil || slices.ContainsFunc(got, isSound) && !isUndecided || surplus != 0 && !isAlike && len(got) == 0 {
								t.Fatalf("seed %d: got %q, %v", seed, got, err)
							}
						}
					})
				})
			}
		}
	}
}

func TestAMemberIsReportedAcrossACompactionThatOnlySomeCouldMake(t *testing.T) {
	for _, names := range []string{"a b c", "a b c d e"} {
		for _, surplus := range []int64{-200, 200} {
			t.Run(fmt.Sprint(names, surplus), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					for seed := range uint64(500) {
						h := &history{
							random: rand.New(rand.NewPCG(seed, 0)), committed: 300, applied: map[string]int64{},
							surplus: surplus, compacted: 300 + surplus/2,
						}
						var members []health.Member
						for name := range strings.FieldsSeq(names) {
							members = append(members, health.Member{Name: name, Revision: h.revision(name, true), Version: "3.6.1"})
						}
						want := "a"
						if surplus > 0 {
							want = names
						}
						if got, err := compareHashes(t.Context(), members, h.catchUp, h.hash); strings.Join(got, " ") != want {
							t.Fatalf("seed %d: got %q, %v", seed, got, err)
						}
					}
				})
			})
		}
	}
}

func TestAMajorityThatWasBehindOutvotesNobodyAfterLaterWrites(t *testing.T) {
	members := []health.Member{{Name: "a", Revision: 10}, {Name: "b", Revision: 9}, {Name: "c", Revision: 9}}
	catchUp := func(context.Context, health.Member) (int64, error) { return 9, nil }
	// The writes come between the first answer of a and those of the others.
	ask := func(m health.Member, _ int64) (*pb.HashKVResponse, error) {
		if m.Name == "a" {
			return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: 10}, Hash: 1}, nil
		}
		return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: 11}, Hash: 2}, nil
	}
	synctest.Test(t, func(t *testing.T) {
		if got, err := compareHashes(t.Context(), members, catchUp, ask); len(got) != len(members) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// An agreement would end the agents' doubt of that majority, and clear a CORRUPT alarm.
func TestAMajorityThatIsBehindAgreesWithNobodyByBeingSlow(t *testing.T) {
	members := []health.Member{{Name: "a", Revision: 10}, {Name: "b", Revision: 9}, {Name: "c", Revision: 9}}
	catchUp := func(context.Context, health.Member) (int64, error) { return 0, context.DeadlineExceeded }
	ask := func(m health.Member, revision int64) (*pb.HashKVResponse, error) {
		return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: m.Revision}, Hash: uint32(cmp.Or(revision, m.Revision))}, nil
	}
	if got, err := agreeOnHash(t.Context(), members, catchUp, ask); err == nil {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyOneOfTwoThatIsBehindIsNoWitness(t *testing.T) {
	for revision, want := range map[int64][]member.ID{9: {2}, 10: nil} {
		members := []health.Member{{Name: "a", ID: 1, Revision: 10}, {Name: "b", ID: 2, Revision: 9}}
		catchUp := func(context.Context, health.Member) (int64, error) { return revision, nil }
		ask := func(m health.Member, _ int64) (*pb.HashKVResponse, error) {
			return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: max(m.Revision, revision)}, Hash: uint32(m.ID)}, nil
		}
		synctest.Test(t, func(t *testing.T) {
			if got, err := agreeOnHash(t.Context(), members, catchUp, ask); len(got.Differing) != 2 || !slices.Equal(got.Behind, want) {
				t.Errorf("at revision %d: got %+v, %v", revision, got, err)
			}
		})
	}
}

// Under an alarm nothing else shows a repair that the member is ahead.
func TestAMajorityThatIsBehindOutvotesNobodyByBeingSlow(t *testing.T) {
	catchUp := func(context.Context, health.Member) (int64, error) { return 0, context.DeadlineExceeded }
	ask := func(m health.Member, _ int64) (*pb.HashKVResponse, error) {
		return &pb.HashKVResponse{Header: &pb.ResponseHeader{Revision: m.Revision}, Hash: uint32(m.Revision)}, nil
	}
	for revision, isOutvoted := range map[int64]bool{10: false, 8: true} {
		members := []health.Member{{Name: "a", Revision: revision}, {Name: "b", Revision: 9}, {Name: "c", Revision: 9}}
		synctest.Test(t, func(t *testing.T) {
			if got, err := agreeOnHash(t.Context(), members, catchUp, ask); (err == nil) != isOutvoted {
				t.Errorf("at revision %d: got %+v, %v", revision, got, err)
			}
		})
	}
}
