package agent

import (
	"os"
	"slices"

	"github.com/cloudflare/cfssl/helpers"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// metrics are what etcd's own lack. They are read ahead, so a scrape asks etcd nothing.
type metrics struct {
	registry *prometheus.Registry

	serving, lockTaken, paused, rebootPending prometheus.Gauge
	snapshotFailed                            prometheus.Gauge
	diskFree, diskNeeded                      *prometheus.GaugeVec
	alarms, expiry                            *prometheus.GaugeVec
	lastAction                                *prometheus.GaugeVec
	defrags, actions                          *prometheus.CounterVec
}

func newMetrics(version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge { return gauges(name, help).WithLabelValues() }
	gauges("etcdgen_agent_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	m := &metrics{
		registry: registry,
		serving:  gauge("etcdgen_member_serving", "1 if this member votes, and a majority has confirmed a read through it."),
		lockTaken: gauge("etcdgen_maintenance_lock_taken_timestamp_seconds",
			"When the maintenance lock was taken, or 0 if it is free."),
		paused:         gauge("etcdgen_maintenance_paused", "1 if automatic maintenance is paused."),
		rebootPending:  gauge("etcdgen_reboot_pending", "1 if this machine waits to reboot for an update."),
		snapshotFailed: gauge("etcdgen_local_snapshot_failed", "1 if the last scheduled snapshot on this member has failed."),
		diskFree:       gauges("etcdgen_data_disk_free_bytes", "The free space on the file system of etcd's data."),
		diskNeeded: gauges("etcdgen_data_disk_needed_bytes",
			"The free space that etcd needs to defragment its database, and for its next log files."),
		alarms: gauges("etcdgen_alarm_active", "1 if etcd has raised the alarm.", "alarm"),
		expiry: gauges("etcdgen_certificate_expiry_timestamp_seconds",
			"When the certificate on this member expires.", "certificate"),
		defrags: with.NewCounterVec(prometheus.CounterOpts{
			Name: "etcdgen_defragmentations_total", Help: "The defragmentations that this agent has started.",
		}, []string{"result"}),
		actions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "etcdgen_actions_total", Help: "What this agent has done by itself.",
		}, []string{"action", "result"}),
		lastAction: gauges("etcdgen_last_action_timestamp_seconds",
			"When this agent last did that, or heard of a repair.", "action", "result", "target", "evidence"),
	}
	// A rule can only see a rise from a series that was there before.
	for _, result := range []string{success, failure} {
		m.defrags.WithLabelValues(result)
		for _, kind := range member.ActionKinds() {
			m.actions.WithLabelValues(string(kind), result)
		}
	}
	return m
}

const success, failure = "success", "failure"

func result(err error) string {
	if err != nil {
		return failure
	}
	return success
}

// setLastAction keeps one series for each kind, and the last failed defragmentation, whose alert outlasts the next attempt.
func (m *metrics) setLastAction(action member.AgentAction) {
	outcome := success
	if action.Error != "" {
		outcome = failure
	}
	replaced := prometheus.Labels{"action": string(action.Kind)}
	if action.Kind == member.Defragmented {
		replaced["result"] = outcome
	}
	m.lastAction.DeletePartialMatch(replaced)
	m.lastAction.WithLabelValues(string(action.Kind), outcome, action.Member, action.Evidence).Set(float64(action.At.Unix()))
}

// flag is the value of a gauge that is either on or off.
func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// setSession also takes one that has failed to open.
func (m *metrics) setSession(s *session) {
	// Under an alarm, only the disk may have the pause.
	if s.self.Quorate {
		m.paused.Set(flag(s.lock.Pause != nil || readPause() != nil))
	}
	m.setMember(s.self)
}

func (m *metrics) setMember(answer health.Answer) {
	m.serving.Set(flag(answer.Quorate))
	for _, kind := range []string{health.NoSpace, health.Corrupt} {
		isKind := func(alarm observed.Alarm) bool { return alarm.Kind == kind }
		m.alarms.WithLabelValues(kind).Set(flag(slices.ContainsFunc(answer.Alarms(), isKind)))
	}
	// What it saw of the lock is out of date, and the other members tell.
	if !answer.Quorate {
		m.lockTaken.Set(0)
		m.paused.Set(0)
	}
}

func (m *metrics) setLock(lock clusterlock.State) {
	if lock.Holder == nil {
		m.lockTaken.Set(0)
	} else {
		m.lockTaken.Set(float64(lock.Holder.Since.Unix()))
	}
}

// readDisk gives no series for a file system without a size.
func (m *metrics) readDisk() {
	m.snapshotFailed.Set(flag(exists(member.SnapshotFailureFile) && exists(member.SnapshotTimer)))
	if d, known := measureDisk(); known {
		m.diskFree.WithLabelValues().Set(float64(d.free))
		m.diskNeeded.WithLabelValues().Set(float64(d.needed()))
	}
}

// readCertificates gives the earliest date in each file. One that cannot be read has no series.
func (m *metrics) readCertificates() {
	for name, path := range map[string]string{"ca": member.CACert, "server": member.ServerCert, "peer": member.PeerCert} {
		text, _ := os.ReadFile(path) // the journal says why this member does not serve
		if chain, err := helpers.ParseCertificatesPEM(text); err == nil && len(chain) > 0 {
			m.expiry.WithLabelValues(name).Set(float64(helpers.ExpiryTime(chain).Unix()))
		} else {
			m.expiry.DeleteLabelValues(name)
		}
	}
}
