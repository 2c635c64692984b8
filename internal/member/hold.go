package member

import (
	"cmp"
	"strings"
)

// A Hold is the reason why etcd may not start on a machine, or empty if it may.
// It is stored as a sentence or a [Stop], which the member prints whenever it is told to start.
type Hold string

// The reasons.
const (
	// HeldForRestore is that of a member that a restore has stopped, and whose data is in place.
	HeldForRestore Hold = "restore"
	// HeldForRestoredData takes its place before the data is moved. From then on there is no way back.
	HeldForRestoredData Hold = "restored-data"
	// HeldForOldRestore is release 1's, which stood for both of those.
	HeldForOldRestore Hold = "old-restore"

	HeldForReset  Hold = "reset"
	HeldAsRemoved Hold = "removed"
	// HeldAsForeign is that of a member whose cluster a reset member must not join.
	HeldAsForeign Hold = "foreign"
	// HeldWithoutReason stands for an empty hold file, which release 1 could leave on a full disk.
	HeldWithoutReason Hold = "unknown"

	// otherHold comes before a text that is none of these: a [Stop], or an operator's own.
	otherHold = "other: "
)

// holdSentences are a stored format: members have them in [HoldFile].
var holdSentences = map[Hold]string{
	HeldForRestore:      "held: a restore is under way; if it was cut off, run etcdgen restore again, with --cancel to undo it",
	HeldForRestoredData: "held: a restore is under way and has moved the data; if it was cut off, run etcdgen restore --resume",
	HeldForOldRestore:   "held: a restore is under way; if it was cut off, run etcdgen restore again",
	HeldForReset:        "held: a reset is under way; if it was cut off, run etcdgen member reset again",
	HeldAsRemoved:       "held: this member was removed; to bring it back, run etcdgen member reset",
	HeldAsForeign:       "held: this member is not in the recorded cluster; to join that, run etcdgen member reset",
	HeldWithoutReason:   "held: the hold file gives no reason",
}

// ParseHold reads the content of [HoldFile].
func ParseHold(text string) Hold {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	for hold, sentence := range holdSentences {
		if text == sentence {
			return hold
		}
	}
	return Hold(otherHold + text)
}

func (h Hold) String() string {
	if stop := h.Stop(); stop != nil {
		return "held: it " + stop.String()
	}
	return h.Text()
}

// Text is the content of [HoldFile].
func (h Hold) Text() string {
	return cmp.Or(holdSentences[h], strings.TrimPrefix(string(h), otherHold))
}

// MarshalText is [Hold.Text].
func (h Hold) MarshalText() ([]byte, error) { return []byte(h.Text()), nil }

// UnmarshalText is [ParseHold].
func (h *Hold) UnmarshalText(text []byte) error {
	*h = ParseHold(string(text))
	return nil
}

// IsRestore reports whether a restore placed the hold.
func (h Hold) IsRestore() bool {
	return h == HeldForRestore || h == HeldForRestoredData || h == HeldForOldRestore
}
