package secrets

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// RecordClients notes in the lock file that these clients have had a certificate from s.
// The cluster file forgets a client that is deleted from it, and its certificate goes on working.
func (st Store) RecordClients(s *Secrets, names []string) error {
	return st.editLock(func(lock *lockFile) error {
		for _, name := range names {
			if name == spec.Admin || !lock.exists() {
				continue
			}
			if lock.Clients == nil {
				lock.Clients = map[string]time.Time{}
			}
			if s.NotBefore.After(lock.Clients[name]) {
				lock.Clients[name] = s.NotBefore
			}
		}
		return nil
	})
}

// ForgetClient is for one that has no valid certificate left.
func (st Store) ForgetClient(name string) error {
	return st.editLock(func(lock *lockFile) error {
		delete(lock.Clients, name)
		return nil
	})
}

// DeletedClients have left the cluster file, and have a certificate that still works.
func (st Store) DeletedClients(s *Secrets, now time.Time) []string {
	lock, _ := st.readLock() // opening the secrets has reported it
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lock.Clients)), func(name string) bool {
		_, err := st.Cluster.Client(name)
		return err == nil || !s.AcceptsIssuedBy(lock.Clients[name], now)
	})
}

// RecordLimits notes that the cluster has the file's limits, or that neither has any.
func (st Store) RecordLimits() error {
	return st.editLock(func(lock *lockFile) error {
		if lock.Limits = limitsDigest(st.Cluster); lock.Limits == "" {
			return nil
		}
		return st.beginLock(lock)
	})
}

// LimitWarnings go by the lock file, for commands that do not ask the cluster.
func (st Store) LimitWarnings() (warnings problem.List) {
	c := st.Cluster
	if lock, _ := st.readLock(); c.HasLimits() && lock.Limits != limitsDigest(c) {
		warnings.Add(c.Problem("clients", "the limits in read and write are not in force, since they have not been applied",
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
