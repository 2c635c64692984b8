package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
)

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
