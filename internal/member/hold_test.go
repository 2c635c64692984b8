package member

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestStoredHoldsAreRead(t *testing.T) {
	for stored, want := range map[string]Hold{
		"held: a restore is under way; if it was cut off, run etcdgen restore again":                           HeldForOldRestore,
		"held: a restore is under way; if it was cut off, run etcdgen restore again, with --cancel to undo it": HeldForRestore,
		"held: a restore is under way and has moved the data; if it was cut off, run etcdgen restore --resume": HeldForRestoredData,
		"held: a reset is under way; if it was cut off, run etcdgen member reset again":                        HeldForReset,
		"held: this member was removed; to bring it back, run etcdgen member reset":                            HeldAsRemoved,
		"held: this member is not in the recorded cluster; to join that, run etcdgen member reset":             HeldAsForeign,
		"": "",
	} {
		if got := ParseHold(stored + "\n"); got != want || got.String() != stored {
			t.Errorf("%q is read as %q, and shown as %q", stored, string(got), got)
		}
	}
}

// A restore keeps the earlier hold in its note, and puts it back if it is cancelled.
func TestAnOperatorsOwnHoldKeepsItsText(t *testing.T) {
	for _, text := range []string{"held: by hand", "restore", "other: reset"} {
		stored := must.Get(json.Marshal(RestoreNote{EarlierHold: ParseHold(text)}))
		var note RestoreNote
		must.Succeed(t, json.Unmarshal(stored, &note))
		if hold := note.EarlierHold; hold.String() != text || hold.IsRestore() ||
			!strings.Contains(string(stored), `"earlierHold":"`+text+`"`) {
			t.Errorf("%q is stored as %s, and comes back as %q", text, stored, hold)
		}
	}
}

func TestAStoredStopIsRead(t *testing.T) {
	stored := string(must.Get(os.ReadFile("../../testdata/format-6/member/hold")))
	want := Stop{"ops@laptop", time.Date(2026, 12, 31, 12, 0, 0, 0, time.UTC), `a new "disk"`, 0xc1, 2}
	// A cancelled restore puts it back.
	var note RestoreNote
	must.Succeed(t, json.Unmarshal(must.Get(json.Marshal(RestoreNote{EarlierHold: ParseHold(stored)})), &note))
	hold := note.EarlierHold
	if stop := hold.Stop(); stop == nil || *stop != want || hold != want.Hold() || hold.Text()+"\n" != stored {
		t.Errorf("it is read as %q", string(hold))
	}
	for _, other := range []Hold{"", HeldAsRemoved, ParseHold("null"), ParseHold(`{"by": "me"}`)} {
		if other.Stop() != nil {
			t.Errorf("%q is taken for a stop", string(other))
		}
	}
}
