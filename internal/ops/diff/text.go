package diff

import (
	"fmt"
	"strings"
)

// String is for a person, such as the reviewer of a pull request.
func (d Diff) String() string {
	if !d.Changed {
		return "no changes\n"
	}
	var text strings.Builder
	if len(d.Settings) > 0 {
		text.WriteString("Settings:\n")
		for _, s := range d.Settings {
			fmt.Fprintf(&text, "  %s\n", s)
		}
		text.WriteString("\n")
	}
	for _, f := range d.Files {
		fmt.Fprintf(&text, "%s on %s", f.Path, strings.Join(f.Members, ", "))
		if f.Withheld != "" {
			fmt.Fprintf(&text, " is not shown: %s\n\n", f.Withheld)
		} else {
			fmt.Fprintf(&text, ":\n%s\n", f.Diff)
		}
	}
	text.WriteString("What apply does, in some order, if the cluster is healthy and has the old file:\n" + d.planText)
	if n := len(d.Plan.Reinstalls); n > 0 {
		fmt.Fprintf(&text, "\nMembers that need a reinstall, which apply cannot do: %d (the notes above say why)\n", n)
	}
	return text.String()
}
