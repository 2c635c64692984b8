package model

import (
	"context"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/etcdgen/etcdgen/internal/agent/spool"
	"github.com/etcdgen/etcdgen/internal/agent/upload"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var silent = zap.NewNop()

// An agent is the uploader of one member.
type agent struct {
	*world
	id        uint64
	name, dir string
	// uploader is nil while it is not running.
	uploader *upload.Uploader
	cancel   func()
	done     chan struct{}
	killed   atomic.Bool
	// wakes is the end of a stall, in Unix nanoseconds.
	wakes atomic.Int64
}

// awake waits out a stall. It is false if the request is never sent.
func (a *agent) awake(ctx context.Context) bool {
	if left := time.Until(time.Unix(0, a.wakes.Load())); left > 0 && !a.killed.Load() {
		pause(ctx, left)
	}
	return ctx.Err() == nil && !a.killed.Load()
}

// uploadTime makes a snapshot slower than the changes.
func uploadTime(r *http.Request) time.Duration {
	if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/snapshots/") {
		return 1500 * time.Millisecond
	}
	return 10 * time.Millisecond
}

func (a *agent) start() {
	if a.uploader != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	u := &upload.Uploader{
		Settings: a.settings, Spool: spool.Open(a.dir, func() int64 { return math.MaxInt64 }),
		Store:   a.bucket.open(a.name, func(r *http.Request) bool { return pause(r.Context(), uploadTime(r)) && a.awake(r.Context()) }),
		Connect: (&link{agent: a}).connect,
		Say:     func(line string) { a.note("  %s: %s", a.name, line) }, Waiting: func(member.WaitTopic, error) {},
	}
	a.uploader, a.cancel, a.done = u, cancel, make(chan struct{})
	a.killed.Store(false)
	a.wakes.Store(0)
	go func() {
		defer close(a.done)
		u.Run(ctx)
	}()
}

func (a *agent) stop(kill bool) {
	if a.uploader != nil {
		a.killed.Store(kill)
		a.cancel()
		<-a.done
		a.uploader = nil
	}
}

// files is the content of a spool, by name.
type files map[string][]byte

func (a *agent) readSpool() files {
	content := files{}
	for _, entry := range must.Get(os.ReadDir(a.dir)) {
		content[entry.Name()] = must.Get(os.ReadFile(filepath.Join(a.dir, entry.Name())))
	}
	return content
}

func (a *agent) writeSpool(content files) {
	for name := range a.readSpool() {
		must.Succeed(a.t, os.Remove(filepath.Join(a.dir, name)))
	}
	for name, data := range content {
		must.Succeed(a.t, os.WriteFile(filepath.Join(a.dir, name), data, 0o600))
	}
}
