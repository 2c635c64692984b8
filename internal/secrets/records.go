package secrets

import (
	"fmt"
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// belongsTo reports whether s are secrets of the lock file's cluster, of whatever age.
func (l lockFile) belongsTo(s *Secrets) bool {
	return !l.exists() || s.DescendsFrom(l.Secrets) ||
		slices.ContainsFunc(s.CAs, func(ca *certs.CA) bool { return ca.Fingerprint() == l.CA })
}

// precedes reports whether the lock file records s or something earlier.
func (l lockFile) precedes(s *Secrets) bool {
	if l.Secrets != "" {
		return s.DescendsFrom(l.Secrets)
	}
	// Without a hash only the CA tells: it changes at step 2.
	return l.belongsTo(s) && (s.Phase != TrustBoth || l.CA != s.Newest().Fingerprint())
}

func (l *lockFile) setCA(s *Secrets) {
	l.Cluster, l.CA, l.Certificates = s.Cluster, s.Issuer().Fingerprint(), s.publicPart()
}

// setButaneKeys comes before setCA, after which a new lock file looks like an old one until it is written.
func (l *lockFile) setButaneKeys(c *spec.Cluster, s *Secrets) {
	if !l.isOld() && c.CheckButaneKeys(s.PublicKeys(c.Holders())) == nil {
		l.ButaneKeys = c.ButaneKeys()
	}
}

// CheckFresh fails unless s equals or descends from the secrets that the lock file records.
func (st Store) CheckFresh(s *Secrets) error {
	lock, err := st.readLock()
	if err != nil || lock.precedes(s) {
		return err
	}
	return problem.InFile(st.Path(),
		fmt.Sprintf("these secrets are older than those that %s records, or were changed apart from them", st.LockPath()),
		fmt.Sprintf("get the current secrets file from whoever renewed or rotated last; if it is lost, run "+
			"`etcdgen apply %s --allow-older-secrets`", st.Cluster.File))
}

// FreshnessWarnings is [Store.CheckFresh] for commands that go on regardless.
func (st Store) FreshnessWarnings(s *Secrets) (warnings problem.List) {
	warnings.Absorb(st.CheckFresh(s))
	return warnings
}

// advanceLock records s, unless that would move the lock file backwards.
func (st Store) advanceLock(s *Secrets) error {
	return st.editLock(func(lock *lockFile) {
		if !lock.precedes(s) {
			return
		}
		lock.setButaneKeys(st.Cluster, s)
		lock.setCA(s)
		// Nothing is older than secrets without predecessors.
		if lock.Secrets != "" || len(s.Predecessors) > 0 {
			lock.Secrets = s.Hash()
		}
	})
}

// RecordSecrets makes s the current secrets in the lock file, even if it records
// later ones. Callers check first, with [Store.CheckFresh].
func (st Store) RecordSecrets(s *Secrets) error {
	return st.editLock(func(lock *lockFile) {
		// A renewal in this checkout may have overtaken the caller.
		if lock.Secrets != s.Hash() {
			if stored, err := st.Open(); err == nil && stored.Hash() == lock.Secrets && stored.DescendsFrom(s.Hash()) {
				return
			}
		}
		lock.setButaneKeys(st.Cluster, s)
		lock.setCA(s)
		lock.Secrets = s.Hash()
	})
}

// RecordedCluster is the etcd cluster that the lock file records, or the zero Lineage.
func (st Store) RecordedCluster() (member.Lineage, error) {
	lock, err := st.readLock()
	return lock.Lineage, err
}

// RecordCluster writes lineage to the lock file, unless the record there supersedes it.
func (st Store) RecordCluster(lineage member.Lineage) error {
	return st.editLock(func(lock *lockFile) {
		if lineage.ID != 0 && !lock.Lineage.Supersedes(lineage) {
			lock.Lineage = lineage
		}
	})
}

// Generations are those that the lock file records.
func (st Store) Generations() (history.Locked, error) {
	lock, err := st.readLock()
	return lock.Generation, err
}

// RecordGenerations replaces them.
func (st Store) RecordGenerations(generations history.Locked) error {
	return st.editLock(func(lock *lockFile) { lock.Generation = generations })
}

// LockIsOld reports whether an earlier release was the last to write the lock file.
func (st Store) LockIsOld() bool {
	lock, _ := st.readLock() // opening the secrets has reported it
	return lock.isOld()
}

func (l lockFile) isOld() bool { return l.exists() && l.Version < recordsFormat }

// UpgradeIsUnapplied reports whether an earlier release made the lock file, and no apply has succeeded since.
func (st Store) UpgradeIsUnapplied() bool {
	lock, _ := st.readLock() // opening the secrets has reported it
	return lock.isOld() || lock.UpgradedFrom != 0 && lock.Generation.Confirmed.Number == 0
}

// WithRecordedAddresses returns the store with the addresses of the lock file in its cluster.
func (st Store) WithRecordedAddresses() (Store, error) {
	if !st.Cluster.FindsAddresses() {
		return st, nil
	}
	lock, err := st.readLock()
	st.Cluster = st.Cluster.WithAddresses(lock.Addresses)
	return st, err
}

// RecordAddresses replaces the lock file's addresses, and reports whether they were others.
func (st Store) RecordAddresses(found spec.Addresses) (changed bool, err error) {
	err = st.editLock(func(lock *lockFile) {
		changed = !maps.Equal(lock.Addresses, found)
		lock.Addresses = found
	})
	return changed, err
}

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
