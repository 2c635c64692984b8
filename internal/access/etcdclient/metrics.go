package etcdclient

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// AskSnapshotMark gives a text that changes whenever the member receives a snapshot of the leader's
// database. It is empty if there has been none since its etcd started.
func (o *Observer) AskSnapshotMark(ctx context.Context, target observed.Target) (string, error) {
	// Unlike the number of snapshots, the time that they took is not the same again after a restart.
	mark, err := o.askMetric(ctx, target, "etcd_snap_db_save_total_duration_seconds_sum")
	if mark == "0" {
		return "", nil
	}
	return mark, err
}

// AskCompactedKeys gives the number of entries that compactions have removed since the member's etcd started.
func (o *Observer) AskCompactedKeys(ctx context.Context, target observed.Target) (int64, error) {
	text, err := o.askMetric(ctx, target, "etcd_debugging_mvcc_db_compaction_keys_total")
	if err != nil {
		return 0, err
	}
	count, err := strconv.ParseFloat(text, 64)
	return int64(count), err
}

// askMetric is for one without labels.
func (o *Observer) askMetric(ctx context.Context, target observed.Target, name string) (string, error) {
	config := o.tlsConfig(func(state tls.ConnectionState) error { return o.verifyMember(state.PeerCertificates[0], target) })
	reply, err := httpGet(ctx, o.dialer, target, spec.URL(target.Host, target.Port)+"/metrics", config)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		if value, found := strings.CutPrefix(lines.Text(), name+" "); found {
			return value, nil
		}
	}
	return "", errors.New("its metrics do not tell: " + reply.Status)
}
