package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
)

const optionPrefix = "etcd.options."

// FillsQuota reports whether a database is too large to start under a quota, which is
// negative if there is none. It leaves a twentieth for etcd's start and the first writes.
func FillsQuota(size, quota int64) bool { return quota > 0 && size > quota-quota/20 }

// quota refuses a lower quota that a database fills. One member over its quota, even a
// learner, stops the writes of all. The largest database counts, since any member may be
// sent a copy of another's, free pages included.
func (f fitting) quota() Misfit {
	want := f.cluster.Etcd.Options.Quota()
	// A member that was removed keeps its data, but never starts on it again.
	members := slices.DeleteFunc(slices.Clone(f.members), func(m Incumbent) bool { return f.report.Quorum && m.ID == 0 })
	if !slices.ContainsFunc(members, func(m Incumbent) bool { return m.mayAllowMoreThan(want) }) {
		return Misfit{}
	}
	largest := slices.MaxFunc(members, func(a, b Incumbent) int { return cmp.Compare(a.databaseSize(), b.databaseSize()) })
	size := largest.databaseSize()
	if !FillsQuota(size, want) {
		return Misfit{}
	}
	quota := "a quota of " + Size(want)
	if !f.cluster.NamesOption(etcdconfig.QuotaOption) {
		quota = "etcd's default quota of " + Size(want)
	}
	const gibibyte = 1 << 30
	ample := (size + size/4 + gibibyte) / gibibyte * gibibyte
	shrink := "with " + f.report.Hint("defrag")
	if largest.Old {
		shrink = "with `etcdctl compact` and `etcdctl defrag`"
	}
	return Misfit{optionPrefix + etcdconfig.QuotaOption,
		fmt.Sprintf("the database of %s takes %s, so %s would stop all writes", largest.Name, Size(size), quota),
		fmt.Sprintf("set it to %d (%s), or shrink the database first, %s", ample, Size(ample), shrink)}
}

func (m Incumbent) databaseSize() int64 { return cmp.Or(m.DBSize, m.Machine.DatabaseSize) }

// mayAllowMoreThan reports whether the member has data under a higher quota, or none, or one that nothing tells.
func (m Incumbent) mayAllowMoreThan(quota int64) bool {
	own := m.toldQuota
	if own == 0 && m.options() != nil {
		own = m.options().Quota()
	}
	return m.databaseSize() > 0 && (own < 0 || own > quota || own == 0 && !m.InFile)
}

// compaction refuses to turn it off for an etcd.join that has outlived its adoption.
// Nothing else would compact, and the history would fill the quota.
func (f fitting) compaction() Misfit {
	c := f.cluster
	if c.Etcd.Join == nil || c.NamesOption(etcdconfig.RetentionOption) || !f.report.Quorum || len(f.report.Old()) > 0 ||
		!slices.ContainsFunc(f.members, func(m Incumbent) bool { return m.State == Voter && m.options().Compacts() }) {
		return Misfit{}
	}
	return Misfit{"etcd.join", "would stop the members from compacting their history, though no old member is left",
		"delete it and set etcd.bootstrap to false, or set " + optionPrefix + etcdconfig.RetentionOption}
}

// tlsVersion refuses a change after which the first member to restart could not talk to the others.
func (f fitting) tlsVersion() Misfit {
	want := f.cluster.Etcd.Options.OnlyTLS(f.cluster.Etcd.Version)
	if want == "" || len(f.members) == 1 {
		return Misfit{}
	}
	field := optionPrefix + etcdconfig.MaxTLSOption
	if want == "TLS1.3" {
		field = optionPrefix + etcdconfig.MinTLSOption
	}
	for _, m := range f.members {
		if has := m.options().OnlyTLS(m.Release); m.State == Voter && m.Release.Minor != 0 && has != "" && has != want {
			return Misfit{field,
				fmt.Sprintf("a member with only %s could not talk to %s, which has only %s", want, m.Name, has),
				"first bring every member to a release and options that allow both versions, and then apply this"}
		}
	}
	return Misfit{}
}
