package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/ops/doctor"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func newDoctorCmd(a *app) *cobra.Command {
	var bundle string
	cmd := &cobra.Command{
		Use:   "doctor FILE",
		Short: "Check the members' disks, network, clocks and DNS over SSH",
		Long: `Doctor logs in to each machine, before the cluster exists or after, and measures
what etcd depends on: fsync latency, free space, round trips, the MTU, clocks, DNS
and the firewall. It also compares the members' files and hashes, and reads why a
member is down. Each finding has a remedy. It exits 3 if a check fails.`,
		Example: "  etcdgen doctor cluster.yaml\n  etcdgen doctor cluster.yaml --bundle report.tar.gz",
		Args:    takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, 2*time.Minute, "how long a member has for each check")
	c.diagnoses, c.options.SkipWrongMachines = true, true
	a.jsonFlag(cmd, "a table")
	cmd.Flags().StringVar(&bundle, "bundle", "",
		"also save logs and settings for a bug report, as a .tar.gz at `PATH`; it has no key and no stored data")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return runDoctor(c, cmd, args[0], bundle) }
	return cmd
}

func runDoctor(c *clusterCmd, cmd *cobra.Command, file, bundle string) error {
	ctx := cmd.Context()
	if _, err := os.Lstat(bundle); err == nil {
		return problem.InFile(bundle, "exists already", "give --bundle a new path")
	}
	f, err := c.openFleet(cmd, file, unlocked)
	if err != nil {
		return err
	}
	defer f.Close()
	limit := min(c.options.Timeout, statusTimeout)
	view := f.View(ctx, limit)
	view.Examine(ctx, c.now(), limit)

	report := doctor.Run(ctx, f, view.Report, releaseVersion())
	err = c.print(cmd, report, doctorTable(report), true)
	if err == nil && bundle != "" {
		if err = doctor.WriteBundle(ctx, f, bundle, report, view.Report, releaseVersion()); err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "saved %s; it names your machines and their addresses\n", bundle)
		}
	}
	if err == nil && !report.Passed {
		return errCheckFailed
	}
	return err
}

func doctorTable(r *doctor.Report) string {
	var text, remedies strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEMBER\tCHECK\tVERDICT\tDETAIL")
	counts := map[doctor.Verdict]int{}
	for _, check := range r.Checks {
		who := cmp.Or(check.Member, r.Cluster)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", who, check.Name, check.Verdict, check.Detail)
		if counts[check.Verdict]++; check.Remedy != "" {
			fmt.Fprintf(&remedies, "%s: %s\n  hint: %s\n", who, check.Detail, check.Remedy)
		}
	}
	_ = table.Flush() // a Builder cannot fail
	return fmt.Sprintf("%s\n%s%s: %d passed, %d skipped, %d with a warning, %d failed\n", &text, &remedies, r.Cluster,
		counts[doctor.Pass], counts[doctor.Skip], counts[doctor.Warn], counts[doctor.Fail])
}
