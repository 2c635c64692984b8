package agent

import (
	"context"
	"encoding/json"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// A diskPause is the content of [member.PauseFile].
type diskPause struct {
	observed.StoredPause
	// Cluster is the one in which the agent has seen the key, or zero if it has not yet.
	Cluster member.ID `json:"cluster,omitzero"`
}

func readPause() *diskPause {
	text, _ := os.ReadFile(member.PauseFile) // there is none outside a pause
	stored := observed.ParsePause(string(text))
	if stored == nil {
		return nil
	}
	pause := &diskPause{StoredPause: *stored}
	_ = json.Unmarshal(text, pause) // one that cannot be read still counts
	return pause
}

// endsWithKey is false for a pause whose key this cluster has never had: one that began
// under an alarm, or before a restore. Only a person ends that.
func (p *diskPause) endsWithKey(cluster member.ID) bool {
	return p.InEtcd && (p.Cluster == 0 || p.Cluster == cluster)
}

// keepPause makes the disk follow the key, which an alarm may put out of reach, and writes
// the key for a pause that has none yet. What fails is tried again in the next round.
func keepPause(ctx context.Context, client *clientv3.Client, cluster member.ID, lock clusterlock.State) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch stored := readPause(); {
	case lock.Pause != nil && (stored == nil || !stored.InEtcd || stored.Cluster != cluster):
		text, _ := json.Marshal(diskPause{observed.StoredPause{Pause: *lock.Pause, InEtcd: true}, cluster}) // it has a JSON form
		_, _ = askRoot(ctx, "pause", string(text))
	case lock.Pause != nil, stored == nil:
	case stored.endsWithKey(cluster):
		_, _ = askRoot(ctx, "pause", "")
	default:
		_ = clusterlock.SetPause(ctx, client, stored.By)
	}
}
