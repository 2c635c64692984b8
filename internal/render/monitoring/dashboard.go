package monitoring

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// These are Grafana's JSON models. Their values are ASCII, which Go and JSON quote alike.
const (
	dashboardModel = `{
		"uid": "etcdgen-%08x", "title": %q, "tags": ["etcd"], "schemaVersion": 39, "refresh": "30s",
		"time": {"from": "now-6h", "to": "now"},
		"templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}]},
		"panels": [%s]
	}`
	panelModel = `{
		"id": %d, "type": "timeseries", "title": %q,
		"datasource": {"type": "prometheus", "uid": "${datasource}"},
		"gridPos": {"x": %d, "y": %d, "w": %d, "h": %d},
		"fieldConfig": {"defaults": {"unit": %q}},
		"targets": [{"refId": "A", "expr": %q, "legendFormat": %q}]
	}`
)

// plots go three to a row: first whether the cluster serves, then why not, then its upkeep.
var plots = []struct{ title, unit, query, legend string }{
	{"Has a leader", "none", "etcd_server_has_leader{ETCD}", "{{member}}"},
	{"Is the leader", "none", "etcd_server_is_leader{ETCD}", "{{member}}"},
	{"Leader changes in 15 minutes", "none", leaderChanges, "changes"},
	{"Log sync, 99th percentile", "s", fsyncP99, "{{member}}"},
	{"Database commit, 99th percentile", "s", commitP99, "{{member}}"},
	{"Proposals waiting", "none", "etcd_server_proposals_pending{ETCD}", "{{member}}"},
	{"Requests", "reqps", "sum by (member) (rate(grpc_server_started_total{ETCD}[5m]))", "{{member}}"},
	{"Failed proposals", "ops", "rate(etcd_server_proposals_failed_total{ETCD}[5m])", "{{member}}"},
	{"Memory", "bytes", "process_resident_memory_bytes{ETCD}", "{{member}}"},
	{"Database size", "bytes", "etcd_mvcc_db_total_size_in_bytes{ETCD}", "{{member}}"},
	{"Database in use", "bytes", "etcd_mvcc_db_total_size_in_use_in_bytes{ETCD}", "{{member}}"},
	{"Quota used", "percentunit", quotaUsed, "{{member}}"},
	{"Serves", "none", "etcdgen_member_serving{AGENT}", "{{member}}"},
	{"Alarms", "none", "max by (alarm) (etcdgen_alarm_active{AGENT})", "{{alarm}}"},
	{"Certificates expire in", "s", certificateLeft, "{{certificate}}"},
	{"Maintenance lock held for", "s", "(" + lockHeld + ") or vector(0)", "held"},
	{"Waits to reboot", "none", "etcdgen_reboot_pending{AGENT}", "{{member}}"},
	{"Defragmentations in an hour", "none", "increase(etcdgen_defragmentations_total{AGENT}[1h])", "{{member}} {{result}}"},
	{"Age of the newest write in the backups", "s", backupAge, "age"},
}

// NewDashboard leaves out the plots whose metrics the cluster does not serve.
func NewDashboard(c *spec.Cluster) json.RawMessage {
	const perRow, width, height = 3, 8, 7
	var panels []string
	for _, plot := range plots {
		if expr, available := query(c, plot.query); available {
			n := len(panels)
			panels = append(panels, fmt.Sprintf(panelModel, n+1, plot.title,
				n%perRow*width, n/perRow*height, width, height, plot.unit, expr, plot.legend))
		}
	}
	// Grafana allows 40 characters in a UID, and a cluster's name may have more.
	uid := crc32.ChecksumIEEE([]byte(c.Name))
	return fmt.Appendf(nil, dashboardModel, uid, "etcd: "+c.Name, strings.Join(panels, ","))
}
