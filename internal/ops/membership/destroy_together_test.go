package membership

import (
	"strings"
	"testing"
)

// Terraform asks about every machine of a run before it destroys the first.
func TestMembersThatLeftTheFileCountAsDestroyedToo(t *testing.T) {
	for name, test := range map[string]struct {
		members, unlisted, old string
		refused                bool
	}{
		"it alone has left":                  {members: "sss", unlisted: "a"},
		"it has left with another":           {members: "sss", unlisted: "ab", refused: true},
		"it is replaced, and another leaves": {members: "sss", unlisted: "b", refused: true},
		"it is down, and another leaves":     {members: "-ss", unlisted: "b"},
		"the others are an adoption's":       {members: "sss", unlisted: "bc", old: "bc"},
		"two of five leave":                  {members: "sssss", unlisted: "ab"},
		"two of five leave, and one is down": {members: "ssss-", unlisted: "ab", refused: true},
		"of two that leave, one is down":     {members: "s-sss", unlisted: "ab"},
	} {
		report := reportOf(test.members)
		for i, m := range report.Members {
			report.Members[i].InFile, report.Members[i].Old = !strings.Contains(test.unlisted, m.Name), strings.Contains(test.old, m.Name)
		}
		err := doomed{name: "a"}.check(report, 3)
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), "would cost the quorum") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
