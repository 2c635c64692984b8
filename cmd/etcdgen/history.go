package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func newHistoryCmd(a *app) *cobra.Command {
	var number int
	cmd := &cobra.Command{
		Use:   "history FILE",
		Short: "Show who applied which settings, and when",
		Long: `History lists the generations that the members keep: one for each apply or restore
that brought new settings. Below them is what the agents have done by themselves,
and why. It reads both over SSH, and changes nothing.`,
		Example: "  etcdgen history cluster.yaml\n  etcdgen history cluster.yaml --diff 7",
		Args:    takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, time.Minute, "how long to wait for a member")
	a.jsonFlag(cmd, "a table")
	cmd.Flags().IntVar(&number, "diff", 0, "show what generation `N` changed")
	cmd.RunE = c.onFleet(unlocked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		all, err := f.History(cmd.Context())
		if err != nil {
			return err
		}
		log := history.NewLog(f.Cluster.Name, all)
		if cmd.Flags().Changed("diff") {
			if log, err = log.Only(number); err != nil {
				return problem.New("--diff: "+err.Error(), "`etcdgen history "+args[0]+"` lists them")
			}
			return a.print(cmd, log, log.Diff(), true)
		}
		log.Actions = history.MergeActions(maintenance.ReadActions(cmd.Context(), f))
		return a.print(cmd, log, log.Table()+log.ActionTable(), true)
	})
	return cmd
}
