package health

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// Table is the report for people.
func (r *Report) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEMBER\tSTATE\tLEADER\tVERSION\tDATABASE\tLAG\tCERTIFICATE")
	for _, m := range r.Members {
		state, leader, database, lag, expiry := string(m.State), "", "-", "-", "-"
		if !m.InFile {
			state += " (stray)"
		}
		if m.Leader {
			leader = "yes"
		}
		if m.Answered {
			database = Size(m.DBSize)
		}
		if m.Quota > 0 {
			database += fmt.Sprintf(" of %s (%d%%)", Size(m.Quota), 100*m.DBSize/m.Quota)
		}
		if m.RaftLag != nil {
			lag = fmt.Sprint(*m.RaftLag)
		}
		if !m.CertExpires.IsZero() {
			expiry = "until " + m.CertExpires.Format(time.DateOnly)
		}
		fmt.Fprintln(table, strings.Join([]string{m.Name, state, leader, cmp.Or(m.Version, "-"), database, lag, expiry}, "\t"))
	}
	_ = table.Flush() // a Builder cannot fail

	text.WriteString("\n")
	for _, f := range r.Faults {
		fmt.Fprintf(&text, "%s: %s\n  hint: %s\n", cmp.Or(f.Member, r.Cluster), f.Cause, f.Remedy)
	}
	return text.String() + r.verdict() + "\n"
}

func (r *Report) verdict() string {
	verdict := r.Cluster + " is healthy"
	if !r.Healthy {
		verdict = r.Cluster + " is not healthy"
	}
	switch {
	case !r.Quorum:
		return verdict + ": no member serves."
	case r.Tolerance == 0:
		return verdict + ", and can bear no more failures."
	case r.Tolerance == 1:
		return verdict + ", and can bear 1 more failure."
	}
	return fmt.Sprintf("%s, and can bear %d more failures.", verdict, r.Tolerance)
}

// Size writes bytes in the largest unit that fits.
func Size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}
