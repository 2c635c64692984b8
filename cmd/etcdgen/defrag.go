package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
)

func newDefragCmd(a *app) *cobra.Command {
	var keepHistory bool
	cmd := &cobra.Command{
		Use:   "defrag FILE",
		Short: "Compact, defragment one member at a time, and clear NOSPACE",
		Long: `Defrag drops all revisions but the current one, gives the free space back on
one member at a time, the leader last, and clears a NOSPACE alarm. With
--no-compact it keeps the history, and frees only what earlier compactions left.`,
		Example: "  etcdgen defrag cluster.yaml\n  etcdgen defrag cluster.yaml --no-compact",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.Flags().BoolVar(&keepHistory, "no-compact", false, "keep the history of the keys")
	cmd.RunE = c.locked(func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		names, err := maintenance.PlanDefrag(report)
		if err != nil {
			return err
		}
		order := strings.Join(names, ", ")
		question := fmt.Sprintf("Drop the history of %s's keys, and defragment %s?", f.Cluster.Name, order)
		if keepHistory {
			question = fmt.Sprintf("Defragment %s of %s?", order, f.Cluster.Name)
		}
		if err := confirm(cmd, c.yes, question); err != nil {
			return err
		}
		if err := maintenance.Defrag(cmd.Context(), f, report, names, keepHistory); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "defragmented", order)
		return nil
	})
	return cmd
}
