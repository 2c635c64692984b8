package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A backupList is what `backup list --json` prints.
type backupList struct {
	Store     target.URL     `json:"store"`
	Histories []pitr.Summary `json:"histories"`
}

func newBackupListCmd(a *app) *cobra.Command {
	var flags storeFlags
	cmd := &cobra.Command{
		Use:   "list FILE",
		Short: "Show the times and revisions that can be restored from the store",
		Long: `List shows, for each cluster that has backups in the store, the ranges in which
every revision can be restored. It needs the store's credentials, and neither the
cluster, the secrets nor an identity.`,
		Example: "  etcdgen backup list cluster.yaml\n  etcdgen backup list cluster.yaml --from s3://bucket/prefix --json",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
			catalog, err := flags.list(cmd.Context(), cmd, store)
			if err != nil {
				return err
			}
			list := backupList{Store: catalog.URL, Histories: []pitr.Summary{}}
			for _, h := range catalog.Histories {
				list.Histories = append(list.Histories, pitr.Summarize(h))
			}
			return a.print(cmd, list, list.table(), true)
		}),
	}
	flags.addFrom(cmd)
	a.jsonFlag(cmd, "a table")
	a.secretsFlags(cmd)
	return cmd
}

func (l backupList) table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if len(l.Histories) == 0 {
		fmt.Fprintln(table, "there is no backup in", l.Store)
	}
	for i, h := range l.Histories {
		if i > 0 {
			fmt.Fprintln(table)
		}
		origin := ""
		if h.RestoredFrom != 0 {
			origin = fmt.Sprintf(", restored from %s", h.RestoredFrom)
		}
		fmt.Fprintf(table, "%s, cluster %s%s; snapshots: %d, size: %s\n", h.Cluster, h.ClusterID, origin, h.Snapshots,
			health.Size(h.Size))
		fmt.Fprintln(table, "FROM\tTO\tREVISIONS")
		for _, span := range h.Restorable {
			revisions := fmt.Sprint(span.From.Revision)
			if span.To.Revision != span.From.Revision {
				revisions += fmt.Sprint(" to ", span.To.Revision)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", span.From.Time.Format(time.RFC3339), span.To.Time.Format(time.RFC3339), revisions)
		}
		for _, damage := range h.Damage {
			fmt.Fprintln(table, "warning:", damage)
		}
	}
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}
