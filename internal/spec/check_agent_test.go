package spec

import (
	"reflect"
	"testing"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	oneOnVultr   = head + "platform: vultr\nmembers: [{name: a}]\n"
	threeOnVultr = head + "platform: vultr\nmembers: [{name: a}, {name: b}, {name: c}]\n"
)

func TestALockOrAnAgentThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		oneOnVultr + "updates: {strategy: lock}":                                 "lock needs a window",
		oneOnVultr + "updates: {strategy: lock, window: weekends}":               "is not a window",
		threeOnVultr + "updates: {strategy: staggered, window: Sat 02:00-05:00}": "is for the strategy lock",
		threeOnVultr + "agent: {metricsPort: 2380}":                              "agent.metricsPort: duplicate",
		threeOnVultr + "agent: {}\netcd: {metricsPort: 2382}":                    "is also agent.metricsPort, by default",
	} {
		wantEach(t, problemsOf(t, text), want)
	}
}

// Members keep this text, so later releases must read it.
func TestTheAgentsSettingsKeepTheirFormat(t *testing.T) {
	const stored = `{"version":1,"members":["a","b","c"],"os":"fcos","port":2382,` +
		`"reboots":true,"window":"Sat 02:00-05:00","defrag":true}` + "\n"
	c := must.Get(Parse("c.yaml",
		[]byte(threeOnVultr+"updates: {strategy: lock, window: sat 2:00-5:00}\nmaintenance: {defrag: auto}")))
	if got := c.AgentSettings(); got.Text() != stored || !reflect.DeepEqual(got, must.Get(settings.Parse([]byte(stored)))) {
		t.Error(got.Text())
	}
}

func TestDefragIsTheDefaultWhereTheAgentRunsAndItIsSafe(t *testing.T) {
	for text, want := range map[string]string{
		threeOnVultr: "auto",
		threeOnVultr + "maintenance: {defrag: off}":                                  "off",
		threeOnVultr + "updates: {strategy: staggered}":                              "no agent",
		threeOnVultr + "updates: {strategy: staggered}\nmaintenance: {repair: auto}": "auto",
		threeOnVultr + "etcd: {version: 3.5.5}":                                      "off",
		threeOnVultr + "etcd: {version: 3.5.6}":                                      "auto",
		threeOnVultr + "etcd: {version: 3.6.4}":                                      "off",
		threeOnVultr + "etcd: {version: 3.7.0}":                                      "auto",
		oneOnVultr:                                                                   "no agent",
		oneOnVultr + "agent: {}":                                                     "only when full",
		oneOnVultr + "maintenance: {defrag: auto}":                                   "auto",
	} {
		c, got := must.Get(Parse("c.yaml", []byte(text))), "no agent"
		if c.Agent != nil {
			if got = string(c.Maintenance.Defrag); c.AgentSettings().OnlyWhenFull {
				got = "only when full"
			}
			if s := c.AgentSettings(); s.UsesLock() != c.UsesLock() || s.HasMaintenance() != c.HasMaintenance() {
				t.Errorf("%s: the file and the agents disagree on the lock", text)
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
