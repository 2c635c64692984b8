package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/restore"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

type restoreCmd struct {
	*changer
	from                   string
	request                restore.Request
	dryRun, cancel, resume bool
}

func newRestoreCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --from PATH",
		Short: "Rebuild the whole cluster from a snapshot, or from a surviving member",
		Long: `Restore checks that the cluster could serve a snapshot, and says which revisions
will be lost. It then stops every member, sets their data aside, starts the first
from the snapshot and lets the others join. The machines may be the old ones, or
new ones that have booted from their configs. No data is deleted.

A restore that was cut off can be cancelled until it has moved data. After that,
--resume or the same command finishes it, and keeps the writes since.`,
		Example: `  etcdgen restore cluster.yaml --from prod.db --dry-run
  etcdgen restore cluster.yaml --from prod.db --abandon etcd-3
  etcdgen restore cluster.yaml --from-member etcd-1`,
		Args: takes("FILE"),
	}
	r := &restoreCmd{changer: changerOf(a, cmd)}
	flags := cmd.Flags()
	flags.StringVar(&r.from, "from", "", "the `PATH` of a snapshot, or of a member's database file")
	flags.StringVar(&r.request.Member, "from-member", "", "restore the data of the member `NAME`, if the quorum is lost")
	flags.StringSliceVar(&r.request.Abandon, "abandon", nil,
		"go on without the member `NAME`, whose machine is gone for good; may be repeated")
	flags.BoolVar(&r.dryRun, "dry-run", false, "check and print the plan, and change nothing")
	flags.BoolVar(&r.cancel, "cancel", false, "undo a restore that was cut off before it moved any data")
	flags.BoolVar(&r.resume, "resume", false, "finish a restore that was cut off after it moved data")
	cmd.MarkFlagsMutuallyExclusive("from", "from-member", "cancel", "resume")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if r.cancel {
			return r.runCancel(cmd, args[0])
		}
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
	if r.from != "" {
		info, err := snapshot.VerifyAny(r.from, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		r.request.Snapshot = &info
	} else if r.request.Member == "" && !r.resume {
		return usageError{errors.New("restore needs --from PATH, --from-member NAME, --cancel or --resume")}
	}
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
	fmt.Fprint(cmd.OutOrStdout(), job)
	if r.dryRun {
		return nil
	}
	question := fmt.Sprintf("Replace all that %s holds with this snapshot?", f.Cluster.Name)
	if job.Resumes() {
		question = "Finish that restore?"
	}
	if err := confirm(cmd, r.yes, question); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch err := job.Run(ctx); {
	case errors.Is(err, restore.ErrNotPutBack) && ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		return err
	case job.Resumes():
		fmt.Fprintln(cmd.OutOrStdout(), "finished the earlier restore")
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "restored %d keys\n", job.Keys())
	}
	return nil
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
