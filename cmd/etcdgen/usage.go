package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/usage"
)

func newUsageCmd(a *app) *cobra.Command {
	var prefix string
	cmd := &cobra.Command{
		Use:   "usage FILE",
		Short: "Show which prefixes and keys fill the database",
		Long: `Usage counts the current keys and their bytes, for the largest prefixes of one and
two parts. With --prefix it looks at two parts below that. It reads every value
from one follower, in small pages, and shows none. It works without a quorum, and
under a NOSPACE alarm.`,
		Example: "  etcdgen usage\n  etcdgen usage cluster.yaml --prefix /registry/secrets/ --json",
		Args:    takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, 30*time.Second, "how long a member may be silent")
	cmd.Flags().StringVar(&prefix, "prefix", "", "count only the keys that start with `PREFIX`")
	a.jsonFlag(cmd, "a table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		view, err := c.look(cmd, args[0])
		if err != nil {
			return err
		}
		defer view.Close()
		report, err := usage.Measure(cmd.Context(), view, prefix)
		if err != nil {
			return err
		}
		return a.print(cmd, report, usageTable(report, view.Report.Hint("defrag")), true)
	}
	return cmd
}

func usageTable(r *usage.Report, defrag string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SIZE\tKEYS\tPREFIX")
	fmt.Fprintf(table, "%s\t%d\t%s\n", health.Size(r.Bytes), r.Keys, cmp.Or(r.Prefix.String(), "(all)"))
	for _, p := range r.Prefixes {
		fmt.Fprintf(table, "%s\t%d\t%s\n", health.Size(p.Bytes), p.Keys, p.Prefix)
	}
	if r.OmittedPrefixes > 0 {
		fmt.Fprintf(table, "and %d smaller prefixes\n", r.OmittedPrefixes)
	}
	if len(r.LargestKeys) > 0 {
		fmt.Fprintln(table, "\nSIZE\tLARGEST KEYS")
	}
	for _, k := range r.LargestKeys {
		fmt.Fprintf(table, "%s\t%s\n", health.Size(k.Bytes), k.Key)
	}
	_ = table.Flush() // a Builder cannot fail
	fmt.Fprintf(&text, "\nthe database of %s is %s, of which %s would free %s\n", r.Member, health.Size(r.DBSize), defrag,
		health.Size(max(r.DBSize-r.DBSizeInUse, 0)))
	if r.Prefix == "" {
		fmt.Fprintf(&text, "%s is earlier revisions, which a compaction drops, and etcd's own overhead\n",
			health.Size(max(r.DBSizeInUse-r.Bytes, 0)))
	}
	return text.String()
}
