package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
)

// MergeActions lists each action once, oldest first, though every member has a record of each repair.
func MergeActions(logs []member.ActionLog) (all []member.AgentAction) {
	for _, log := range logs {
		for _, action := range slices.Concat(log.Actions, []member.AgentAction{log.LastRepair}) {
			if i := slices.IndexFunc(all, action.Is); i >= 0 {
				all[i].Error = cmp.Or(all[i].Error, action.Error)
			} else if action.Kind != "" {
				all = append(all, action)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b member.AgentAction) int { return a.At.Compare(b.At) })
	return all
}

// ActionTable follows the [Log.Table]. It is empty if the agents have done nothing.
func (l Log) ActionTable() string {
	if len(l.Actions) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nACTION\tAT\tMEMBER\tAGENT\tEVIDENCE")
	for _, a := range l.Actions {
		evidence := a.Evidence
		if strings.HasPrefix(a.Error, member.Unfinished) {
			evidence += "; " + a.Error
		} else if a.Error != "" {
			evidence += "; it failed: " + a.Error
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", a.Kind, a.At.Format(time.RFC3339), cmp.Or(a.Member, "-"), a.By, evidence)
	}
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}
