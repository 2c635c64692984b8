package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Auth is the state of etcd's own authentication.
type Auth struct {
	Enabled bool
	// BlocksJoins is true if it is on, and the members' user is not known to have the root role.
	BlocksJoins bool
}

// grantRoot is the remedy for a user that lacks the role, under authentication that someone else has turned on.
func grantRoot(user string) string {
	return fmt.Sprintf("as etcd's root user, run `etcdctl user add %[1]s --no-password` and "+
		"`etcdctl user grant-role %[1]s root`", user)
}

// AskAuth goes through raft, so it takes a quorum and is not for a loop.
func (o *Observer) AskAuth(ctx context.Context, report *Report) (Auth, error) {
	serving := report.Serving()
	if len(serving) == 0 {
		return Auth{}, report.NoQuorum()
	}
	client, err := o.Client(serving[0].Target)
	if err != nil {
		return Auth{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	auth := pb.NewAuthClient(client.ActiveConnection())
	reply, err := auth.AuthStatus(ctx, &pb.AuthStatusRequest{})
	if !reply.GetEnabled() && !isDenied(err) {
		return Auth{}, err
	}
	peer, err := auth.UserGet(ctx, &pb.AuthUserGetRequest{Name: certs.PeerCommonName})
	if err != nil && !isDenied(err) {
		return Auth{}, err
	}
	return Auth{Enabled: true, BlocksJoins: !slices.Contains(peer.GetRoles(), rbac.Root)}, nil
}

func isDenied(err error) bool {
	return slices.ContainsFunc([]error{rpctypes.ErrPermissionDenied, rpctypes.ErrUserNotFound, rpctypes.ErrUserEmpty},
		func(denied error) bool { return errors.Is(rpctypes.Error(err), denied) })
}

// ReadRights gives etcd's users and roles, as far as the file needs them.
func (o *Observer) ReadRights(ctx context.Context, c *spec.Cluster, report *Report) (rbac.State, error) {
	serving := report.Serving()
	if len(serving) == 0 {
		return rbac.State{}, report.NoQuorum()
	}
	client, err := o.Client(serving[0].Target)
	if err != nil {
		return rbac.State{}, err
	}
	have, err := rbac.Read(ctx, client, c.HasLimits())
	switch {
	case isDenied(err) && c.HasLimits():
		return have, problem.New("etcd's authentication is on, and admin may not manage its users", grantRoot(spec.Admin))
	case err != nil && !isDenied(err):
		return have, fmt.Errorf("cannot read etcd's users and roles: %w", err)
	}
	return have, nil
}

// PlanRights compares them with the file.
func (o *Observer) PlanRights(ctx context.Context, c *spec.Cluster, s *secrets.Secrets, report *Report) (*rbac.Plan, error) {
	have, err := o.ReadRights(ctx, c, report)
	if err != nil {
		return nil, err
	}
	return rbac.NewPlan(c, rbac.Users(c, s), have)
}

// addAuthWarnings are no faults, since the cluster serves its clients either way.
func (a *assessment) addAuthWarnings() {
	plan, run := a.evidence.Rights, "; run "+a.Hint("apply")
	switch {
	case a.evidence.RightsErr != nil && a.cluster.HasLimits():
		a.warn("the clients' limits may not be in force: %s", problem.OneLine(a.evidence.RightsErr))
	case plan == nil:
	case plan.TurnsOn:
		a.warn("the clients' limits are not in force, and every certificate has full access%s", run)
	case !plan.IsEmpty() && a.cluster.HasLimits():
		a.warn("etcd's users have other rights or passwords than this checkout; get the current one, or run %s",
			a.Hint("apply"))
	case !plan.IsEmpty():
		a.warn("etcd has users or limits from etcdgen that this file does not ask for; get the current file, or run %s",
			a.Hint("apply"))
	case len(plan.EndWatches) > 0:
		a.warn("%s may still serve watches on keys that a client has lost%s", strings.Join(plan.EndWatches, ", "), run)
	}
	if a.Auth.BlocksJoins {
		a.warn("etcd's authentication is on, so a member that loses its data cannot join again; %s",
			grantRoot(certs.PeerCommonName))
	}
}
