package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
)

func newMaintenanceCmd(a *app) *cobra.Command {
	return newGroupCmd("maintenance", "Stop and allow automatic reboots, defragmentation and repairs",
		"  etcdgen maintenance pause cluster.yaml\n  etcdgen maintenance resume cluster.yaml",
		newPauseCmd(a), newResumeCmd(a))
}

func newPauseCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause FILE",
		Short: "Keep the agents from starting a reboot, a defragmentation or a repair",
		Long: `Pause keeps the agents from rebooting, defragmenting or repairing any member, until
resume. It works under an alarm too. Work that is under way goes on, and your own
commands are not affected.`,
		Example: "  etcdgen maintenance pause cluster.yaml",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.RunE = c.onFleet(unlocked, func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		lock, err := maintenance.Pause(cmd.Context(), f, f.Etcd.ObserveSettled(cmd.Context()))
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "paused automatic maintenance of", f.Cluster.Name)
		if holder := maintenance.AgentsHold(lock); holder != nil {
			fmt.Fprintf(cmd.OutOrStdout(), "note: %s, and may still go down\n", holder)
		}
		return nil
	})
	return cmd
}

func newResumeCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume FILE",
		Short: "End a pause, and free the maintenance lock of a member that has not come back",
		Long: `Resume lets the agents reboot, defragment and repair members again, and frees the
maintenance lock if a member holds it. The agents still wait for a healthy cluster.`,
		Example: "  etcdgen maintenance resume cluster.yaml",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.RunE = c.onFleet(unlocked, func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		lock, err := f.Etcd.ReadLock(cmd.Context(), report)
		if err != nil && !report.Alarmed(health.Corrupt) {
			return err
		}
		holder := maintenance.AgentsHold(lock)
		if holder != nil && maintenance.MayBeAboutToStop(*holder, report, a.now()) {
			question := fmt.Sprintf("%s, and may be about to go down. Let another member do so too?", holder)
			if err := confirm(cmd, c.yes, question); err != nil {
				return err
			}
		}
		if err := maintenance.Resume(cmd.Context(), f, report, lock); err != nil {
			return err
		}
		if holder != nil {
			fmt.Fprintln(cmd.OutOrStdout(), "freed the maintenance lock of", holder.Name)
		}
		if lock.Pause != nil {
			fmt.Fprintln(cmd.OutOrStdout(), "resumed automatic maintenance of", f.Cluster.Name)
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), "automatic maintenance of", f.Cluster.Name, "was not paused")
		}
		return nil
	})
	return cmd
}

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
	return newGroupCmd("alarm", "Clear an alarm whose cause is gone", example, disarm)
}
