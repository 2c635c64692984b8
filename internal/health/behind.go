package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/history"
)

// UpdateCheckout is the remedy for a checkout that does not know of the members' newest generation.
const UpdateCheckout = "get the current cluster file and lock file, as with `git pull`"

// BehindWarning says why a checkout is behind.
func BehindWarning(g history.Generation) string {
	return fmt.Sprintf("this checkout is behind: the members have %s", g)
}

// withholdAdvice takes out whatever would bring the cluster to a file that is out of date.
func (a *assessment) withholdAdvice() {
	if a.Behind = a.evidence.Behind; a.Behind == nil {
		return
	}
	followsFile := func(advice string) bool {
		return slices.ContainsFunc([]string{"apply", "member remove", "certs revoke"}, func(command string) bool {
			return strings.Contains(advice, "`etcdgen "+command)
		})
	}
	for i, f := range a.Faults {
		switch {
		case followsFile(f.Remedy):
			a.Faults[i].Remedy, a.Faults[i].Command = UpdateCheckout+", and ask again", nil
		// restore would refuse.
		case slices.Contains(f.Command, "restore") && !slices.Contains(f.Command, "--cancel"):
			a.Faults[i].Remedy, a.Faults[i].Command = UpdateCheckout+"; then "+f.Remedy, nil
		}
	}
	a.Warnings = slices.Insert(slices.DeleteFunc(a.Warnings, followsFile), 0, BehindWarning(*a.Behind)+"; "+UpdateCheckout)
}
