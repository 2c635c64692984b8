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
