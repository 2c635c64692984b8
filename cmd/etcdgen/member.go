package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
)

func newMemberCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "member",
		Short:   "Remove a member, or have it join again without its data",
		Example: "  etcdgen member remove cluster.yaml etcd-3\n  etcdgen member reset cluster.yaml etcd-2",
	}
	cmd.AddCommand(newMemberRemoveCmd(a), newMemberResetCmd(a))
	return cmd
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
	cmd.RunE = c.locked(func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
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
		if err := membership.Remove(cmd.Context(), f.Machines, f.Etcd, f.Progress, member); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "removed", member.Name)
		if member.InFile {
			fmt.Fprintf(cmd.OutOrStdout(), "note: it is still in %s; unless a new machine takes its place, delete it there and apply\n", args[0])
		}
		return nil
	})
	return cmd
}

func newMemberResetCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset FILE NAME",
		Short: "Set a member's data aside, so that it joins again",
		Long: `Reset stops a member, moves its data to a folder in /var/lib/etcd/etcdgen, and
waits until it has joined again. It is the remedy for a corrupt member, and the
way back for a removed one. The others must have a quorum without it.`,
		Example: "  etcdgen member reset cluster.yaml etcd-2",
		Args:    takes("FILE", "NAME"),
	}
	c := changerOf(a, cmd)
	cmd.RunE = c.locked(func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		m, err := membership.PrepareReset(cmd.Context(), f, args[1])
		if err != nil {
			return err
		}
		if err := confirm(cmd, c.yes, fmt.Sprintf("Set the data of %s aside, and have it join %s again?", m.Name, f.Cluster.Name)); err != nil {
			return err
		}
		if err := membership.Reset(cmd.Context(), f, m); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), m.Name, "has joined again")
		return nil
	})
	return cmd
}
