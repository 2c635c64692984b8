package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func rulesOf(settings string) Rules {
	const head = "name: c\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}, {name: b}, {name: c}]\n"
	return NewRules(must.Get(spec.Parse("c.yaml", []byte(head+settings))))
}

func TestPromtoolPassesTheRulesUnitTests(t *testing.T) {
	netlab.Need(t, "promtool")
	runUnitTests(t, rulesOf("etcd: {metricsPort: 2381}\nupdates: {strategy: lock}"), "testdata/rules_test.yaml")

	rules := rulesOf("backups: {every: 1h, to: s3://bucket, encryptTo: []}")
	rules.Groups[0].Rules = slices.DeleteFunc(rules.Groups[0].Rules, func(r rule) bool {
		return !strings.HasPrefix(r.Alert, "EtcdBackup")
	})
	runUnitTests(t, rules, "testdata/backup_rules_test.yaml")
}

func runUnitTests(t *testing.T, rules Rules, file string) {
	dir, tests := t.TempDir(), must.Get(os.ReadFile(file))
	for _, r := range rules.Groups[0].Rules {
		if !strings.Contains(string(tests), `alertname="`+r.Alert+`"`) || r.Annotations.Remedy == "" {
			t.Errorf("%s has no test, or no remedy", r.Alert)
		}
	}
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), must.Get(yaml.Marshal(rules)), 0o644),
		os.WriteFile(filepath.Join(dir, "test.yaml"), tests, 0o644))
	if out, err := exec.Command("promtool", "test", "rules", filepath.Join(dir, "test.yaml")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestRulesReadOnlyTheJobsThatExist(t *testing.T) {
	for settings, missing := range map[string]string{
		"agent: {}": `job="etcd-c"`, "etcd: {metricsPort: 2381}\nupdates: {strategy: staggered}": `job="agent-c"`,
	} {
		text := string(must.Get(yaml.Marshal(rulesOf(settings))))
		if strings.Contains(text, missing) || !strings.Contains(text, "EtcdNoQuorum") {
			t.Errorf("with %s the rules are:\n%s", settings, text)
		}
	}
}
