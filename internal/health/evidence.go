package health

import (
	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rights"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Evidence is what is known besides the answers of the members' etcd. Any part may be missing.
type Evidence struct {
	// Lock is the cluster that the lock file at LockPath records.
	Lock     member.Lineage
	LockPath string
	// Accept is the cluster that the operator has chosen, whatever the records say.
	Accept ID

	// Secrets are this checkout's. StaleSecrets is true if the lock file records newer ones.
	Secrets                      *secrets.Secrets
	StaleSecrets, ExpiredSecrets bool

	// Machines are what SSH showed, by member name.
	Machines map[string]Machine
	// Differing is the result of [Observer.CompareHashes].
	Differing []string
	// HashesAgree is true if the hashes were compared, and none differs.
	HashesAgree bool
	Auth        Auth
	// Rights is what apply would do to etcd's users and roles. It is nil if that was not asked, or if RightsErr says why.
	Rights    *rights.Plan
	RightsErr error
	// Maintenance is nil unless the maintenance lock is in use, and was read.
	Maintenance *clusterlock.State
	// Uploads has each agent that answered, by member name. It is nil if none was asked.
	Uploads map[string]member.UploadStatus
}

// A Machine is what a member's machine showed over SSH.
type Machine struct {
	// Err is why the machine could not be inspected. The other fields are then empty.
	Err   error
	State remote.State
	// Diagnosis is read only by [Look].
	Diagnosis remote.Diagnosis
}

// ReadEvidence gathers what the checkout knows.
func ReadEvidence(store secrets.Store, s *secrets.Secrets) (Evidence, error) {
	lock, err := store.RecordedCluster()
	return Evidence{Lock: lock, LockPath: store.LockPath(), Secrets: s, StaleSecrets: store.CheckFresh(s) != nil}, err
}

// machine returns a member's machine, if it was inspected.
func (e Evidence) machine(name string) (Machine, bool) {
	m, found := e.Machines[name]
	return m, found && m.Err == nil
}
