package monitoring

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// Rules are a file for Prometheus's rule_files.
type Rules struct {
	Groups []ruleGroup `yaml:"groups"`
}

type ruleGroup struct {
	Name  string `yaml:"name"`
	Rules []rule `yaml:"rules"`
}

type rule struct {
	Alert       string      `yaml:"alert"`
	Expr        string      `yaml:"expr"`
	For         string      `yaml:"for,omitempty"`
	Labels      labels      `yaml:"labels"`
	Annotations annotations `yaml:"annotations"`
}

type labels struct {
	Severity severity `yaml:"severity"`
	// Cluster is not "cluster", which Kubernetes's monitoring has taken.
	Cluster string `yaml:"etcd_cluster"`
}

type annotations struct {
	Summary string `yaml:"summary"`
	Remedy  string `yaml:"remedy"`
}

type severity string

const (
	warning  severity = "warning"
	critical severity = "critical"
)

type alert struct {
	name, query, wait string
	severity          severity
	summary, remedy   string
}

// NewRules leaves out the alerts whose metrics the cluster does not serve.
func NewRules(c *spec.Cluster) Rules {
	group := ruleGroup{Name: etcdJob(c)}
	for _, a := range slices.Concat(etcdAlerts(c), agentAlerts(c), backupAlerts(c)) {
		if expr, available := query(c, a.query); available {
			group.Rules = append(group.Rules,
				rule{a.name, expr, a.wait, labels{a.severity, c.Name}, annotations{a.summary, a.remedy}})
		}
	}
	return Rules{[]ruleGroup{group}}
}

const (
	theMember  = "{{ $labels.member }}"
	seeStatus  = "Run `etcdgen status`, which names the cause and the command that fixes it."
	fasterDisk = "Run `etcdgen doctor`. Give etcd a local SSD of its own with dataDisk, and move other work off that disk."
)

func etcdAlerts(c *spec.Cluster) []alert {
	serving := "etcd_server_has_leader{ETCD}"
	down := "up{ETCD} == 0 or " + serving + " == 0"
	if c.Etcd.MetricsPort == 0 {
		serving = "etcdgen_member_serving{AGENT}"
		down = serving + " == 0"
	}
	return []alert{
		// A member has a leader only while a quorum stands, however many voters there are.
		{"EtcdNoQuorum", "(sum(" + serving + ") or vector(0)) == 0", "1m", critical,
			"No member has a leader, or none can be scraped.", seeStatus},
		// Longer than a reboot takes.
		{"EtcdMemberDown", down, "10m", warning, theMember + " is down, or cut off from the others.", seeStatus},
		{"EtcdFrequentLeaderChanges", leaderChanges + " >= 4", "5m", warning,
			"The leader has changed four times or more in 15 minutes.",
			"Unless members are being restarted, run `etcdgen doctor`: the usual causes are a slow disk or network."},
		{"EtcdDatabaseNearQuota", quotaUsed + " > 0.8", "10m", warning,
			"The database of " + theMember + " has used {{ $value | humanizePercentage }} of its quota.",
			"Run `etcdgen defrag`. If that frees little, add --compact, delete keys or raise etcd.options.quota-backend-bytes."},
		{"EtcdDatabaseAtQuota", quotaUsed + " > 0.95", "1m", critical,
			"The database of " + theMember + " is about to reach its quota, which stops all writes.",
			"Run `etcdgen defrag`. If that frees little, add --compact, delete keys or raise etcd.options.quota-backend-bytes."},
		// The first bucket bounds above the 10 ms and 25 ms of etcd's FAQ.
		{"EtcdSlowFsync", fsyncP99 + " > 0.016", "15m", warning,
			"The 99th percentile of log syncs on " + theMember + " is {{ $value | humanizeDuration }}.", fasterDisk},
		{"EtcdSlowCommit", commitP99 + " > 0.032", "15m", warning,
			"The 99th percentile of database commits on " + theMember + " is {{ $value | humanizeDuration }}.", fasterDisk},
		{"EtcdStalledFsync", fsyncP99 + " > 0.5", "5m", critical,
			"Log syncs on " + theMember + " take long enough to cause elections.", fasterDisk},
	}
}

func agentAlerts(c *spec.Cluster) []alert {
	// Short-lived certificates are always near their end.
	notice := int(min(30*24*time.Hour, c.Certs.Validity/4).Seconds())
	const expires = "A member's {{ $labels.certificate }} certificate expires in {{ $value | humanizeDuration }}."
	const renew = "Run `etcdgen certs renew`, or for the CA `etcdgen certs rotate`, and then `etcdgen apply`."
	const diskFree, logSegment = "etcdgen_data_disk_free_bytes{AGENT}", 64 << 20
	const makeRoom = "Run `etcdgen doctor`. Delete old snapshots or data that was set aside, or enlarge the disk."
	alerts := []alert{
		{"EtcdAlarm", "max by (alarm) (etcdgen_alarm_active{AGENT}) == 1", "", critical,
			"The alarm {{ $labels.alarm }} is raised, and the cluster refuses writes.", seeStatus},
		{"EtcdCertificateExpiresSoon", fmt.Sprintf("%s < %d", certificateLeft, notice), "", warning, expires, renew},
		{"EtcdCertificateAboutToExpire", fmt.Sprintf("%s < %d", certificateLeft, notice/4), "", critical, expires, renew},
		{"EtcdAgentMissing", "up{AGENT} == 0", "15m", warning, "The agent of " + theMember + " does not answer.",
			"If the machine is up, run `etcdgen apply`, which installs and starts the agent."},
		{"EtcdDiskSpaceLow", diskFree + " < etcdgen_data_disk_needed_bytes{AGENT}", "10m", warning,
			"The data disk of " + theMember + " has only {{ $value | humanize1024 }}B free, which is less than etcd may need.", makeRoom},
		{"EtcdDiskAlmostFull", fmt.Sprintf("%s < %d", diskFree, 2*logSegment), "1m", critical,
			"The data disk of " + theMember + " is about to be full, which stops its etcd.", makeRoom},
	}
	if c.KeepsSnapshots() {
		alerts = append(alerts, alert{"EtcdLocalSnapshotFailed", "etcdgen_local_snapshot_failed{AGENT} == 1", "", warning,
			"The last scheduled snapshot on " + theMember + " has failed.",
			"`etcdgen status` says why. Then run `systemctl start etcd-backup` on it."})
	}
	if c.Maintenance.Repair == spec.RepairAuto {
		const inTheLastDay = `time() - max by (target) (etcdgen_last_action_timestamp_seconds{AGENT,action="repair",result=%q}) < 86400`
		alerts = append(alerts,
			alert{"EtcdMemberRepaired", fmt.Sprintf(inTheLastDay, "success"), "", warning,
				"{{ $labels.target }} was corrupt, and has been repaired in the last day.",
				"`etcdgen history` has the evidence. Check that machine's disk and memory."},
			alert{"EtcdRepairFailed", fmt.Sprintf(inTheLastDay, "failure"), "", warning,
				"{{ $labels.target }} was found corrupt in the last day, and its repair has failed.",
				"`etcdgen history` says why. Check that machine's disk, and run `etcdgen status`."})
	}
	if !c.HasMaintenance() {
		return alerts
	}
	// The count ends with its agent, and the last action's record outlasts a power cut.
	const defragFailed = `max without (action, result, target, evidence) (` +
		`increase(etcdgen_defragmentations_total{AGENT,result="failure"}[2h]) > 0 or ` +
		`time() - etcdgen_last_action_timestamp_seconds{AGENT,action="defrag",result="failure"} < 7200)`
	return append(alerts,
		alert{"EtcdMaintenanceLockStuck", lockHeld + " > 3600", "", warning,
			"The maintenance lock has been held for {{ $value | humanizeDuration }}, so no other member reboots.",
			"`etcdgen status` names the holder. Bring it back, or run `etcdgen maintenance resume`."},
		alert{"EtcdMaintenancePaused", "max(etcdgen_maintenance_paused{AGENT}) == 1", "1d", warning,
			"Automatic reboots, defragmentation and repairs have been paused for a day.", "Run `etcdgen maintenance resume`."},
		// Longer than any weekly window makes it wait.
		alert{"EtcdRebootPending", "etcdgen_reboot_pending{AGENT} == 1", "8d", warning,
			theMember + " has waited over a week to reboot for an update.", "See `journalctl -u etcd-agent` on it for why."},
		alert{"EtcdDefragmentationFailed", defragFailed, "", warning,
			"The agent of " + theMember + " could not defragment a member.",
			"See `journalctl -u etcd-agent` on it, and run `etcdgen doctor`."},
	)
}

func backupAlerts(c *spec.Cluster) []alert {
	if !c.UploadsBackups() {
		return nil
	}
	const snapshotAge = "time() - max(etcdgen_backup_snapshot_timestamp_seconds{AGENT} > 0" + notAhead + ")"
	return []alert{
		// With no agent to scrape there is no age, and no upload either.
		{"EtcdBackupsBehind", fmt.Sprintf("((%s) or vector(time())) > %.0f", backupAge, c.MaxBackupAge().Seconds()), "5m",
			critical, "Recent writes are not in the backups' store.", "Run `etcdgen status`, which names the cause."},
		{"EtcdBackupSnapshotOld", fmt.Sprintf("%s > %.0f", snapshotAge, c.MaxSnapshotAge().Seconds()), "5m", warning,
			"The newest snapshot in the backups' store is {{ $value | humanizeDuration }} old.",
			"See `journalctl -u etcd-agent` on the member that `etcdgen status --json` names as the uploader."},
	}
}
