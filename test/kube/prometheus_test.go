//go:build linux

package kube_test

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// renderedQueries are those of the rules and of the dashboard.
func renderedQueries(t *testing.T, bed *testbed.Bed) (queries []string) {
	type expression struct{ Expr string }
	var rules struct {
		Groups []struct{ Rules []expression }
	}
	var dashboard struct {
		Panels []struct{ Targets []expression }
	}
	must.Succeed(t, yaml.Unmarshal([]byte(read(t, bed.Out("prometheus-rules.yaml"))), &rules),
		json.Unmarshal([]byte(read(t, bed.Out("grafana-dashboard.json"))), &dashboard))
	for _, rule := range rules.Groups[0].Rules {
		queries = append(queries, rule.Expr)
	}
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets[0].Expr)
	}
	return queries
}

// recordFailedDefrag is for the series that exists only after one.
func recordFailedDefrag(m *testbed.Machine) {
	action := member.AgentAction{Kind: member.Defragmented, Member: m.Name, By: m.Name, At: time.Now(), Error: member.Unfinished}
	m.MustRun("systemctl", "stop", "etcd-agent")
	// Only the machine sees a data disk that has a size.
	m.MustRun("sh", "-c", `printf %s "$1" >"$0" && chmod 644 "$0"`, member.ActionsFile, member.ActionLog{}.With(action).Text())
	m.MustRun("systemctl", "start", "etcd-agent")
}

func TestPrometheusHasEveryMetricOfTheRulesAndTheDashboard(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.5.36", "3.6.17", "3.7.4"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			install := lend(t, "prometheus")
			bed := testbed.New(t, testbed.Config(1, "etcd: {metricsPort: 2381, version: "+version+"}",
				"maintenance: {defrag: auto}"))
			bed.Members()[0].LimitDataDisk("768m")
			bed.Boot()
			recordFailedDefrag(bed.Members()[0])
			install(bed.Operator)
			bed.Operator.WriteFile("/etc/prometheus.yml", "global: {scrape_interval: 1s}\nrule_files: ["+
				bed.Out("prometheus-rules.yaml")+"]\n"+read(t, bed.Out("prometheus.yaml")), 0o644)
			background(t, bed.Operator, "prometheus", "--config.file=/etc/prometheus.yml",
				"--storage.tsdb.path=/var/tmp/data", "--web.listen-address=127.0.0.1:9090")
			await := func(query, text string) {
				bed.Eventually(query, func() error {
					reply := bed.Operator.Run("curl", "-sS", "http://127.0.0.1:9090/api/v1/query",
						"--data-urlencode", "query="+query)
					if !strings.Contains(reply.Stdout, text) {
						return errors.New(reply.Stdout + reply.Stderr)
					}
					return nil
				})
			}
			queries := renderedQueries(t, bed)
			selectors := regexp.MustCompile(`\w+\{[^}]*\}`).FindAllString(strings.Join(queries, " "), -1)
			if len(selectors) < len(queries) {
				t.Fatalf("found %d metrics in %d queries", len(selectors), len(queries))
			}
			for _, selector := range selectors {
				await(selector, `"member":"etcd-1"`)
			}
			for _, query := range queries {
				await(query, `"status":"success"`)
			}
		})
	}
}
