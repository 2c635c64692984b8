package rbac

import (
	"slices"
	"testing"
)

func TestWithholdGivesWhatBothTheOldAndTheNewPermissionsAllow(t *testing.T) {
	type set = []Permission
	read := func(prefix string) Permission { return onPrefix(prefix, false) }
	write := func(prefix string) Permission { return onPrefix(prefix, true) }
	for name, test := range map[string]struct {
		have, wanted, kept set
		isRoot, isCut      bool
	}{
		"the same":         {have: set{write("/a/")}, wanted: set{write("/a/")}, kept: set{write("/a/")}},
		"less":             {have: set{write("/a/")}, wanted: set{read("/a/b/")}, kept: set{read("/a/b/")}},
		"from full access": {isRoot: true, wanted: set{read("/a/")}, kept: set{read("/a/")}},
		"a prefix more":    {have: set{read("/a/")}, wanted: set{read("/a/"), read("/b/")}, kept: set{read("/a/")}, isCut: true},
		"writing":          {have: set{read("/a/")}, wanted: set{write("/a/")}, kept: set{read("/a/")}, isCut: true},
		"more and less":    {have: set{write("/a/b/"), read("/c/")}, wanted: set{read("/a/")}, kept: set{read("/a/b/")}, isCut: true},
		"two ways to one":  {have: set{write("/a/b/")}, wanted: set{read("/"), write("/a/")}, kept: set{write("/a/b/")}, isCut: true},
		"to full access":   {have: set{read("/a/")}, kept: set{read("/a/")}, isCut: true},
		"another prefix":   {have: set{read("/a/")}, wanted: set{read("/b/")}, isCut: true},
		"a name returns":   {isCut: true},
	} {
		t.Run(name, func(t *testing.T) {
			state := State{Users: map[string][]string{}, Roles: map[string][]Permission{RoleOf("app"): test.have}}
			if test.isRoot {
				state.Users["app"] = []string{Root}
			}
			users, cut := state.Withhold([]User{{Name: "other"}, {Name: "app", Permissions: test.wanted}}, []string{"app"})
			if slices.Equal(cut, []string{"app"}) != test.isCut || users[0].Name != "other" {
				t.Fatalf("cut %v, and kept %v", cut, users)
			}
			if test.kept == nil && len(users) != 1 || test.kept != nil && !slices.Equal(users[1].Permissions, test.kept) {
				t.Errorf("kept %v, want %v", users[1:], test.kept)
			}
		})
	}
}
