package health

import (
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/rbac"
)

// Evidence is what is known besides the answers of the members' etcd. Any part may be missing.
type Evidence struct {
	// Lock is the cluster that the lock file at LockPath records.
	Lock     member.Lineage
	LockPath string
	// Accept is the cluster that the operator has chosen, whatever the records say.
	Accept ID

	// Secrets are this checkout's. StaleSecrets is true if the lock file records newer ones.
	Secrets                      Secrets
	StaleSecrets, ExpiredSecrets bool

	// Credentials are what the lock file, the secrets, the output directory and the members record.
	Credentials credentials.Record
	// Behind is the members' generation of which this checkout does not know, if there is one.
	Behind *history.Generation
	// Machines are what SSH showed, by member name, and Unreached says why it showed nothing of the others.
	Machines  map[string]observed.State
	Unreached map[string]error
	// Differing are the voters whose data differs from that of most.
	Differing []string
	// HashesCompared is false if Differing says nothing.
	HashesCompared bool
	// Agreement is the agents' last, checked against the members as they are now. If it is zero, their word counts.
	Agreement member.Agreement
	Auth      Auth
	// RBAC is what apply would do to etcd's users and roles. It is nil if that was not asked, or if RBACErr says why.
	RBAC    *rbac.Plan
	RBACErr error
	// Maintenance is nil unless the maintenance lock is in use, and was read.
	Maintenance *observed.Maintenance
	// Agents has each agent that answered, by member name. It is nil if none was asked.
	Agents map[string]member.AgentStatus
}
