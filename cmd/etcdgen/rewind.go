package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/ops/rewind"
)

func newRewindCmd(a *app) *cobra.Command {
	var backups storeFlags
	var request rewind.Request
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "rewind FILE --prefix PREFIX --at TIME|REVISION",
		Short: "Put the keys under one prefix back as they were, in the running cluster",
		Long: `Rewind shows the keys that it will create, change and delete, and then does that
by ordinary writes, which watchers see. It reads etcd's own history where that
reaches, and else the backups. A time always needs the backups, since etcd keeps none.

It is not atomic: it writes up to 128 keys at a time, and clients see the states in
between. A key that changes after the plan is left as it is, and so is one whose
lease has ended. Before the first write it prints the command that undoes it.`,
		Example: `  etcdgen rewind cluster.yaml --prefix /registry/secrets/shop/ --at 2026-03-01T14:05:00Z --dry-run
  etcdgen rewind cluster.yaml --prefix /service/ --at 48211`,
		Args: takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, 30*time.Second, "how long a member has to answer")
	flags := cmd.Flags()
	flags.StringVar(&request.Prefix, "prefix", "", "rewind the keys that start with `PREFIX`")
	backups.addChoice(cmd, "the time or revision to go back to")
	backups.addIgnoreHash(cmd)
	backups.addFrom(cmd)
	flags.BoolVar(&dryRun, "dry-run", false, "print the plan, and change nothing")
	flags.BoolVar(&request.ShowValues, "show-values", false, "print the values too, which may be secrets")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if request.Choice = backups.choice; request.Prefix == "" || request.Choice.At.IsZero() {
			return usageError{errors.New("rewind needs --prefix PREFIX and --at TIME|REVISION")}
		}
		view, err := c.look(cmd, args[0])
		if err != nil {
			return err
		}
		defer view.Close()
		view.WarnIfBehind()
		if backups.from != "" || view.Cluster.UploadsBackups() {
			request.Backups = func(ctx context.Context) (*pitr.Catalog, error) { return backups.list(ctx, cmd, view.Store) }
		}
		ctx, stop := interruptible(cmd)
		stopOutliving := outliveReaders()
		job, err := rewind.Prepare(ctx, view, request)
		stopOutliving()
		stop()
		if err != nil {
			return err
		}
		job.Print(cmd.OutOrStdout())
		if job.Writes() == 0 || dryRun {
			return nil
		}
		if err := confirm(cmd, c.yes, fmt.Sprintf("Write these %d keys in %s?", job.Writes(), view.Cluster.Name)); err != nil {
			return err
		}
		return job.Run(cmd.Context(), cmd.OutOrStdout())
	}
	return cmd
}
