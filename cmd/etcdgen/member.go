package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
)

func newMemberCmd(a *app) *cobra.Command {
	return newGroupCmd("member", "Remove a member, or have it join again without its data",
		"  etcdgen member remove cluster.yaml etcd-3\n  etcdgen member reset cluster.yaml etcd-2",
		newMemberRemoveCmd(a), newMemberResetCmd(a))
}

func newMemberRemoveCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove FILE NAME",
		Short: "Take a member out of the cluster, whether its machine is alive or gone",
		Long: `Remove takes a member out of the cluster, unless that would cost the quorum. If
its machine answers, etcd is disabled there and its data is kept. NAME may be
one that has left the file, or the ID that status shows.`,
		Example: "  etcdgen member remove cluster.yaml etcd-3",
		Args:    takes("FILE", "NAME"),
	}
	c := changerOf(a, cmd)
	cmd.RunE = c.onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		report := f.Etcd.ObserveSettled(cmd.Context())
		member, err := membership.Find(report, args[1])
		if err != nil {
			return err
		}
		if err := membership.CheckRemoval(report, member); err != nil {
			return err
		}
		if err := confirm(cmd, c.yes, fmt.Sprintf("Remove %s from %s?", member.Name, f.Cluster.Name)); err != nil {
			return err
		}
		if err := membership.Remove(cmd.Context(), f, member); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "removed", member.Name)
		if member.InFile {
			fmt.Fprintf(cmd.OutOrStdout(),
				"note: it is still in %s; unless a new machine takes its place, delete it there and run %s\n",
				args[0], report.Hint("apply"))
		} else if !member.Old {
			fmt.Fprintf(cmd.OutOrStdout(), "note: its certificates work until %s revokes them\n", report.Hint("apply"))
		}
		return nil
	})
	return cmd
}

func newMemberResetCmd(a *app) *cobra.Command {
	var discard bool
	cmd := &cobra.Command{
		Use:   "reset FILE NAME...",
		Short: "Set a member's data aside, so that it joins again",
		Long: `Reset stops a member, moves its data to a directory in /var/lib/etcd/etcdgen, and
waits until it has joined the recorded cluster again. It is the remedy for a member
that is corrupt, removed, in another cluster, or left over from a restore. The
recorded cluster must have a quorum without it.

The members of any other cluster are stopped first, so that it cannot join them.`,
		Example: "  etcdgen member reset cluster.yaml etcd-2",
		Args: func(cmd *cobra.Command, args []string) error {
			return takes("FILE", "NAME")(cmd, args[:min(len(args), 2)])
		},
	}
	c := changerOf(a, cmd)
	c.acceptClusterFlag(cmd)
	cmd.Flags().BoolVar(&discard, "discard-data", false, "delete the member's data instead of keeping it, on a full disk")
	cmd.RunE = c.onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		reset, err := membership.PrepareReset(cmd.Context(), f, args[1:], discard)
		if err != nil {
			return err
		}
		if err := confirm(cmd, c.yes, reset.Question()); err != nil {
			return err
		}
		if err := reset.Run(cmd.Context()); err != nil {
			return err
		}
		for _, name := range reset.Names() {
			fmt.Fprintln(cmd.OutOrStdout(), name, "has joined again")
		}
		return nil
	})
	return cmd
}
