// Package credentials records the certificates that were issued, and which of them are revoked.
//
// A [Record] is public. cluster.lock and every member have one, and [Merge] joins any number
// of them: what one of them has revoked stays revoked.
package credentials

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Holder is a client or a member. Only one of the fields is set.
type Holder struct {
	Client string `json:"client,omitzero" yaml:"client,omitempty"`
	Member string `json:"member,omitzero" yaml:"member,omitempty"`
}

// Name is the holder's name in the cluster file.
func (h Holder) Name() string { return cmp.Or(h.Client, h.Member) }

func (h Holder) String() string {
	if h.Member != "" {
		return "the member " + h.Member
	}
	return "the client " + h.Client
}

func (h Holder) compare(other Holder) int {
	return cmp.Or(cmp.Compare(h.Member, other.Member), cmp.Compare(h.Client, other.Client))
}

// A State is how far an [Entry] has come. It never goes back.
type State string

// The states, in order.
const (
	// Issued credentials are from before the cluster's first generation, when deleting a
	// name from the file revoked nothing. They may be in use although the file does not list them.
	Issued State = "issued"
	// Managed credentials are revoked by the first apply whose file does not list them.
	Managed State = "managed"
	Revoked State = "revoked"
)

func (s State) rank() int { return slices.Index([]State{Issued, Managed, Revoked}, s) }

// A Serial is a certificate's serial number, in hexadecimal.
type Serial string

// A Date is the day on which a certificate expires, as in 2029-12-31. It is empty if that is not known.
type Date string

// DateOf is the day of t.
func DateOf(t time.Time) Date { return Date(t.UTC().Format(time.DateOnly)) }

// An Entry is all that one holder gets from one revocation to the next: its password, and
// its certificates of every renewal.
type Entry struct {
	Holder `yaml:",inline"`
	// Keys tells apart the entries of one holder.
	Keys         string          `json:"keys" yaml:"keys"`
	State        State           `json:"state" yaml:"state"`
	Certificates map[Serial]Date `json:"certificates,omitempty" yaml:"certificates,omitempty"`
	// Names are each set that a member's certificates were made for. Its serial numbers depend on them.
	Names []Names `json:"names,omitempty" yaml:"names,omitempty,flow"`
	// Password is a digest of the one that the client was last applied with, or [NoPassword].
	Password string `json:"password,omitzero" yaml:"password,omitempty"`
}

// Names are those in a member's two certificates.
type Names struct {
	Server []string `json:"server" yaml:"server"`
	Peer   string   `json:"peer" yaml:"peer"`
}

func (n Names) compare(other Names) int {
	return cmp.Or(cmp.Compare(n.Peer, other.Peer), slices.Compare(n.Server, other.Server))
}

// HasNames reports whether they are among the entry's.
func (e Entry) HasNames(names Names) bool {
	return slices.ContainsFunc(e.Names, func(own Names) bool { return own.compare(names) == 0 })
}

// NoPassword is the [Entry.Password] of a client that was applied without one.
const NoPassword = "none"

func (e Entry) compare(other Entry) int {
	return cmp.Or(e.Holder.compare(other.Holder), cmp.Compare(e.Keys, other.Keys))
}

// A Record is a list of entries. Those from [Merge] are sorted, and have no entry twice.
type Record []Entry

// Merge joins records. It changes none of them. Of two passwords, the later record's counts.
func Merge(records ...Record) (merged Record) {
	for _, entry := range slices.SortedStableFunc(slices.Values(slices.Concat(records...)), Entry.compare) {
		if len(merged) == 0 || merged[len(merged)-1].compare(entry) != 0 {
			merged = append(merged, Entry{Holder: entry.Holder, Keys: entry.Keys, State: entry.State, Certificates: map[Serial]Date{}})
		}
		last := &merged[len(merged)-1]
		last.Password = cmp.Or(entry.Password, last.Password)
		for _, names := range entry.Names {
			if i, found := slices.BinarySearchFunc(last.Names, names, Names.compare); !found {
				last.Names = slices.Insert(last.Names, i, names)
			}
		}
		if entry.State.rank() > last.State.rank() {
			last.State = entry.State
		}
		for serial, expires := range entry.Certificates {
			last.Certificates[serial] = max(last.Certificates[serial], expires)
		}
	}
	return merged
}

// Where lists the entries that pass a test.
func (r Record) Where(test func(Entry) bool) Record {
	return slices.DeleteFunc(slices.Clone(r), func(e Entry) bool { return !test(e) })
}

// As gives the entries that state. Merging the result back moves none of them backwards.
func (r Record) As(state State) Record {
	r = slices.Clone(r)
	for i := range r {
		r[i].State = state
	}
	return r
}

// Has reports whether the holder has ever had a credential.
func (r Record) Has(h Holder) bool {
	return slices.ContainsFunc(r, func(e Entry) bool { return e.Holder == h })
}

// StateOf is the state of that entry in a merged record. It is empty if there is none.
func (r Record) StateOf(e Entry) State {
	if i, found := slices.BinarySearchFunc(r, e, Entry.compare); found {
		return r[i].State
	}
	return ""
}

// Holders lists each holder of a merged record once.
func (r Record) Holders() (holders []Holder) {
	for _, e := range r {
		holders = append(holders, e.Holder)
	}
	return slices.Compact(holders)
}

// Serials are those of all entries.
func (r Record) Serials() Serials {
	var all []Serial
	for _, e := range r {
		all = slices.AppendSeq(all, maps.Keys(e.Certificates))
	}
	return Union(all)
}

// RevokedSerials are those that every member must refuse.
func (r Record) RevokedSerials() Serials {
	return r.Where(func(e Entry) bool { return e.State == Revoked }).Serials()
}

// WithRevoked revokes each entry that has one of these certificates.
func (r Record) WithRevoked(serials Serials) Record {
	return Merge(r, r.Where(func(e Entry) bool {
		return slices.ContainsFunc(Record{e}.Serials(), serials.Has)
	}).As(Revoked))
}

// clockMargin is how far a member's clock may be behind before it would accept a certificate that was forgotten.
const clockMargin = 7 * 24 * time.Hour

// WithoutExpired forgets the certificates that will never need to be revoked.
func (r Record) WithoutExpired(now time.Time) Record {
	r, limit := Merge(r), DateOf(now.Add(-clockMargin))
	return slices.DeleteFunc(r, func(e Entry) bool {
		if e.State == Revoked {
			return false
		}
		maps.DeleteFunc(e.Certificates, func(_ Serial, expires Date) bool { return expires != "" && expires < limit })
		return len(e.Certificates) == 0
	})
}

// Surplus finds the entries that are not what the cluster file and the secrets give now. Due is what is
// to be revoked. Undecided has left the file before the first generation, and waits for `certs revoke`.
func (r Record) Surplus(inFile []Holder, keysOf func(Holder) string) (due, undecided Record) {
	for _, e := range r {
		switch isCurrent := e.Keys == keysOf(e.Holder); {
		case e.State == Revoked, isCurrent && slices.Contains(inFile, e.Holder):
		case e.State == Managed, !isCurrent:
			due = append(due, e)
		default:
			undecided = append(undecided, e)
		}
	}
	return due, undecided
}
