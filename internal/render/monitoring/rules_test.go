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
	runUnitTests(t, rulesOf("etcd: {metricsPort: 2381}\nupdates: {strategy: lock}\nmaintenance: {repair: auto}"),
		"rules_test.yaml", "week_rules_test.yaml")

	rules := rulesOf("backups: {every: 1h, to: s3://bucket, encryptTo: []}")
	rules.Groups[0].Rules = slices.DeleteFunc(rules.Groups[0].Rules, func(r rule) bool {
		return !strings.HasPrefix(r.Alert, "EtcdBackup") && r.Alert != "EtcdLocalSnapshotFailed"
	})
	runUnitTests(t, rules, "backup_rules_test.yaml")
}

func runUnitTests(t *testing.T, rules Rules, files ...string) {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS("testdata")),
		os.WriteFile(filepath.Join(dir, "rules.yaml"), must.Get(yaml.Marshal(rules)), 0o644))
	var tests string
	for _, file := range files {
		tests += string(must.Get(os.ReadFile(filepath.Join(dir, file))))
	}
	for _, r := range rules.Groups[0].Rules {
		if !strings.Contains(tests, `alertname="`+r.Alert+`"`) || r.Annotations.Remedy == "" {
			t.Errorf("%s has no test, or no remedy", r.Alert)
		}
	}
	promtool := exec.Command("promtool", append([]string{"test", "rules"}, files...)...)
	promtool.Dir = dir
	if out, err := promtool.CombinedOutput(); err != nil {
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
