package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// AskAuth goes through raft, so it is only for a report with a quorum, and not for a loop.
func (o *Observer) AskAuth(ctx context.Context, report *health.Report) (health.Auth, error) {
	client, err := o.Client(report.Serving()[0].Target)
	if err != nil {
		return health.Auth{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	auth := pb.NewAuthClient(client.ActiveConnection())
	reply, err := auth.AuthStatus(ctx, &pb.AuthStatusRequest{})
	if !reply.GetEnabled() && !isDenied(err) {
		return health.Auth{}, err
	}
	peer, err := auth.UserGet(ctx, &pb.AuthUserGetRequest{Name: certs.PeerCommonName})
	if err != nil && !isDenied(err) {
		return health.Auth{}, err
	}
	return health.Auth{Enabled: true, BlocksJoins: !slices.Contains(peer.GetRoles(), rbac.Root)}, nil
}

func isDenied(err error) bool {
	return slices.ContainsFunc([]error{rpctypes.ErrPermissionDenied, rpctypes.ErrUserNotFound, rpctypes.ErrUserEmpty},
		func(denied error) bool { return errors.Is(rpctypes.Error(err), denied) })
}

// ReadRBAC gives etcd's users and roles, as far as the file needs them.
func (o *Observer) ReadRBAC(ctx context.Context, c *spec.Cluster, report *health.Report) (rbac.State, error) {
	if !report.Quorum {
		return rbac.State{}, report.NoQuorum()
	}
	client, err := o.Client(report.Serving()[0].Target)
	if err != nil {
		return rbac.State{}, err
	}
	have, err := readRBAC(ctx, client, c.HasLimits())
	for _, m := range report.Where(func(m health.Member) bool { return !m.InFile && m.ListedAs != "" }) {
		have.Unlisted = append(have.Unlisted, m.ListedAs)
	}
	switch {
	case isDenied(err) && c.HasLimits():
		return have, problem.New("etcd's authentication is on, and admin may not manage its users", health.GrantRoot(spec.Admin))
	case err != nil && !isDenied(err):
		return have, fmt.Errorf("cannot read etcd's users and roles: %w", err)
	}
	return have, nil
}

// readRBAC takes the root role if authentication is on. Unless the file asks for roles and
// permissions, it stops once it has seen that nothing is etcdgen's.
func readRBAC(ctx context.Context, auth clientv3.Auth, wantsRoles bool) (rbac.State, error) {
	state := rbac.State{Users: map[string][]string{}, Roles: map[string][]rbac.Permission{}}
	roles, err := auth.RoleList(ctx)
	if err != nil || !wantsRoles && !slices.ContainsFunc(roles.Roles, rbac.IsOwn) {
		return state, err
	}
	status, err := auth.AuthStatus(ctx)
	if err != nil {
		return state, err
	}
	state.Enabled = status.Enabled
	users, err := auth.UserList(ctx)
	if err != nil {
		return state, err
	}

	// Each question goes through raft, so many are asked at once.
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, name := range users.Users {
		group.Go(func() error {
			user, err := auth.UserGet(ctx, name)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			state.Users[name] = user.Roles
			return nil
		})
	}
	for _, name := range slices.DeleteFunc(roles.Roles, func(role string) bool { return !rbac.IsOwn(role) }) {
		group.Go(func() error {
			role, err := auth.RoleGet(ctx, name)
			if err != nil {
				return err
			}
			var permissions []rbac.Permission
			for _, p := range role.Perm {
				permissions = append(permissions, rbac.Permission{
					Key: string(p.Key), End: string(p.RangeEnd), Write: p.PermType != clientv3.PermRead,
				})
			}
			mu.Lock()
			defer mu.Unlock()
			state.Roles[name] = permissions
			return nil
		})
	}
	return state, group.Wait()
}

// UsersWithPasswords lists those to which etcdgen has given the one that these secrets give, and those that have another.
func UsersWithPasswords(ctx context.Context, auth clientv3.Auth, s rbac.Passwords) (same, other []string, err error) {
	roles, err := auth.RoleList(ctx)
	// Under someone else's authentication, an admin that may not ask has set none.
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	same, other = rbac.ComparePasswords(roles.Roles, s)
	return same, other, nil
}

// MarkWatchesEnded takes a member out of [rbac.Plan.EndWatches].
func MarkWatchesEnded(ctx context.Context, auth clientv3.Auth, member string) error {
	if _, err := auth.RoleDelete(ctx, rbac.WatchesRoleOf(member)); !errors.Is(err, rpctypes.ErrRoleNotFound) {
		return err
	}
	return nil
}

// ExecuteRBAC stops at the first request that fails. A new plan goes on from there.
func ExecuteRBAC(ctx context.Context, auth clientv3.Auth, plan *rbac.Plan) error {
	for _, r := range plan.Requests {
		if err := send(ctx, auth, r); err != nil {
			return err
		}
	}
	return nil
}

func send(ctx context.Context, auth clientv3.Auth, r rbac.Request) (err error) {
	switch r.Op {
	case rbac.AuthEnable:
		_, err = auth.AuthEnable(ctx)
	case rbac.AuthDisable:
		_, err = auth.AuthDisable(ctx)
	case rbac.UserAdd:
		_, err = auth.UserAddWithOptions(ctx, r.User, r.Password, &clientv3.UserAddOptions{NoPassword: r.Password == ""})
	case rbac.UserDelete:
		_, err = auth.UserDelete(ctx, r.User)
	case rbac.UserChangePassword:
		_, err = auth.UserChangePassword(ctx, r.User, r.Password)
	case rbac.UserGrantRole:
		_, err = auth.UserGrantRole(ctx, r.User, r.Role)
	case rbac.UserRevokeRole:
		_, err = auth.UserRevokeRole(ctx, r.User, r.Role)
	case rbac.RoleAdd:
		_, err = auth.RoleAdd(ctx, r.Role)
	case rbac.RoleDelete:
		_, err = auth.RoleDelete(ctx, r.Role)
	case rbac.RoleGrantPermission:
		kind := clientv3.PermRead
		if r.Permission.Write {
			kind = clientv3.PermReadWrite
		}
		_, err = auth.RoleGrantPermission(ctx, r.Role, r.Permission.Key, r.Permission.End, clientv3.PermissionType(kind))
	case rbac.RoleRevokePermission:
		_, err = auth.RoleRevokePermission(ctx, r.Role, r.Permission.Key, r.Permission.End)
	}
	return err
}
