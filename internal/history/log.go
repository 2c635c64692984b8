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

// A Log is what `history --json` prints.
type Log struct {
	Cluster string `json:"cluster"`
	// Generations are oldest first.
	Generations []LogEntry `json:"generations"`
	// Actions are the agents' own, oldest first.
	Actions []member.AgentAction `json:"actions,omitzero"`
}

// A LogEntry is a generation, and how it differs from the one before. The oldest one differs from no settings at all.
type LogEntry struct {
	Generation
	Changes []Change `json:"changes"`
}

// NewLog takes the generations oldest first.
func NewLog(cluster string, all []Generation) Log {
	log := Log{Cluster: cluster, Generations: []LogEntry{}}
	var before Settings
	for _, g := range all {
		entry := LogEntry{g, []Change{}}
		if g.Settings != nil {
			entry.Changes, before = Changes(before, g.All()), g.All()
		}
		log.Generations = append(log.Generations, entry)
	}
	return log
}

// Only is the log of the generations with that number.
func (l Log) Only(number int) (Log, error) {
	l.Generations = slices.DeleteFunc(slices.Clone(l.Generations), func(e LogEntry) bool { return e.Number != number })
	if len(l.Generations) == 0 {
		return l, fmt.Errorf("the members have no generation %d", number)
	}
	return l, nil
}

// Table has a line for each generation.
func (l Log) Table() string {
	if len(l.Generations) == 0 {
		return "the members have no generation yet; the next apply records one\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GENERATION\tAPPLIED\tBY\tETCDGEN\tCOMMIT\tCHANGED")
	for i, e := range l.Generations {
		changed := e.fields()
		if i == 0 {
			changed = "-"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%.12s\t%s\n", e.Number, e.At.Format(time.RFC3339), e.By, e.Version,
			cmp.Or(e.Commit, "-"), changed)
	}
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}

func (e LogEntry) fields() string {
	const shown = 3
	var fields []string
	for _, change := range e.Changes[:min(len(e.Changes), shown)] {
		fields = append(fields, change.Field)
	}
	if more := len(e.Changes) - shown; more > 0 {
		fields = append(fields, fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(fields, ", "), "-")
}

// Diff has a line for each change.
func (l Log) Diff() string {
	var text strings.Builder
	for _, e := range l.Generations {
		fmt.Fprintf(&text, "%s:\n", e.Generation)
		for _, change := range e.Changes {
			fmt.Fprintf(&text, "  %s\n", change)
		}
	}
	return text.String()
}
