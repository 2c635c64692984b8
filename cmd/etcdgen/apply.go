package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/ops/maintenance"
	"github.com/etcdgen/etcdgen/internal/planner"
)

func newApplyCmd(a *app) *cobra.Command {
	var dryRun, check, asJSON bool
	options := planner.Options{Version: releaseVersion()}
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Apply configuration changes to running members",
		Long: `Apply compares each member's files with the cluster file, over SSH. It shows a
plan, asks, and then updates one member at a time. It restarts a member only where
a change needs it, the leader last, and never at the cost of the quorum. A member
that does not come back is rolled back. If a run is interrupted, run it again.

It delivers the members' keys, and revokes the clients and members that have left
the file. It exits 0 only if the file is in force. With a member down it does all
that needs no restart, and says what is left.

It records the settings as a generation, in the lock file and on each member, and
refuses a checkout that would undo a generation of which it does not know.`,
		Example: "  etcdgen apply cluster.yaml --dry-run\n" +
			"  etcdgen apply cluster.yaml --wait 10m\n" +
			"  etcdgen apply cluster.yaml --prune --yes",
		Args: takes("FILE"),
	}
	c := changerOf(a, cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.Flags().BoolVar(&check, "check", false, "like --dry-run, but exit 3 if there is a step or a member needs a reinstall")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the plan as JSON")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "remove the members that are not in the file")
	cmd.Flags().BoolVar(&options.AllowOlderSecrets, "allow-older-secrets", false,
		"go on with secrets that are older than the recorded ones, because the current file is lost")
	cmd.Flags().Var((*timeout)(&c.options.Wait), "wait",
		"wait so long for machines that are still booting or installing, and end with a healthy cluster")
	cmd.Flags().Lookup("wait").DefValue = ""
	cmd.Flags().BoolVar(&options.AllowPause, "allow-pause", false,
		"restart a member while another is down, although the cluster then does not serve")
	cmd.Flags().BoolVar(&options.NewCluster, "new-cluster", false,
		"let blank machines found an empty cluster in place of the recorded one")
	cmd.Flags().StringSliceVar(&options.Replace, "replace", nil,
		"evict the live member `NAME` for the blank machine that ssh leads to; may be repeated")
	c.overwriteFlag(cmd, &options.Overwrite)
	c.acceptClusterFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.AcceptCluster, options.Wait = c.options.AcceptCluster, c.options.Wait > 0
		for i, name := range options.Replace {
			options.Replace[i] = strings.ToLower(name)
		}
		// A machine that has just come up may still have to pull the image.
		if !cmd.Flags().Changed("timeout") {
			c.options.Timeout = max(c.options.Timeout, c.options.Wait)
		}
		dryRun = dryRun || check
		f, err := c.openFleet(cmd, args[0], !dryRun)
		if err != nil {
			return err
		}
		defer f.Close()
		plan, err := apply.Prepare(cmd.Context(), f, options)
		if err != nil {
			return err
		}
		summary, text := plan.Summary(), cmd.OutOrStdout()
		if asJSON {
			if err := a.stderr.printJSON(cmd.OutOrStdout(), summary); err != nil {
				return err
			}
			// Whoever is asked to confirm still gets to read it.
			text = cmd.ErrOrStderr()
		}
		fmt.Fprint(text, a.stderr.complete(plan.String()))
		if check && summary.Pending && len(plan.Missed) == 0 {
			return errCheckFailed
		}
		if dryRun {
			return errors.Join(plan.Missed...)
		}
		if err := confirm(cmd, c.yes || len(plan.Steps) == 0, "Apply this to "+f.Cluster.Name+"?"); err != nil {
			return err
		}
		if err := plan.Execute(cmd.Context()); err != nil {
			return err
		}
		if len(plan.Steps) > 0 {
			maintenance.Tidy(cmd.Context(), f)
			fmt.Fprintln(text, "applied")
		}
		if options.Wait {
			fmt.Fprintln(text, f.Cluster.Name, "is healthy")
		}
		return nil
	}
	return cmd
}
