package health

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// AuthEnabled asks whether etcd's own authentication is on. The question goes
// through raft, so it takes a quorum and is not for a loop.
func (o *Observer) AuthEnabled(ctx context.Context, report *Report) (bool, error) {
	serving := report.Serving()
	if len(serving) == 0 {
		return false, report.NoQuorum()
	}
	client, err := o.Client(serving[0].Target)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTime)
	defer cancel()
	reply, err := pb.NewAuthClient(client.ActiveConnection()).AuthStatus(ctx, &pb.AuthStatusRequest{})
	// With authentication on, only a user with the root role may ask.
	for _, denied := range []error{rpctypes.ErrPermissionDenied, rpctypes.ErrUserNotFound, rpctypes.ErrUserEmpty} {
		if errors.Is(rpctypes.Error(err), denied) {
			return true, nil
		}
	}
	return reply.GetEnabled(), err
}
