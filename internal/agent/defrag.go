package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A database is defragmented once both this share of it and this much are wasted.
const (
	wastedPercent = 45
	wastedBytes   = 100 << 20
)

const (
	defragTimeout = 30 * time.Minute
	// defragBackoff follows a failure, since each attempt stops the member.
	defragBackoff = time.Hour
)

func isFragmented(size, inUse int64) bool {
	wasted := size - inUse
	return wasted >= wastedBytes && wasted*100 >= size*wastedPercent
}

// defragmentIfDue compacts nothing: which history to keep is for the clients to decide.
func (a *agent) defragmentIfDue(ctx context.Context, s *session) error {
	before := s.self.Status
	if !isFragmented(before.DBSize, before.DBSizeInUse) {
		return nil
	}
	if time.Now().Before(a.defragAfter) {
		return a.defragErr
	}
	if a.uploader != nil && a.uploader.IsTakingSnapshot() {
		return errors.New("a snapshot is being uploaded")
	}
	// etcd writes a new file beside the old one, and stops if its log then finds no room.
	if disk, known := measureDisk(); known && disk.free < before.DBSizeInUse+2*health.LogSegment {
		return fmt.Errorf("%s has no room for a copy of it", member.DataDir)
	}
	if err := a.takeTurn(ctx, s, observed.ForDefrag); err != nil {
		return err
	}
	a.journal.say(fmt.Sprintf("defragmenting: %s of %s are in use",
		health.Size(before.DBSizeInUse), health.Size(before.DBSize)))
	ctx, cancel := context.WithTimeout(ctx, defragTimeout)
	defer cancel()
	_, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Defragment(ctx, &pb.DefragmentRequest{})
	if err != nil {
		a.metrics.defrags.WithLabelValues("failure").Inc()
		a.defragAfter = time.Now().Add(defragBackoff)
		a.defragErr = fmt.Errorf("it failed, and is tried again an hour later: %w", err)
		return a.defragErr
	}
	a.metrics.defrags.WithLabelValues("success").Inc()
	// The next round releases the lock, once it has seen the member serve.
	a.journal.say("defragmented")
	return nil
}
