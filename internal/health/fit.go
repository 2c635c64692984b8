package health

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Misfit is a setting that is valid, but that the running cluster cannot take.
type Misfit struct{ Field, Cause, Remedy string }

// An Incumbent is a member as it is before the file's settings reach the cluster.
type Incumbent struct {
	Member
	// Machine is the zero State if it was not inspected.
	Machine observed.State
	// Release is the etcd that has its data; zero if it has none, or that is unknown.
	Release etcdconfig.Version
}

// options are those that it had before any unfinished apply. They are nil if they are unknown.
func (m Incumbent) options() etcdconfig.Options {
	if len(m.Machine.Earlier) == 0 {
		return nil
	}
	return etcdconfig.OptionsIn(m.Machine.Earlier)
}

// Incumbents lists the members that have the cluster's data or may get it, with the machines that were inspected.
func (r *Report) Incumbents(machines map[string]observed.State) (all []Incumbent) {
	for _, m := range r.Where(func(m Member) bool { return !m.Foreign }) {
		incumbent := Incumbent{Member: m, Machine: machines[m.Name]}
		// Not ParseVersion, since an old member may run a series that the file cannot name.
		_, _ = fmt.Sscanf(m.Version, "3.%d.%d", &incumbent.Release.Minor, &incumbent.Release.Patch)
		all = append(all, incumbent)
	}
	return all
}

// A fitting holds the file against the running cluster.
type fitting struct {
	cluster *spec.Cluster
	report  *Report
	members []Incumbent
}

// Misfits lists the settings that the cluster cannot take. apply refuses them, and status reports them.
//
// A rule objects only to a change for the worse. Whatever state the cluster is in, a file
// that leaves the setting as it runs must pass, or no other change could be applied.
func (r *Report) Misfits(c *spec.Cluster, members []Incumbent) []Misfit {
	f := fitting{c, r, members}
	misfits := []Misfit{f.version(), f.image(), f.quota(), f.compaction(), f.tlsVersion()}
	return slices.DeleteFunc(misfits, func(m Misfit) bool { return m == Misfit{} })
}

// addMisfits makes them faults during an adoption, where a machine that boots may bring
// the settings to the old cluster. Otherwise the cluster is healthy, and only the file is wrong.
func (a *assessment) addMisfits() {
	for _, m := range a.Misfits(a.cluster, a.Incumbents(a.evidence.Machines)) {
		if a.cluster.Etcd.Join != nil {
			a.add(advise(fixAccess, "", m.Field+": "+m.Cause, m.Remedy))
		} else {
			a.warn("the cluster cannot take %s: %s; %s", m.Field, m.Cause, m.Remedy)
		}
	}
}
