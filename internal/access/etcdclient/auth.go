package etcdclient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// AskAuth goes through raft, so it takes a quorum and is not for a loop.
func (o *Observer) AskAuth(ctx context.Context, report *health.Report) (health.Auth, error) {
	serving := report.Serving()
	if len(serving) == 0 {
		return health.Auth{}, report.NoQuorum()
	}
	client, err := o.Client(serving[0].Target)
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
	serving := report.Serving()
	if len(serving) == 0 {
		return rbac.State{}, report.NoQuorum()
	}
	client, err := o.Client(serving[0].Target)
	if err != nil {
		return rbac.State{}, err
	}
	have, err := readRBAC(ctx, client, c.HasLimits())
	switch {
	case isDenied(err) && c.HasLimits():
		return have, problem.New("etcd's authentication is on, and admin may not manage its users", health.GrantRoot(spec.Admin))
	case err != nil && !isDenied(err):
		return have, fmt.Errorf("cannot read etcd's users and roles: %w", err)
	}
	return have, nil
}
