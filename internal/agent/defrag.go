package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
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
	// Under an alarm, the leader's agent directs the work.
	if !isFragmented(before.DBSize, before.DBSizeInUse) || len(before.Alarms) > 0 {
		return nil
	}
	if !a.defrag.isDue() {
		return a.defrag.err
	}
	self := health.Member{Name: s.self.Member, Version: before.Version, DBSize: before.DBSize, DBSizeInUse: before.DBSizeInUse}
	if err := checkDefrag(self, a.notes()); err != nil {
		return err
	}
	if err := a.takeTurn(ctx, s, observed.ForDefrag); err != nil {
		return err
	}
	// The next round releases the lock, once it has seen the member serve.
	if err := a.defragment(ctx, s.client, self, ""); err != nil {
		return a.holdOffDefrag(time.Now(), err)
	}
	return nil
}

func (a *agent) holdOffDefrag(failed time.Time, err error) error {
	return a.defrag.wait(defragBackoff-time.Since(failed), fmt.Errorf("it failed, and is tried again an hour later: %w", err))
}

// resumeDefragBackoff keeps a defragmentation that brings the machine down from doing so after each boot.
func (a *agent) resumeDefragBackoff(log member.ActionLog) {
	for _, action := range slices.Backward(log.Actions) {
		if action.Kind == member.Defragmented && action.Member == ownName() {
			// A clock that was far ahead must not put it off for longer.
			if action.Error != "" && time.Since(action.At).Abs() < defragBackoff {
				_ = a.holdOffDefrag(action.At, errors.New(action.Error))
			}
			return
		}
	}
}

// checkDefrag goes by the release that runs, which may be older than the file's default.
func checkDefrag(m health.Member, told member.AgentNotes) error {
	if version, known := etcdconfig.ParseVersion(m.Version); known && !version.IsSafeToDefragment() {
		return fmt.Errorf("%s runs etcd %s, which a defragmentation can corrupt; upgrade it", m.Name, m.Version)
	}
	if told.TakesSnapshot {
		return errors.New(m.Name + " is uploading a snapshot")
	}
	if lacksRoomForCopy(m, told) {
		return fmt.Errorf("%s on %s has no room for a copy of its database", member.DataDir, m.Name)
	}
	return nil
}

func lacksRoomForCopy(m health.Member, told member.AgentNotes) bool {
	return told.DiskFree != nil && *told.DiskFree < health.RoomToDefrag(m.DBSizeInUse)
}

// defragment takes a client of that member, and what is to come first in the evidence.
func (a *agent) defragment(ctx context.Context, client *clientv3.Client, m health.Member, occasion string) error {
	evidence := fmt.Sprintf("%s%s of %s are in use", occasion, health.Size(m.DBSizeInUse), health.Size(m.DBSize))
	action := newAction(member.Defragmented, m.Name, evidence)
	a.recordStart(ctx, action)
	a.journal.say("defragmenting " + m.Name + ": " + evidence)
	ctx, cancel := context.WithTimeout(ctx, defragTimeout)
	defer cancel()
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Defragment(ctx, &pb.DefragmentRequest{})
	// etcd goes on without an agent that is being stopped.
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	a.record(ctx, action, err)
	a.metrics.defrags.WithLabelValues(result(err)).Inc()
	if err == nil {
		a.journal.say("defragmented " + m.Name)
	}
	return err
}
