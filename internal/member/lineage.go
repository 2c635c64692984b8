package member

import (
	"slices"
	"strconv"
)

// An ID is a member's or a cluster's. As text it is hexadecimal, as in etcd's logs.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// MarshalText makes it a string in JSON too, since many readers round a 64-bit number.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads hexadecimal.
func (id *ID) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*id = ID(value)
	return err
}

// A Lineage names the cluster to keep, and the clusters that it has replaced. It
// is recorded in cluster.lock and on each member. The zero Lineage records nothing.
type Lineage struct {
	ID       ID   `json:"id" yaml:"id"`
	Replaces []ID `json:"replaces,omitempty" yaml:"replaces,omitempty,flow"`
	// Generation grows with each replacement. It decides between two clusters that
	// have each replaced the other, as when an operator has gone back to an earlier one.
	Generation int `json:"generation,omitzero" yaml:"generation,omitempty"`
}

// Supersedes reports whether l was recorded after other, and in its place.
func (l Lineage) Supersedes(other Lineage) bool {
	if l.ID == other.ID {
		return l.Generation > other.Generation
	}
	return slices.Contains(l.Replaces, other.ID) &&
		(!slices.Contains(other.Replaces, l.ID) || l.Generation > other.Generation)
}

// Replace gives the lineage of the cluster id, which takes the place of all the earlier ones.
func Replace(id ID, earlier ...Lineage) Lineage {
	next := Lineage{ID: id}
	for _, l := range earlier {
		next.Replaces = slices.Concat(next.Replaces, l.Replaces, []ID{l.ID})
		next.Generation = max(next.Generation, l.Generation+1)
	}
	slices.Sort(next.Replaces)
	next.Replaces = slices.DeleteFunc(slices.Compact(next.Replaces), func(old ID) bool { return old == 0 || old == id })
	return next
}

// Current lists the records that no other supersedes, one for each cluster. If
// there is more than one, the records do not decide which cluster to keep.
func Current(records ...Lineage) []Lineage {
	var current []Lineage
	for _, record := range records {
		superseded := slices.ContainsFunc(records, func(other Lineage) bool { return other.Supersedes(record) })
		listed := slices.ContainsFunc(current, func(other Lineage) bool { return other.ID == record.ID })
		if record.ID != 0 && !superseded && !listed {
			current = append(current, record)
		}
	}
	return current
}
