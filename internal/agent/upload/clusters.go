package upload

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/backup/s3store"
	"github.com/etcdgen/etcdgen/internal/member"
)

// clustersKey lists the cluster IDs that the data has been in. It comes back with a
// restore of any kind, and so tells a restored cluster from one that was founded anew.
const clustersKey = member.AgentKeys + "backups/clusters"

func (t *turn) recordCluster(ctx context.Context) error {
	reply, err := get(ctx, t.Client, clustersKey)
	if err != nil {
		return err
	}
	var clusters []member.ID
	// If a client has deleted the key or written over it, the store still knows.
	if reply.Count == 0 || json.Unmarshal(reply.Kvs[0].Value, &clusters) != nil {
		clusters = slices.Clone(t.history.RestoredFrom)
	}
	if i := slices.Index(clusters, t.clusterID); i >= 0 {
		t.restoredFrom = clusters[:i]
		return nil
	}
	t.restoredFrom = clusters
	text, _ := json.Marshal(append(clusters, t.clusterID)) // an ID has a JSON form
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = t.Client.Put(ctx, clustersKey, string(text))
	return err
}

// begin gives a writer whose heads say whose history this is, and for how long it is to be kept.
func (t *turn) begin(id s3store.SeriesID, head s3store.Head) (*s3store.Writer, error) {
	// A member without a record that can be read knows of no cluster that was replaced.
	text, _ := os.ReadFile(member.RecordFile)
	record, _ := member.ParseRecord(strings.TrimSpace(string(text)))
	head.Replaces, head.Retain = t.history.Replaced(record.Cluster), t.Settings.Retain
	// Once this agent has added changes, the snapshot's recipients can no longer read all that the newest point needs.
	if head.Snapshot.Recipients != s3store.RecipientsDigest(t.Settings.Recipients) {
		head.Snapshot.Recipients = ""
	}
	return t.Store.Begin(id, head, t.Settings.Recipients)
}

// newSeries starts one after all that the store has of this cluster.
func (t *turn) newSeries() (*s3store.Writer, error) {
	id := s3store.NewSeriesID(t.Settings.Cluster, t.clusterID, t.history.LastNumber()+1)
	return t.begin(id, s3store.Head{RestoredFrom: t.restoredFrom, RolledBack: t.rolledBack})
}
