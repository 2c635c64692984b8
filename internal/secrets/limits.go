package secrets

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// RecordLimits notes that the cluster has the file's limits, or that neither has any.
func (st Store) RecordLimits() error {
	return st.editLock(func(lock *lockFile) { lock.Limits = limitsDigest(st.Cluster) })
}

// LimitWarnings go by the lock file, for commands that do not ask the cluster.
func (st Store) LimitWarnings() (warnings problem.List) {
	c := st.Cluster
	if lock, _ := st.readLock(); c.HasLimits() && lock.Limits != limitsDigest(c) {
		what := "the limits in read and write are"
		if lock.Limits != "" {
			what = "the latest changes to the clients' limits are"
		}
		warnings.Add(c.Problem("clients", what+" not in force, since they have not been applied",
			"once the members run, run `etcdgen apply "+c.File+"`"))
	}
	return warnings
}

func limitsDigest(c *spec.Cluster) string {
	if !c.HasLimits() {
		return ""
	}
	var lines []string
	for _, client := range c.Clients {
		lines = append(lines, fmt.Sprintf("%s %q %q", client.Name, client.Read, client.Write))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.16x", derive(nil, "%q", lines))
}
