package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/ops/membership"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func newMemberCmd(a *app) *cobra.Command {
	return newGroupCmd("member", "Stop, start or remove a member, or have it join again without its data",
		"  etcdgen member remove cluster.yaml etcd-3\n  etcdgen member reset cluster.yaml etcd-2",
		newMemberStopCmd(a), newMemberStartCmd(a), newMemberRemoveCmd(a), newMemberResetCmd(a), newMemberSafeToDestroyCmd(a))
}

// A reason is a flag's value.
type reason string

func (r *reason) String() string { return string(*r) }

func (*reason) Type() string { return "TEXT" }

func (r *reason) Set(text string) error {
	*r = reason(text)
	return membership.CheckReason(text)
}

func newMemberStopCmd(a *app) *cobra.Command {
	var why reason
	cmd := &cobra.Command{
		Use:   "stop FILE NAME --reason TEXT",
		Short: "Take a member out for a repair, until member start",
		Long: `Stop transfers a member's leadership and stops its etcd, unless that would cost the
quorum. It stays stopped across reboots, and keeps its data and its place in the
cluster. status, apply and the agents show the reason, even while its machine is off.`,
		Example: "  etcdgen member stop cluster.yaml etcd-2 --reason 'replacing a fan'",
		Args: func(cmd *cobra.Command, args []string) error {
			if err := takes("FILE", "NAME")(cmd, args); err != nil || why != "" {
				return err
			}
			return errors.New(cmd.CommandPath() + " needs --reason, which tells others why the member is out")
		},
	}
	c := changerOf(a, cmd)
	cmd.Flags().Var(&why, "reason", "why the member is out, for whoever finds it stopped")
	cmd.RunE = c.onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		stop, err := membership.PrepareStop(cmd.Context(), f, args[1])
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), strings.Join(stop.Consequences(), "\n"))
		if err := confirm(cmd, c.yes, stop.Question()); err != nil {
			return err
		}
		if err := stop.Run(cmd.Context(), string(why)); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), stop.Name(), a.stderr.complete("is stopped until `etcdgen member start`; its machine may be turned off"))
		return nil
	})
	return cmd
}

func newMemberStartCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start FILE NAME",
		Short: "Bring back a member that member stop took out",
		Long: `Start gives a stopped member the current revocation list, starts its etcd, and waits
until it votes. It needs no quorum, and does not ask.`,
		Example: "  etcdgen member start cluster.yaml etcd-2",
		Args:    takes("FILE", "NAME"),
	}
	cmd.RunE = changerOf(a, cmd).onFleet(locked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		m, err := membership.Start(cmd.Context(), f, args[1])
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), m.Name, "votes")
		if membership.MissedAnApply(f, m) {
			fmt.Fprintf(cmd.OutOrStdout(), "note: it has missed an apply; run %s\n", problem.Command([]string{"etcdgen", "apply", args[0]}))
		}
		return nil
	})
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
		var unrecorded problem.List
		unrecorded.Absorb(f.RecordLeaver(cmd.Context(), member, a.now()))
		printWarnings(cmd.ErrOrStderr(), unrecorded)
		if err := membership.Remove(cmd.Context(), f, member); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "removed", member.Name)
		if member.InFile {
			fmt.Fprintf(cmd.OutOrStdout(),
				"note: it is still in %s; unless a new machine takes its place, delete it there and run %s\n",
				args[0], report.Hint("apply"))
		} else if !member.Old && len(unrecorded) == 0 {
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

func newMemberSafeToDestroyCmd(a *app) *cobra.Command {
	var mayHaveLeft bool
	cmd := &cobra.Command{
		Use:   "safe-to-destroy FILE NAME",
		Short: "Fail unless the cluster can do without a member's machine",
		Long: `Safe-to-destroy fails unless the other members have a quorum without NAME, and
without those that have left the file. In a cluster that has lost its quorum, it
passes only for a machine that shows that it has no data, since a silent one may
only be off. It also fails if nothing is in reach, or while it is in doubt which
members have the right data. It changes nothing.`,
		Example: "  etcdgen member safe-to-destroy cluster.yaml etcd-2",
		Args:    takes("FILE", "NAME"),
	}
	c := clusterCmdOf(a, cmd, 30*time.Second, "how long to wait for a member")
	c.diagnoses, c.options.SkipWrongMachines = true, true
	cmd.Flags().BoolVar(&mayHaveLeft, "may-have-left", false, "accept a NAME that is in neither the file nor the cluster")
	cmd.RunE = c.onFleet(unlocked, func(cmd *cobra.Command, f *fleet.Fleet, args []string) error {
		if err := membership.CheckDestroy(cmd.Context(), f, args[1], mayHaveLeft); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), f.Cluster.Name, "can do without the machine of", args[1])
		return nil
	})
	return cmd
}
