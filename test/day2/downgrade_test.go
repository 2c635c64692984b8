//go:build linux

package day2

import (
	"context"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// downgrade mostly cuts the run off, has a fault follow, and then finishes it or calls it off.
func downgrade(h *history) {
	if h.series == 0 {
		upgrade(h)
	}
	h.recover()
	h.checkApply()
	h.keepCopy()
	h.series--
	h.render()
	// Its fifth line or so tells that the downgrade is enabled.
	after := 4 + h.dice.IntN(8)
	h.interrupted(h.interruption(fmt.Sprint("after line ", after), func(lines int) bool { return lines >= after }, time.Second), "apply", file)
	switch h.dice.IntN(5) {
	case 0:
		cutPower(h)
	case 1:
		h.wipe(h.spareMember())
	case 2:
		corruptDisk(h)
	}
	if h.oneIn(3) {
		h.series++
		h.render()
	}
	h.recover()
	h.checkApply()
	for _, m := range h.members() {
		h.require(versionHolds, within(bootLimit, func() error { return h.clients.call(m, runs(h.version())) }))
	}
}

func runs(version string) func(context.Context, *grpc.ClientConn) error {
	return func(ctx context.Context, connection *grpc.ClientConn) error {
		status, err := pb.NewMaintenanceClient(connection).Status(ctx, &pb.StatusRequest{})
		if err == nil && (status.Version != version || status.DowngradeInfo.GetEnabled()) {
			return fmt.Errorf("a member runs %s, with %v", status.Version, status.DowngradeInfo)
		}
		return err
	}
}
