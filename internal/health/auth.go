package health

import (
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// Auth is the state of etcd's own authentication.
type Auth struct {
	Enabled bool
	// BlocksJoins is true if it is on, and the members' user is not known to have the root role.
	BlocksJoins bool
}

// GrantRoot is the remedy for a user that lacks the role, under authentication that someone else has turned on.
func GrantRoot(user string) string {
	return fmt.Sprintf("as etcd's root user, run `etcdctl user add %[1]s --no-password` and "+
		"`etcdctl user grant-role %[1]s root`", user)
}

// addAuthWarnings are no faults, since the cluster serves its clients either way.
func (a *assessment) addAuthWarnings() {
	plan, run := a.evidence.RBAC, "; run "+a.Hint("apply")
	switch {
	case a.evidence.RBACErr != nil && a.cluster.HasLimits():
		a.warn("the clients' roles and permissions may not be in force: %s", problem.OneLine(a.evidence.RBACErr))
	case plan == nil:
	case plan.TurnsOn:
		a.warn("the clients' roles and permissions are not in force, and every certificate has full access%s", run)
	case !plan.IsEmpty() && a.cluster.HasLimits():
		a.warn("etcd's users have other permissions or passwords than this checkout; get the current one, or run %s",
			a.Hint("apply"))
	case !plan.IsEmpty():
		a.warn("etcd has users or roles from etcdgen that this file does not ask for; get the current file, or run %s",
			a.Hint("apply"))
	case len(plan.EndWatches) > 0:
		a.warn("%s may still serve watches on keys that a client has lost%s", strings.Join(plan.EndWatches, ", "), run)
	}
	if a.Auth.BlocksJoins {
		a.warn("etcd's authentication is on, so a member that loses its data cannot join again; %s",
			GrantRoot(certs.PeerCommonName))
	}
}
