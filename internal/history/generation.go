// Package history numbers the settings that were applied to a cluster, and tells
// whether a checkout knows of the newest ones.
//
// The members keep the generations. cluster.lock has only their IDs.
package history

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Keep is how many generations a member has at most.
const Keep = 100

// An ID names a generation. Two checkouts that reach different members may each use the same number.
type ID struct {
	Number int `json:"number" yaml:"number"`
	// Digest is that of the settings.
	Digest string `json:"digest" yaml:"digest"`
}

// Compare orders by age.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Number, other.Number), cmp.Compare(id.Digest, other.Digest))
}

// FileName sorts as [ID.Compare] does.
func (id ID) FileName() string { return fmt.Sprintf("%09d-%s.json", id.Number, id.Digest) }

var fileName = regexp.MustCompile(`^(\d{9})-([0-9a-f]+)\.json$`)

// ParseFileName reads [ID.FileName].
func ParseFileName(name string) (ID, bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return ID{}, false
	}
	number, _ := strconv.Atoi(match[1]) // nine digits
	return ID{number, match[2]}, true
}

// A Generation is one version of the settings, as an apply or a restore brought it.
type Generation struct {
	ID
	By      string    `json:"by"`
	At      time.Time `json:"at"`
	Version string    `json:"etcdgenVersion"`
	// Series is the newest of etcd that its file named or a member had then: 6 for 3.6. Zero is unknown.
	// The end of a downgrade lowers it.
	Series int `json:"etcdSeries,omitzero"`
	// Commit is empty unless the files were those of a git commit.
	Commit string `json:"commit,omitzero"`
	// LastCommit is that of the latest generation before it that had one, if it has none.
	LastCommit string `json:"lastCommit,omitzero"`
	// Rollback is the last generation, this one included, that took another back. Having the commit
	// of a later one says nothing of knowing that, since the commits that were taken back contain it too.
	Rollback ID `json:"rollback,omitzero"`
	// Files are digests of the credentials that the settings name. Digest leaves them out, since a checkout may lack them.
	Files Settings `json:"files,omitzero"`
	// Follows are earlier generations that its checkout knew of, and that no member in reach had.
	Follows []ID `json:"follows,omitzero"`
	// Settings are nil where only the first line was read.
	Settings Settings `json:"settings,omitzero"`
}

func (g Generation) String() string {
	text := fmt.Sprint("generation ", g.Number)
	if g.By != "" {
		text += fmt.Sprintf(", which %s applied at %s", g.By, g.At.Format(time.RFC3339))
	}
	if g.Commit != "" {
		text += fmt.Sprintf(" from commit %.12s", g.Commit)
	}
	return text
}

// IsStub reports whether it has only its ID, as a member gets it from a run that can read no whole copy.
func (g Generation) IsStub() bool { return g.At.IsZero() }

// All is the settings together with the files.
func (g Generation) All() Settings { return g.Settings.with(g.Files) }

// Text is the stored form. The settings are on a second line, so that the rest is cheap to read.
func (g Generation) Text() []byte {
	settings := g.Settings
	g.Settings = nil
	head, _ := json.Marshal(g) // strings, numbers and a time
	if settings == nil {
		return append(head, '\n')
	}
	return slices.Concat(head, []byte("\n"), settings.text(), []byte("\n"))
}

// Parse reads [Generation.Text], or its first line.
func Parse(text []byte) (g Generation, err error) {
	head, rest, _ := bytes.Cut(text, []byte("\n"))
	if err = json.Unmarshal(head, &g); err == nil && len(rest) > 0 {
		if err = json.Unmarshal(rest, &g.Settings); err == nil && g.Settings.Digest() != g.Digest {
			err = errors.New("its settings do not have its digest")
		}
	}
	return g, err
}

// Settings map each field to its value as text. They hold no secret.
type Settings map[string]string

func (s Settings) text() []byte {
	text, _ := json.Marshal(s) // strings
	return text
}

func (s Settings) with(more Settings) Settings {
	all := Settings{}
	maps.Copy(all, s)
	maps.Copy(all, more)
	return all
}

// Digest is the same for the same settings, however their file is written.
func (s Settings) Digest() string {
	sum := sha256.Sum256(s.text())
	return fmt.Sprintf("%x", sum[:16])
}

// A Change lacks Old or New where the field has no value.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old,omitzero"`
	New   string `json:"new,omitzero"`
}

func (c Change) String() string {
	const unset = "(not set)"
	return fmt.Sprintf("%s: %s -> %s", c.Field, cmp.Or(c.Old, unset), cmp.Or(c.New, unset))
}

// Changes lists the fields that differ, sorted.
func Changes(before, after Settings) []Change {
	changes := []Change{}
	for _, field := range slices.Sorted(maps.Keys(before.with(after))) {
		if before[field] != after[field] {
			changes = append(changes, Change{field, before[field], after[field]})
		}
	}
	return changes
}
