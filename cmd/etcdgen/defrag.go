package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
)

func newDefragCmd(a *app) *cobra.Command {
	var keepHistory, dropHistory bool
	cmd := &cobra.Command{
		Use:   "defrag FILE",
		Short: "Defragment one member at a time, and clear NOSPACE",
		Long: `Defrag gives unused space back on one member at a time, the leader last, and
clears a NOSPACE alarm. It keeps the history of the keys, unless the database is
full and that leaves no room for writes. Then it drops all revisions but the
current one, which --compact always does and --no-compact never.`,
		Example: "  etcdgen defrag cluster.yaml\n  etcdgen defrag cluster.yaml --compact",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.Flags().BoolVar(&keepHistory, "no-compact", false, "keep the history of the keys, even if NOSPACE then stays")
	cmd.Flags().BoolVar(&dropHistory, "compact", false, "drop all revisions but the current one first")
	cmd.MarkFlagsMutuallyExclusive("compact", "no-compact")
	cmd.RunE = c.onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		names, err := maintenance.PlanDefrag(report)
		if err != nil {
			return err
		}
		order := strings.Join(names, ", ")
		history := maintenance.DropIfFull.For(report)
		if dropHistory {
			history = maintenance.Drop
		} else if keepHistory {
			history = maintenance.Keep
		}
		question := fmt.Sprintf(map[maintenance.History]string{
			maintenance.Keep:       "Defragment %[1]s of %[2]s?",
			maintenance.Drop:       "Drop the history of %[2]s's keys, and defragment %[1]s?",
			maintenance.DropIfFull: "Defragment %[1]s of %[2]s, and drop the history of its keys if that frees too little?",
		}[history], order, f.Cluster.Name)
		if err := confirm(cmd, c.yes, question); err != nil {
			return err
		}
		if err := maintenance.Defrag(cmd.Context(), f, report, names, history); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "defragmented", order)
		return nil
	})
	return cmd
}
