package etcdclient

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"strconv"
	"strings"
	"time"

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

// AskStartTime gives a time by which the member's etcd had started, on that member's clock.
func (o *Observer) AskStartTime(ctx context.Context, target observed.Target) (time.Time, error) {
	text, err := o.askMetric(ctx, target, "process_start_time_seconds")
	if err != nil {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseFloat(text, 64)
	// It counts from the time of the boot, which the kernel rounds down to the second.
	return time.UnixMilli(int64(seconds * 1000)).Add(time.Second), err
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
