package usage

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// levels is how many parts of a path below the prefix are told apart. Two give Kubernetes's kinds.
	levels = 2
	// The report has no more than these, so memory does not grow with the keys.
	maxPrefixes, maxKeys = 40, 10
)

// A Prefix counts all keys that start with it, also those of a longer prefix in the report.
type Prefix struct {
	Prefix Name  `json:"prefix"`
	Keys   int64 `json:"keys"`
	Bytes  int64 `json:"bytes"`
}

// A Key is one of the largest.
type Key struct {
	Key   Name  `json:"key"`
	Bytes int64 `json:"bytes"`
}

// A Name is any bytes.
type Name string

// String is in quotes, with escapes, unless it is plain text.
func (n Name) String() string {
	text := string(n)
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == '"' || !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// MarshalText escapes only what JSON cannot hold.
func (n Name) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return []byte(n), nil
	}
	return []byte(n.String()), nil
}

// A tally takes keys in order, so a prefix is complete once a key lacks it.
type tally struct {
	*Report
	open [levels]Prefix
}

func (t *tally) add(key string, size int64) {
	t.Keys, t.Bytes = t.Keys+1, t.Bytes+size
	t.LargestKeys, _ = keepLargest(t.LargestKeys, Key{Name(key), size}, maxKeys, func(k Key) int64 { return k.Bytes })
	end := len(t.Prefix)
	for level := range t.open {
		// A slash at the start of a part belongs to it.
		slash := -1
		if end < len(key) {
			slash = strings.IndexByte(key[end+1:], '/')
		}
		if slash < 0 {
			return
		}
		end += slash + 2
		if t.open[level].Prefix != Name(key[:end]) {
			t.close(level)
		}
		open := &t.open[level]
		open.Prefix, open.Keys, open.Bytes = Name(key[:end]), open.Keys+1, open.Bytes+size
	}
}

func (t *tally) close(level int) {
	if t.open[level].Keys > 0 {
		var dropped bool
		t.Prefixes, dropped = keepLargest(t.Prefixes, t.open[level], maxPrefixes, func(p Prefix) int64 { return p.Bytes })
		if dropped {
			t.OmittedPrefixes++
		}
	}
	t.open[level] = Prefix{}
}

func (t *tally) finish() {
	for level := range t.open {
		t.close(level)
	}
}

// keepLargest adds to a list that has the largest first, and reports whether that left no room for one.
func keepLargest[T any](list []T, item T, limit int, size func(T) int64) (_ []T, dropped bool) {
	at := len(list)
	for at > 0 && size(list[at-1]) < size(item) {
		at--
	}
	list = slices.Insert(list, at, item)
	return list[:min(len(list), limit)], len(list) > limit
}
