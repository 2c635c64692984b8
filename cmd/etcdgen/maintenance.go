package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
)

func newMaintenanceCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "maintenance",
		Short:   "Stop and allow automatic reboots and defragmentation",
		Example: "  etcdgen maintenance pause cluster.yaml\n  etcdgen maintenance resume cluster.yaml",
	}
	cmd.AddCommand(newPauseCmd(a), newResumeCmd(a))
	return cmd
}

func newPauseCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause FILE",
		Short: "Keep the agents from starting a reboot or a defragmentation",
		Long: `Pause keeps the agents from rebooting or defragmenting any member, until resume.
Work that is under way goes on, and your own commands are not affected.`,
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
		Long: `Resume lets the agents reboot and defragment members again, and frees the
maintenance lock if a member holds it. The agents still wait for a healthy cluster.`,
		Example: "  etcdgen maintenance resume cluster.yaml",
		Args:    takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.RunE = c.onFleet(unlocked, func(cmd *cobra.Command, f *fleet.Fleet, _ []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		lock, err := f.Etcd.ReadLock(cmd.Context(), report)
		if err != nil {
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
