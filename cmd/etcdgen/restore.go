package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/backup/pitr"
	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/ops/restore"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

type restoreCmd struct {
	*clusterCmd
	storeFlags
	request                restore.Request
	dryRun, cancel, resume bool
}

func newRestoreCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --from PATH|URL",
		Short: "Rebuild the whole cluster from a backup, or from a surviving member",
		Long: `Restore checks that the cluster could serve a snapshot, and says which revisions
will be lost. It then stops every member, sets their data aside, starts the first
from the snapshot and lets the others join. The machines may be the old ones, or
new ones that have booted from their configs. No data is deleted.

From the URL of a store it first downloads and checks the newest backup, or the one
--at a time or revision. It takes only this cluster's backups, and asks if it cannot
tell which those are. To make a copy of another cluster, name that with --history.

A restore that was cut off can be cancelled until it has moved data. After that,
--resume or the same command finishes it, and keeps the writes since.`,
		Example: `  etcdgen restore cluster.yaml --from prod.db --dry-run
  etcdgen restore cluster.yaml --from prod.db --abandon etcd-3
  etcdgen restore cluster.yaml --from s3://bucket/prefix --at 2026-03-01T14:05:00Z
  etcdgen restore cluster.yaml --from-member etcd-1`,
		Args: takes("FILE"),
	}
	r := &restoreCmd{clusterCmd: changerOf(a, cmd)}
	flags := cmd.Flags()
	flags.StringVar(&r.from, "from", "", "the `PATH` of a snapshot or of a member's database file, or the URL of a store")
	r.addChoice(cmd, "with a URL, the time or revision to go back to (default: the newest)")
	r.addIgnoreHash(cmd)
	flags.StringVar(&r.request.Member, "from-member", "", "restore the data of the member `NAME`, if the quorum is lost")
	flags.StringSliceVar(&r.request.Abandon, "abandon", nil,
		"go on without the member `NAME`, whose machine is gone for good; may be repeated")
	flags.BoolVar(&r.dryRun, "dry-run", false, "check and print the plan, and change nothing")
	flags.BoolVar(&r.cancel, "cancel", false, "undo a restore that was cut off before it moved any data")
	flags.BoolVar(&r.resume, "resume", false, "finish a restore that was cut off after it moved data")
	r.request.Version = releaseVersion()
	r.overwriteFlag(cmd, &r.request.Overwrite)
	cmd.MarkFlagsMutuallyExclusive("from", "from-member", "cancel", "resume")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if r.cancel {
			return r.runCancel(cmd, args[0])
		}
		defer outliveReaders()()
		err := r.run(cmd, args[0])
		if errors.Is(err, errInterrupted) {
			// The interrupt has ended the SSH sessions too, so undoing takes new ones.
			return errors.Join(err, r.runCancel(cmd, args[0]))
		}
		return err
	}
	return cmd
}

var errInterrupted = errors.New("the restore was interrupted")

func (r *restoreCmd) run(cmd *cobra.Command, file string) error {
	if !target.IsURL(r.from) && (!r.choice.At.IsZero() || r.choice.History != 0) {
		return usageError{errors.New("--at and --history need --from URL")}
	}
	closeDatabase := func() {}
	if target.IsURL(r.from) {
		database, err := r.download(cmd, file)
		if err != nil {
			return err
		}
		defer database.Close()
		closeDatabase = database.Close
	} else if r.from != "" {
		info, err := etcddb.VerifyAny(r.from, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		r.request.Snapshot = &info
	} else if r.request.Member == "" && !r.resume {
		return usageError{errors.New("restore needs --from PATH, --from URL, --from-member NAME, --cancel or --resume")}
	}
	stopCleaningUp := cleanUpOnInterrupt(func() {
		closeDatabase() // Windows removes no file that is open
		etcddb.RemoveTempDirs()
	})
	defer stopCleaningUp()
	f, err := r.openFleet(cmd, file, !r.dryRun)
	if err != nil {
		return err
	}
	defer f.Close()
	job, err := restore.Prepare(cmd.Context(), f, r.request)
	if err != nil {
		return err
	}
	defer job.Close()
	if _, err := fmt.Fprint(cmd.OutOrStdout(), r.stderr.complete(job.String())); err != nil {
		return fmt.Errorf("cannot print the plan, so nothing was changed: %w", err)
	}
	if r.dryRun {
		return nil
	}
	if err := confirm(cmd, r.yes, job.Question()); err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	stopCleaningUp()
	switch err := job.Run(ctx); {
	case errors.Is(err, restore.ErrNotPutBack) && ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), r.stderr.complete(job.Outcome()))
	return nil
}

// download may first ask which backup is meant. If file has no record of its cluster, that of another version of it counts.
func (r *restoreCmd) download(cmd *cobra.Command, file string, versions ...secrets.Store) (*pitr.Database, error) {
	store, err := r.store(file)
	if err != nil {
		return nil, err
	}
	catalog, err := r.list(cmd.Context(), cmd, store)
	if err != nil {
		return nil, err
	}
	for _, version := range append([]secrets.Store{store}, versions...) {
		if r.choice.Record, err = version.RecordedCluster(); err != nil {
			return nil, err
		} else if r.choice.Record.ID != 0 {
			break
		}
	}
	point, err := r.choose(cmd, catalog, r.yes)
	if err != nil {
		return nil, err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	return r.request.Download(ctx, catalog, r.choice, point)
}

// runCancel asks nothing, since it loses nothing.
func (r *restoreCmd) runCancel(cmd *cobra.Command, file string) error {
	f, err := r.openFleet(cmd, file, !r.dryRun)
	if err != nil {
		return err
	}
	defer f.Close()
	outcome, err := restore.Cancel(cmd.Context(), f, r.dryRun)
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), outcome)
	}
	return err
}
