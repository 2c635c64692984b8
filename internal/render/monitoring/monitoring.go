// Package monitoring describes a cluster to Prometheus and Grafana: what to scrape,
// when to alert, and what to plot.
package monitoring

import (
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// IsWanted reports whether the members serve any metrics.
func IsWanted(c *spec.Cluster) bool { return c.Etcd.MetricsPort != 0 || c.Agent != nil }

// etcd's own alerts and dashboard take each job with "etcd" in its name for one cluster.
func etcdJob(c *spec.Cluster) string  { return "etcd-" + c.Name }
func agentJob(c *spec.Cluster) string { return "agent-" + c.Name }

// query fills the jobs in for {ETCD and {AGENT. It is false if the cluster lacks a metric that it reads.
func query(c *spec.Cluster, template string) (string, bool) {
	available := (c.Etcd.MetricsPort != 0 || !strings.Contains(template, "{ETCD")) &&
		(c.UploadsBackups() || !strings.Contains(template, "etcdgen_backup_")) &&
		(c.Agent != nil || !strings.Contains(template, "{AGENT"))
	return strings.NewReplacer("{ETCD", fmt.Sprintf("{job=%q", etcdJob(c)), "{AGENT", fmt.Sprintf("{job=%q", agentJob(c))).
		Replace(template), available
}

// notAhead leaves out a time from a clock that is ahead, which would hide that the uploads have stopped.
const notAhead = " < time() + 120"

// The queries that both the rules and the dashboard use.
const (
	fsyncP99 = `histogram_quantile(0.99, sum by (member, le) ` +
		`(rate(etcd_disk_wal_fsync_duration_seconds_bucket{ETCD}[5m])))`
	commitP99 = `histogram_quantile(0.99, sum by (member, le) ` +
		`(rate(etcd_disk_backend_commit_duration_seconds_bucket{ETCD}[5m])))`
	quotaUsed       = `etcd_mvcc_db_total_size_in_bytes{ETCD} / (etcd_server_quota_backend_bytes{ETCD} > 0)`
	leaderChanges   = `max(increase(etcd_server_leader_changes_seen_total{ETCD}[15m]))`
	certificateLeft = `min by (certificate) (etcdgen_certificate_expiry_timestamp_seconds{AGENT}) - time()`
	backupAge       = `time() - max(etcdgen_backup_safe_timestamp_seconds{AGENT}` + notAhead + `)`
	lockHeld        = `time() - max(etcdgen_maintenance_lock_taken_timestamp_seconds{AGENT} > 0)`
)

// A Config is the part of Prometheus's that names the members.
type Config struct {
	ScrapeConfigs []scrapeConfig `yaml:"scrape_configs"`
}

type scrapeConfig struct {
	JobName       string         `yaml:"job_name"`
	StaticConfigs []staticConfig `yaml:"static_configs"`
}

type staticConfig struct {
	Targets []string          `yaml:"targets"`
	Labels  map[string]string `yaml:"labels"`
}

// NewConfig has a job for etcd and one for the agent, where they serve metrics.
func NewConfig(c *spec.Cluster, address func(m spec.Member, port int) string) (config Config) {
	add := func(name string, port int) {
		job := scrapeConfig{JobName: name}
		for _, m := range c.Members {
			job.StaticConfigs = append(job.StaticConfigs,
				staticConfig{Targets: []string{address(m, port)}, Labels: map[string]string{"member": m.Name}})
		}
		config.ScrapeConfigs = append(config.ScrapeConfigs, job)
	}
	if c.Etcd.MetricsPort != 0 {
		add(etcdJob(c), c.Etcd.MetricsPort)
	}
	if c.Agent != nil {
		add(agentJob(c), c.Agent.MetricsPort)
	}
	return config
}
