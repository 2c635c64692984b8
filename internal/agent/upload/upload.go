// Package upload is the part of the agent that sends backups to the store.
//
// One agent at a time has the turn, by a key with a short lease. What has been uploaded
// is recorded only in the store, so any agent may be killed at any moment, and the
// next goes on from there. Two that overlap upload the same revisions, which is harmless.
package upload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	requestTimeout = 15 * time.Second
	// Each attempt writes to etcd, so a store that takes nothing is tried less and less often.
	firstPause, longestPause = time.Second, 30 * time.Second
)

// A Connection is to this machine's etcd.
type Connection struct {
	Client *clientv3.Client
	Member string
	Close  func()
}

// An Uploader takes its turns until its context ends.
type Uploader struct {
	Settings settings.Uploads
	Store    *s3store.Store
	// Connect fails unless the member votes and has caught up.
	Connect func(context.Context) (Connection, error)
	// Say logs a line, and Waiting why there are no uploads, or nil once there are.
	Say     func(string)
	Waiting func(error)

	takingSnapshot atomic.Bool

	mu     sync.Mutex
	status member.UploadStatus
}

// Status is as of the last step, so it asks nobody.
func (u *Uploader) Status() member.UploadStatus {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.status
}

func (u *Uploader) update(change func(*member.UploadStatus)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.status)
}

// noteSafe takes what a head says. Without a snapshot its changes restore nothing.
func (u *Uploader) noteSafe(head s3store.Head) {
	if head.Snapshot.Revision == 0 {
		return
	}
	u.update(func(s *member.UploadStatus) {
		s.SafeTime, s.SafeRevision = head.Time, max(head.Revision, head.Snapshot.Revision)
		s.SnapshotTime = head.Snapshot.Time
	})
}

func (u *Uploader) setError(err error) {
	u.Waiting(err)
	u.update(func(s *member.UploadStatus) {
		if s.Error = ""; err != nil {
			s.Error = problem.OneLine(err)
		}
	})
}

// IsTakingSnapshot reports whether etcd has a transaction open for it, which a defragmentation would wait for.
func (u *Uploader) IsTakingSnapshot() bool { return u.takingSnapshot.Load() }

// Run returns once the context has ended, and the turn is given up.
func (u *Uploader) Run(ctx context.Context) {
	for pause := firstPause; ctx.Err() == nil; {
		before := u.Status().SafeTime
		tookTurn, err := u.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		u.setError(err)
		if pause = min(2*pause, longestPause); !tookTurn || u.Status().SafeTime.After(before) {
			pause = firstPause
		}
		sleep(ctx, pause)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

var errMemberStops = errors.New("this member's etcd has closed the connection")

// attempt waits for the turn, and then uploads until something fails.
func (u *Uploader) attempt(ctx context.Context) (tookTurn bool, err error) {
	connection, err := u.Connect(ctx)
	if err != nil {
		return false, fmt.Errorf("this member does not serve: %w", err)
	}
	defer connection.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// etcd waits for open streams before it stops, so they end as soon as it asks.
	go func() {
		if connection.Client.ActiveConnection().WaitForStateChange(ctx, connectivity.Ready) {
			cancel(errMemberStops)
		}
	}()
	t, err := u.awaitTurn(ctx, connection)
	if err == nil {
		u.update(func(s *member.UploadStatus) { s.Uploading = true })
		err = t.upload(ctx)
		u.update(func(s *member.UploadStatus) { s.Uploading = false })
		// Otherwise only a new snapshot is followed by that, and a full store takes none.
		if _, full := errors.AsType[s3store.FullError](err); full {
			t.prune(ctx)
		}
		t.giveUp(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	return t != nil, err
}
