package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/rewind"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

type rewindCmd struct {
	storeFlags
	request     rewind.Request
	options     fleet.Options
	dryRun, yes bool
}

func newRewindCmd(a *app) *cobra.Command {
	r := &rewindCmd{}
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
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.request.Prefix == "" || r.choice.At.IsZero() {
				return usageError{errors.New("rewind needs --prefix PREFIX and --at TIME|REVISION")}
			}
			store, s, err := a.open(cmd, args[0])
			if err != nil {
				return err
			}
			return r.run(cmd, store, s)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.request.Prefix, "prefix", "", "rewind the keys that start with `PREFIX`")
	r.addChoice(cmd, "the time or revision to go back to")
	r.addFrom(cmd)
	flags.BoolVar(&r.dryRun, "dry-run", false, "print the plan, and change nothing")
	flags.BoolVar(&r.request.ShowValues, "show-values", false, "print the values too, which may be secrets")
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask")
	viaFlag(cmd, &r.options.Via)
	timeoutFlag(cmd, &r.options.Timeout, 30*time.Second, "how long a member has to answer")
	a.secretsFlags(cmd)
	return cmd
}

func (r *rewindCmd) run(cmd *cobra.Command, store secrets.Store, s *secrets.Secrets) error {
	r.options.Log, r.request.Choice = cmd.ErrOrStderr(), r.choice
	if r.from != "" || store.Cluster.UploadsBackups() {
		r.request.Backups = func(ctx context.Context) (*pitr.Catalog, error) { return r.list(ctx, cmd, store) }
	}
	view, err := fleet.Look(cmd.Context(), store, s, r.options)
	if err != nil {
		return err
	}
	defer view.Close()
	view.WarnIfBehind()
	ctx, stop := interruptible(cmd)
	job, err := rewind.Prepare(ctx, view, r.request)
	stop()
	if err != nil {
		return err
	}
	job.Print(cmd.OutOrStdout())
	if job.Writes() == 0 || r.dryRun {
		return nil
	}
	if err := confirm(cmd, r.yes, fmt.Sprintf("Write these %d keys in %s?", job.Writes(), store.Cluster.Name)); err != nil {
		return err
	}
	return job.Run(cmd.Context(), cmd.OutOrStdout())
}
