package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/restore"
	"github.com/etcdgen/etcdgen/internal/ops/snapshot"
)

func newRestoreCmd(a *app) *cobra.Command {
	var from string
	var abandon []string
	cmd := &cobra.Command{
		Use:   "restore FILE --from PATH",
		Short: "Rebuild the whole cluster from a snapshot",
		Long: `Restore verifies a snapshot, stops every member, sets their data aside, starts
the first from the snapshot and lets the others join. The machines may be the
old ones, or new ones that have booted from their configs. No data is deleted.`,
		Example: "  etcdgen restore cluster.yaml --from prod.db\n  etcdgen restore cluster.yaml --from prod.db --abandon etcd-3",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.Flags().StringVar(&from, "from", "", "the snapshot's `PATH`")
	cmd.Flags().StringSliceVar(&abandon, "abandon", nil, "go on without the member `NAME`, whose machine is gone for good; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if from == "" {
			return usageError{errors.New("restore needs --from PATH")}
		}
		info, err := snapshot.Verify(from)
		if err != nil {
			return err
		}
		f, err := c.openFleet(cmd, args[0], true)
		if err != nil {
			return err
		}
		defer f.Close()
		job, err := restore.Prepare(cmd.Context(), f, info, abandon)
		if err != nil {
			return err
		}
		defer job.Close()
		fmt.Fprint(cmd.OutOrStdout(), job)
		if err := confirm(cmd, c.yes, fmt.Sprintf("Replace all that %s holds with this snapshot?", f.Cluster.Name)); err != nil {
			return err
		}
		if err := job.Run(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "restored %d keys\n", info.Keys)
		return nil
	}
	return cmd
}
