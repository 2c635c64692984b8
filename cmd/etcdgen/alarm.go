package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
)

func newAlarmCmd(a *app) *cobra.Command {
	const example = "  etcdgen alarm disarm cluster.yaml"
	disarm := &cobra.Command{
		Use:   "disarm FILE",
		Short: "Clear a CORRUPT alarm, if the members' data agrees",
		Long: `Disarm compares the hashes of all voters, and clears a CORRUPT alarm only if they
agree. It is for an alarm that names no member, or one that is gone. A NOSPACE
alarm is cleared by defrag.`,
		Example: example,
		Args:    takes("FILE"),
	}
	c := changerOf(a, disarm)
	disarm.RunE = c.onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		needed, err := maintenance.CheckDisarm(cmd.Context(), f, report)
		if err != nil {
			return err
		}
		if !needed {
			fmt.Fprintln(cmd.OutOrStdout(), "nothing to do: no alarm is raised")
			return nil
		}
		question := fmt.Sprintf("The members of %s agree. Clear the alarm?", f.Cluster.Name)
		if err := confirm(cmd, c.yes, question); err != nil {
			return err
		}
		return maintenance.Disarm(cmd.Context(), f, report)
	})
	cmd := &cobra.Command{Use: "alarm", Short: "Clear an alarm whose cause is gone", Example: example}
	cmd.AddCommand(disarm)
	return cmd
}
