package monitoring

import (
	"fmt"
	"hash/crc32"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Dashboard is Grafana's JSON model of one.
type Dashboard struct {
	UID           string     `json:"uid"`
	Title         string     `json:"title"`
	Tags          []string   `json:"tags"`
	SchemaVersion int        `json:"schemaVersion"`
	Refresh       string     `json:"refresh"`
	Time          timeRange  `json:"time"`
	Templating    templating `json:"templating"`
	Panels        []panel    `json:"panels"`
}

type timeRange struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type templating struct {
	List []variable `json:"list"`
}

type variable struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Query string `json:"query"`
}

type panel struct {
	ID          int         `json:"id"`
	Type        string      `json:"type"`
	Title       string      `json:"title"`
	Datasource  datasource  `json:"datasource"`
	GridPos     gridPos     `json:"gridPos"`
	FieldConfig fieldConfig `json:"fieldConfig"`
	Targets     []target    `json:"targets"`
}

type datasource struct {
	Type string `json:"type"`
	UID  string `json:"uid"`
}

type gridPos struct {
	X int `json:"x"`
	Y int `json:"y"`
	W int `json:"w"`
	H int `json:"h"`
}

type fieldConfig struct {
	Defaults fieldDefaults `json:"defaults"`
}

type fieldDefaults struct {
	Unit string `json:"unit"`
}

type target struct {
	RefID  string `json:"refId"`
	Expr   string `json:"expr"`
	Legend string `json:"legendFormat"`
}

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
func NewDashboard(c *spec.Cluster) Dashboard {
	d := Dashboard{
		// Grafana allows 40 characters, and a cluster's name may have more.
		UID:   fmt.Sprintf("etcdgen-%08x", crc32.ChecksumIEEE([]byte(c.Name))),
		Title: "etcd: " + c.Name, Tags: []string{"etcd"}, SchemaVersion: 39, Refresh: "30s",
		Time:       timeRange{"now-6h", "now"},
		Templating: templating{[]variable{{Name: "datasource", Type: "datasource", Query: "prometheus"}}},
	}
	const perRow, width, height = 3, 8, 7
	for _, plot := range plots {
		if expr, available := query(c, plot.query); available {
			n := len(d.Panels)
			d.Panels = append(d.Panels, panel{
				ID: n + 1, Type: "timeseries", Title: plot.title, Datasource: datasource{"prometheus", "${datasource}"},
				GridPos:     gridPos{n % perRow * width, n / perRow * height, width, height},
				FieldConfig: fieldConfig{fieldDefaults{plot.unit}}, Targets: []target{{"A", expr, plot.legend}},
			})
		}
	}
	return d
}
