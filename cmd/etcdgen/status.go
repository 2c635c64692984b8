package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdgen/etcdgen/internal/health"
)

const statusTimeout = 15 * time.Second

func newStatusCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status FILE",
		Short: "Show each member's health, and how many more may fail",
		Long: `Status compares the live cluster with the file, and names the cause and the
remedy of each fault, in the order in which to fix them. It exits 3 unless a write
would succeed, and the file's members and no others are voters of the recorded
cluster, with the same data.

Where SSH works without a prompt, it also reads each machine's hold, record and
journal. It changes nothing, and says what it could not check.`,
		Example: "  etcdgen status cluster.yaml\n  etcdgen status cluster.yaml --via ssh --json",
		Args:    takes("FILE"),
	}
	c := clusterCmdOf(a, cmd, statusTimeout, "how long the members have to answer")
	c.diagnoses = true
	a.jsonFlag(cmd, "a table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		view, err := c.look(cmd, args[0])
		if err != nil {
			return err
		}
		defer view.Close()
		view.Examine(cmd.Context(), a.now(), c.options.Timeout)
		return a.print(cmd, view.Report, statusTable(view.Report), view.Report.Healthy)
	}
	return cmd
}

// statusTable is the report for people.
func statusTable(r *health.Report) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEMBER\tSTATE\tLEADER\tVERSION\tDATABASE\tLAG\tCERTIFICATE")
	for _, m := range r.Members {
		state, leader, database, lag, expiry := string(m.State), "", "-", "-", "-"
		if m.Old {
			state += " (old)"
		} else if !m.InFile {
			state += " (unlisted)"
		}
		if m.Foreign {
			state += " (foreign)"
		}
		if m.Leader {
			leader = "yes"
		}
		if m.Answered {
			database = health.Size(m.DBSize)
		}
		if m.Quota > 0 {
			database += fmt.Sprintf(" of %s (%d%%)", health.Size(m.Quota), 100*m.DBSize/m.Quota)
		}
		if m.RaftLag != nil {
			lag = fmt.Sprint(*m.RaftLag)
		}
		if !m.CertExpires.IsZero() {
			expiry = "until " + m.CertExpires.Format(time.DateOnly)
		}
		row := []string{m.Name, state, leader, cmp.Or(m.Version, "-"), database, lag, expiry}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder cannot fail

	text.WriteString("\n")
	for _, f := range r.Faults {
		fmt.Fprintf(&text, "%s: %s\n  hint: %s\n", cmp.Or(f.Member, r.Cluster), f.Cause, f.Remedy)
	}
	if m := r.Maintenance; m != nil && m.Lock != nil {
		fmt.Fprintln(&text, m.Lock)
	}
	if m := r.Maintenance; m != nil && m.Paused != nil {
		fmt.Fprintf(&text, "%s; %s ends that\n", m.Paused, r.Hint("maintenance resume"))
	}
	if r.Backups != nil {
		fmt.Fprintln(&text, r.Backups)
	}
	for _, m := range r.Members {
		for _, line := range m.DescribeLeftovers() {
			fmt.Fprintln(&text, m.Name, "keeps", line)
		}
	}
	for _, warning := range r.Warnings {
		fmt.Fprintln(&text, "warning:", warning)
	}
	for _, item := range r.NotChecked {
		fmt.Fprintln(&text, "not checked:", item)
	}
	return text.String() + verdict(r) + "\n"
}

func verdict(r *health.Report) string {
	switch {
	case r.Healthy:
		return fmt.Sprintf("%s is healthy; fault tolerance: %d", r.Cluster, r.Tolerance)
	case r.CannotAuthenticate:
		return r.Cluster + " cannot be checked: etcdgen cannot authenticate to its members"
	case r.Split && !r.Quorum:
		return r.Cluster + " is not healthy; no member of the recorded cluster serves"
	case r.Quorum:
		return fmt.Sprintf("%s is not healthy; fault tolerance: %d", r.Cluster, r.Tolerance)
	}
	return r.Cluster + " is not healthy; no member serves"
}
