//go:build linux

package kube_test

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestPrometheusScrapesAMember(t *testing.T) {
	t.Parallel()
	install := lend(t, "prometheus")
	bed := testbed.Start(t, testbed.Config(1, "etcd: {metricsPort: 2381}"))
	install(bed.Operator)
	bed.Operator.WriteFile("/etc/prometheus.yml",
		"global: {scrape_interval: 1s}\n"+read(t, bed.Out("prometheus.yaml")), 0o644)
	background(t, bed.Operator, "prometheus", "--config.file=/etc/prometheus.yml", "--storage.tsdb.path=/var/tmp/data",
		"--web.listen-address=127.0.0.1:9090")
	bed.Eventually("a sample from the member", succeeds(bed.Operator, "bash", "-c",
		`curl -sS http://127.0.0.1:9090/api/v1/query --data-urlencode 'query=etcd_server_has_leader{job="etcd-test",member="etcd-1"} == 1' | grep etcd-1.etcd.test:2381`))
}
