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
