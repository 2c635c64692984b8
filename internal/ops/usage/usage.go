// Package usage finds what fills the database. It reads one member in small pages, and keeps no value.
package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Report counts the bytes of the current keys and values. Their earlier revisions show only in DBSizeInUse.
type Report struct {
	// Member is the one that was read.
	Member      string `json:"member"`
	DBSize      int64  `json:"dbSize"`
	DBSizeInUse int64  `json:"dbSizeInUse"`
	Quota       int64  `json:"quota,omitzero"`

	Prefix Name  `json:"prefix"`
	Keys   int64 `json:"keys"`
	Bytes  int64 `json:"bytes"`
	// Prefixes and LargestKeys have the largest first.
	Prefixes        []Prefix `json:"prefixes"`
	OmittedPrefixes int      `json:"omittedPrefixes"`
	LargestKeys     []Key    `json:"largestKeys"`
}

const progressEvery = 10 * time.Second

// Measure needs no quorum. Each page is read as it is at that moment, so no compaction can end the run.
func Measure(ctx context.Context, view *fleet.View, prefix string) (*Report, error) {
	m, err := choose(view.Report)
	if err != nil {
		return nil, err
	}
	if !view.Report.Quorum {
		view.Progress.Logf("warning: the cluster has no quorum, so %s may lack the latest writes", m.Name)
	}
	client, err := view.Etcd.Client(m.Target)
	if err != nil {
		return nil, err
	}
	t := tally{Report: &Report{
		Member: m.Name, DBSize: m.DBSize, DBSizeInUse: m.DBSizeInUse, Quota: m.Quota,
		Prefix: Name(prefix), Prefixes: []Prefix{}, LargestKeys: []Key{},
	}}
	bounds := sampleBounds(ctx, pb.NewMaintenanceClient(client.ActiveConnection()), m, prefix)
	kv, logged := pb.NewKVClient(client.ActiveConnection()), time.Now()
	read := func(ctx context.Context, request *pb.RangeRequest, maxBytes int) (*pb.RangeResponse, error) {
		if time.Since(logged) > progressEvery {
			logged = time.Now()
			view.Progress.Logf("%s: read %d keys, %s", m.Name, t.Keys, health.Size(t.Bytes))
		}
		ctx, cancel := context.WithTimeout(ctx, view.Progress.Timeout)
		defer cancel()
		return kv.Range(ctx, request, grpc.MaxCallRecvMsgSize(maxBytes))
	}
	switch err := rpctypes.Error(scan(ctx, read, prefix, bounds, t.add)); {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return nil, problem.New(fmt.Sprintf("this client may not read all keys with the prefix %q", prefix),
			"give --prefix one of the client's own, or use the admin's directory")
	case err != nil:
		return nil, problem.New("cannot read the keys of "+m.Name+": "+err.Error(), "see "+view.Report.Hint("status"))
	}
	t.finish()
	return t.Report, nil
}

// choose prefers a member that serves, and then a follower, whose work holds up no other member's writes.
func choose(report *health.Report) (health.Member, error) {
	candidates := report.Where(func(m health.Member) bool { return m.Answered && m.Votes && !m.Foreign })
	if len(candidates) == 0 {
		return health.Member{}, report.NoQuorum()
	}
	rank := func(m health.Member) int {
		switch {
		case m.State != health.Voter:
			return 2
		case m.Leader:
			return 1
		}
		return 0
	}
	return slices.MinFunc(candidates, func(a, b health.Member) int { return cmp.Compare(rank(a), rank(b)) }), nil
}
