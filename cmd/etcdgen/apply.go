package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/apply"
)

func newApplyCmd(a *app) *cobra.Command {
	var dryRun bool
	var options apply.Options
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Bring the running members to the file, one at a time",
		Long: `Apply shows a plan, asks, and then brings each member's files and units to what
render gives, over ssh. It restarts only where a change needs it, the leader
last, and never at the cost of the quorum. A member that does not come back gets
its earlier files again. If it is cut off, run it again.`,
		Example: "  etcdgen apply cluster.yaml --dry-run\n  etcdgen apply cluster.yaml\n  etcdgen apply cluster.yaml --prune --yes",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the members that are not in the file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := c.openFleet(cmd, args[0], !dryRun)
		if err != nil {
			return err
		}
		defer f.Close()
		plan, err := apply.Prepare(cmd.Context(), f, options)
		if err != nil {
			return err
		}
		fmt.Fprint(cmd.OutOrStdout(), plan)
		if !dryRun && len(plan.Steps) > 0 {
			if err := confirm(cmd, c.yes, "Apply this to "+f.Cluster.Name+"?"); err != nil {
				return err
			}
			if err := apply.Execute(cmd.Context(), f, plan); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "applied")
		}
		return errors.Join(plan.Missed...)
	}
	return cmd
}
