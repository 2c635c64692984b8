package agent

import (
	"context"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

func readPause() *observed.StoredPause {
	text, _ := os.ReadFile(member.PauseFile) // there is none outside a pause
	return observed.ParsePause(string(text))
}

// A pauseError refuses work during a pause.
type pauseError struct{ observed.Pause }

func (e pauseError) Error() string { return e.String() }

// checkNoPause goes by the key, and by a pause on this disk that has none yet.
func (s *session) checkNoPause() error {
	switch stored := readPause(); {
	case s.lock.Pause != nil:
		return pauseError{*s.lock.Pause}
	case stored != nil && !stored.EndsWithKey(s.self.ClusterID()):
		return pauseError{stored.Pause}
	}
	return nil
}

// keepPause makes the disk follow the key, which an alarm may put out of reach, and writes
// the key for a pause that has none yet. What fails is tried again in the next round.
func keepPause(ctx context.Context, client *clientv3.Client, cluster member.ID, lock clusterlock.State) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch stored := readPause(); {
	case lock.Pause != nil && (stored == nil || !stored.InEtcd || stored.Cluster != cluster):
		_, _ = askRoot(ctx, "pause", observed.StoredPause{Pause: *lock.Pause, InEtcd: true, Cluster: cluster}.Text())
	case lock.Pause != nil, stored == nil:
	case stored.EndsWithKey(cluster):
		_, _ = askRoot(ctx, "pause", "")
	default:
		_ = clusterlock.SetPause(ctx, client, stored.By)
	}
}

// dropEndedPause reads the key through another member. While its own etcd is down, this agent
// would go on telling the leader's of a pause that ended while the machine was off.
func (a *agent) dropEndedPause(ctx context.Context) {
	stored := readPause()
	if stored == nil {
		return
	}
	v, err := a.survey(ctx)
	if err != nil {
		return
	}
	defer v.close()
	if !v.Quorum || !stored.EndsWithKey(v.ClusterID) {
		return
	}
	client, err := v.observer.Client(v.Serving()[0].Target)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if lock, err := clusterlock.Read(ctx, client); err == nil {
		keepPause(ctx, client, v.ClusterID, lock)
	}
}
