// Package upload is the part of the agent that sends backups to the store.
//
// One agent at a time has the turn, by a key with a short lease. It follows etcd into a spool,
// and empties that into the store, so a store that is down costs etcd nothing. What has been
// uploaded is recorded only in the store, so any agent may be killed at any moment, and the
// next goes on from there. Two that overlap upload the same revisions, which is harmless.
// Where etcd cannot give the missing revisions cheaply, a snapshot starts a new series.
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
	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/watch"
	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

const (
	requestTimeout = 15 * time.Second
	// What fails is tried less and less often.
	firstPause, longestPause = time.Second, 30 * time.Second
)

// A Connection is to this machine's etcd.
type Connection struct {
	Client   *clientv3.Client
	Endpoint *watch.Endpoint
	Member   string
	Close    func()
	// Others connects to the other members until the context ends.
	Others func(context.Context) []*clientv3.Client
	// RunsSince reports whether any member's etcd is known to have been running since a time.
	RunsSince func(context.Context, time.Time) bool
}

// An Uploader takes its turns until its context ends.
type Uploader struct {
	Settings settings.Uploads
	Store    *s3store.Store
	Spool    *spool.Spool
	// Connect fails unless the member votes and has caught up.
	Connect func(context.Context) (Connection, error)
	// Say logs a line, and Waiting why something is not done, or nil once it is.
	Say     func(string)
	Waiting func(member.WaitTopic, error)

	takingSnapshot atomic.Bool
	// relieved is true if its last turn has passed to another agent, or is meant to.
	relieved bool
	// snapshotAfter ends the rest that etcd gets after a snapshot.
	snapshotAfter time.Time
	roll          roll

	mu     sync.Mutex
	status member.UploadStatus
}

// IsTakingSnapshot reports whether etcd has a transaction open for it, which a defragmentation would wait for.
func (u *Uploader) IsTakingSnapshot() bool { return u.takingSnapshot.Load() }

// Run returns once the context has ended, and the turn is given up.
func (u *Uploader) Run(ctx context.Context) {
	var yielding sync.WaitGroup
	defer yielding.Wait()
	yielding.Go(func() {
		for ; ctx.Err() == nil; sleep(ctx, 2*pollInterval) {
			u.Spool.Yield()
		}
	})
	for pause := firstPause; ctx.Err() == nil; {
		began, before := time.Now(), u.Status().SafeRevision
		connected, err := u.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		u.setError(member.WaitsToUpload, err)
		// Only an attempt that got a connection has cost etcd or the store anything.
		if pause = min(2*pause, longestPause); !connected || u.Status().SafeRevision != before || time.Since(began) > 4*longestPause {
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

// attempt waits for the turn, and then uploads until it is lost or etcd fails.
func (u *Uploader) attempt(ctx context.Context) (connected bool, err error) {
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
		if err = t.checkLevel(ctx); err == nil {
			u.update(func(s *member.UploadStatus) { s.Uploading = true })
			err = t.upload(ctx)
			u.update(func(s *member.UploadStatus) { s.Uploading = false })
			u.setError(member.WaitsForSnapshot, nil)
		}
		t.giveUp(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		return t != nil, cause
	}
	return true, err
}
