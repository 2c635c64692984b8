package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/restore"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

func newBackupCmd(a *app) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "backup FILE --to PATH|URL|-",
		Short: "Save a snapshot, or list and verify the backups in a store",
		Long: `Backup saves a snapshot, checks its hash and reads all of it. Only then does it
appear at PATH, for its owner alone. In a directory it is named after the cluster
and the time. For a URL it is compressed, encrypted and uploaded as the agents'
backups are. For - it is written to standard output as it is.

It first compares the members' hashes, and copies no member whose data differs.
Without a quorum it copies the member that is furthest ahead, over SSH if need be.`,
		Example: `  etcdgen backup cluster.yaml --to prod.db
  etcdgen backup cluster.yaml --to /srv/backups/
  etcdgen backup cluster.yaml --to s3://bucket/prefix`,
		Args: takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, 30*time.Second, "how long a member may be silent")
	cmd.Flags().StringVar(&to, "to", "", "the file or directory `PATH` to save to, the URL of a store, or -")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runBackup(c, cmd, args[0], to) }
	cmd.AddCommand(newBackupListCmd(a), newBackupVerifyCmd(a))
	return cmd
}

func runBackup(c *clusterCmd, cmd *cobra.Command, file, to string) (err error) {
	backup := snapshot.Backup{Options: c.options, Now: c.now()}
	switch {
	case to == "":
		return usageError{errors.New("backup needs --to PATH, --to URL or --to -")}
	case to == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return usageError{errors.New("--to - needs a pipe or a file as standard output")}
	case to == "-":
		backup.Out = cmd.OutOrStdout()
	case target.IsURL(to):
		if backup.URL, err = parseStoreURL("--to", to); err != nil {
			return err
		}
	default:
		backup.Path = to
	}
	if backup.Store, backup.Secrets, err = c.open(file); err != nil {
		return err
	}
	defer outliveReaders()()
	ctx, stop := interruptible(cmd)
	defer stop()
	switch info, err := backup.Run(ctx); {
	case err != nil:
		return err
	case backup.Out != nil:
		fmt.Fprintf(cmd.ErrOrStderr(), "saved %s, %s\n", info, health.Size(info.Size))
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "saved %s: %s, %s\n", info.Path, info, health.Size(info.Size))
	}
	return nil
}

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
		fmt.Fprintf(table, "%s, cluster %s%s; snapshots: %d, size: %s\n", h.Cluster, h.ClusterID, h.Origin(), h.Snapshots,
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

func newBackupVerifyCmd(a *app) *cobra.Command {
	var flags storeFlags
	var check pitr.Check
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Prove that the backups in the store restore",
		Long: `Verify downloads the newest backup, decrypts it, replays its changes, and compares
the result with a hash that the live cluster gave. It exits 3 if that fails, if the
backup is too old, if restore would refuse it, or if an object is known to be lost.

It needs the store's credentials and an identity, and neither the cluster nor the
secrets. It checks the cluster that cluster.lock records, or the one that replaced it.`,
		Example: "  etcdgen backup verify cluster.yaml --identity secrets/key.txt\n  etcdgen backup verify cluster.yaml --all --max-age 5m",
		Args:    takes("FILE"),
		RunE: a.onStore(func(cmd *cobra.Command, store secrets.Store) error {
			if _, err := flags.url(store.Cluster); err != nil {
				return err
			}
			check.Now = a.now()
			if err := verifyBackups(cmd, store, flags, check); err != nil {
				fmt.Fprint(cmd.ErrOrStderr(), problem.Format(err))
				return errCheckFailed
			}
			return nil
		}),
	}
	flags.addFrom(cmd)
	flags.addChoice(cmd, "verify this time or revision, whatever its age")
	cmd.Flags().BoolVar(&check.All, "all", false, "verify every snapshot of the cluster, and all changes")
	cmd.Flags().Var((*timeout)(&check.MaxAge), "max-age",
		"how old the newest backup may be (default: 10m more than twice the time between uploads)")
	cmd.Flags().Lookup("max-age").DefValue = ""
	cmd.MarkFlagsMutuallyExclusive("at", "all")
	a.secretsFlags(cmd)
	return cmd
}

func verifyBackups(cmd *cobra.Command, store secrets.Store, flags storeFlags, check pitr.Check) error {
	defer outliveReaders()()
	ctx, stop := interruptible(cmd)
	defer stop()
	catalog, err := flags.list(ctx, cmd, store)
	if err != nil {
		return err
	}
	check.Choice, check.MaxAge = flags.choice, cmp.Or(check.MaxAge, store.Cluster.MaxBackupAge())
	if check.Record, err = store.RecordedCluster(); err != nil {
		return err
	}
	check.Usable = func(info etcddb.Info) error { return restore.CheckRebuilt(store.Cluster, info) }
	return catalog.Verify(ctx, check, func(result string) { fmt.Fprintln(cmd.OutOrStdout(), result) })
}
