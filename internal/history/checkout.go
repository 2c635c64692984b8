package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Locked is what cluster.lock has.
type Locked struct {
	// Confirmed is the last generation that this checkout has seen on a member.
	Confirmed ID `yaml:"confirmed,omitempty,flow"`
	// Pending is one that it was about to write there.
	Pending ID `yaml:"pending,omitempty,flow"`
	// Earlier are those that Confirmed has replaced. A number alone does not tell, since a checkout
	// that restores onto blank machines counts on from its own.
	Earlier []ID `yaml:"earlier,omitempty"`
}

// Confirm is what the lock file has once a member has g.
func Confirm(g Generation, members Members) Locked {
	earlier := slices.DeleteFunc(members.IDs(slices.Clone(g.Follows)...), func(id ID) bool { return id.Number >= g.Number })
	if len(earlier) == 0 {
		earlier = nil
	}
	return Locked{Confirmed: g.ID, Earlier: earlier}
}

func (l Locked) knows(id ID) bool {
	return id == l.Confirmed || id == l.Pending || slices.Contains(l.Earlier, id) || id.Number <= l.Confirmed.Number-Keep
}

// Held is what one member has. The zero value is that of a member with no generation.
type Held struct {
	// IDs are sorted.
	IDs []ID
	// Newest has no settings.
	Newest Generation
}

// Has reports whether the member has that generation.
func (h Held) Has(id ID) bool { return slices.Contains(h.IDs, id) }

// supersedes reports whether the member's newest generation was applied with knowledge of that one.
func (h Held) supersedes(id ID) bool {
	longAgo := len(h.IDs) >= Keep && id.Number < h.IDs[0].Number
	return h.Newest.Number > id.Number && (h.Has(id) || longAgo || slices.Contains(h.Newest.Follows, id))
}

// Members are what each member in reach has.
type Members []Held

// Newest lists the generations that no other has replaced, oldest first. There is
// more than one only if two checkouts have each reached other members.
func (ms Members) Newest() (newest []Generation) {
	for _, m := range ms {
		isReplaced := slices.ContainsFunc(ms, func(other Held) bool { return other.supersedes(m.Newest.ID) })
		switch i := slices.IndexFunc(newest, func(g Generation) bool { return g.ID == m.Newest.ID }); {
		case len(m.IDs) == 0 || isReplaced:
		case i < 0:
			newest = append(newest, m.Newest)
		case newest[i].IsStub():
			newest[i] = m.Newest
		}
	}
	slices.SortFunc(newest, func(a, b Generation) int { return a.Compare(b.ID) })
	return newest
}

// Series is the highest [Generation.Series] of the newest generations.
func (ms Members) Series() (series int) {
	for _, g := range ms.Newest() {
		series = max(series, g.Series)
	}
	return series
}

// IDs are those that every member should have, oldest first.
func (ms Members) IDs(more ...ID) []ID {
	for _, m := range ms {
		more = append(more, m.IDs...)
	}
	all := slices.Compact(slices.SortedFunc(slices.Values(more), ID.Compare))
	return all[max(len(all)-Keep, 0):]
}

func (ms Members) has(id ID) bool {
	return slices.ContainsFunc(ms, func(m Held) bool { return m.Has(id) })
}

// A Checkout is a cluster file with its lock file.
type Checkout struct {
	Locked
	Settings Settings
	// Files are those of [Generation.Files] that it has.
	Files Settings
	Repository
}

// A Repository is the version control that a checkout is in.
type Repository interface {
	// Commit is the one whose files the checkout has, or empty if there is none.
	Commit() string
	// Contains reports whether the checkout is at that commit or at a later one.
	Contains(commit string) bool
}

// Undoes lists those of [Members.Newest] of which the checkout does not know, and which applying it would undo.
func (c Checkout) Undoes(members Members) []Generation {
	return slices.DeleteFunc(members.Newest(), func(g Generation) bool { return c.knows(g.ID) || c.hasSettingsOf(g) })
}

// Unknown is the last of [Checkout.Undoes].
func (c Checkout) Unknown(members Members) (g Generation, found bool) {
	if all := c.Undoes(members); len(all) > 0 {
		return all[len(all)-1], true
	}
	return Generation{}, false
}

// hasSettingsOf reports whether the checkout has g's settings, or later ones that were made from them.
func (c Checkout) hasSettingsOf(g Generation) bool {
	for field, digest := range c.Files {
		if theirs, found := g.Files[field]; found && theirs != digest {
			return false
		}
	}
	return g.Digest == c.Settings.Digest() || c.Contains(g.Commit) && (g.Rollback == ID{} || c.knows(g.Rollback))
}

// FilesAfter are the files that the members have once the checkout is applied over g. They keep one that it lacks.
func (c Checkout) FilesAfter(g Generation) Settings {
	files := g.Files.with(c.Files)
	maps.DeleteFunc(files, func(field, _ string) bool { return c.Settings[strings.TrimSuffix(field, ".contents")] == "" })
	if len(files) == 0 {
		return nil
	}
	return files
}

// Next is the generation that the members have once the checkout is applied. A new one lacks By, At, Version and Series.
func (c Checkout) Next(members Members) (g Generation, isNew bool) {
	newest, digest := members.Newest(), c.Settings.Digest()
	highest := max(c.Confirmed.Number, c.Pending.Number)
	if len(newest) == 1 && newest[0].Digest == digest && newest[0].Number >= highest &&
		maps.Equal(c.FilesAfter(newest[0]), newest[0].Files) {
		return newest[0], false
	}
	_, goesBack := c.Unknown(members)
	g = Generation{Commit: c.Commit(), Files: c.FilesAfter(Generation{}), Settings: c.Settings}
	known := append([]ID{c.Confirmed, c.Pending}, c.Earlier...)
	for _, before := range newest {
		highest, known, g.Files = max(highest, before.Number), append(known, before.Follows...), c.FilesAfter(before)
		if before.Rollback.Number > g.Rollback.Number {
			g.Rollback = before.Rollback
		}
		if last := cmp.Or(before.Commit, before.LastCommit); g.Commit == "" {
			g.LastCommit = last
		} else if last != "" && !c.Contains(last) {
			goesBack = true
		}
		// Without two commits to compare, only the settings show a way back.
		if (g.Commit == "" || before.Commit == "") && before.Digest != digest {
			goesBack = goesBack || slices.ContainsFunc(members.IDs(), func(id ID) bool { return id.Digest == digest })
		}
	}
	// Once the latest generations are lost with the disks, nothing shows whether one was a rollback.
	isLost := c.Confirmed.Number > 0 && !slices.ContainsFunc(newest, func(g Generation) bool { return g.Number >= c.Confirmed.Number })
	if g.ID = (ID{highest + 1, digest}); goesBack || isLost {
		g.Rollback = g.ID
	}
	for _, id := range slices.Compact(slices.SortedFunc(slices.Values(known), ID.Compare)) {
		if id.Number > max(highest-Keep, 0) && !members.has(id) {
			g.Follows = append(g.Follows, id)
		}
	}
	return g, true
}
