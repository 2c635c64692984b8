//go:build linux

package ops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// A jsonPlan has the fields that the manual names.
type jsonPlan struct {
	Pending bool
	Steps   []struct {
		Kind, Restart                 string
		Members, Write, Remove, Units []string
	}
	Reinstalls []struct {
		Member  string
		Reasons []string
	}
}

// inAnyOrder is for comparing, since only the real cluster has a leader.
func (p jsonPlan) inAnyOrder() string {
	lines := []string{fmt.Sprint(p.Pending, p.Reinstalls)}
	for _, step := range p.Steps {
		slices.Sort(step.Remove)
		lines = append(lines, fmt.Sprint(step))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (c cluster) decode(status int, line string, into any) {
	c.T.Helper()
	result := c.Run(line)
	if result.Status != status {
		c.T.Fatalf("%s: exit status %d, want %d\n%s%s", line, result.Status, status, result.Stdout, result.Stderr)
	}
	must.Succeed(c.T, json.Unmarshal([]byte(result.Stdout), into))
}

func TestDiffSaysWhatApplyThenDoes(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	c.Expect(0, "apply FILE --check", nothingToDo)
	const option, limits = "etcd: {options: {snapshot-count: 5000}}", "clients: [{name: app, write: [/app/]}]"
	c.saveButane(greeter("hello", keepsRunning))
	for _, edit := range [][]string{
		{option, "backups: {}", "agent: {}"},
		{option, "network: {cidr: 10.20.0.0/24, firewall: false}", limits, withButane},
		{option, "kernelArguments: [quiet]"},
	} {
		c.Operator.MustRun("cp", "cluster.yaml", "old.yaml")
		c.Render(withoutAgents(3, edit...))
		var predicted struct{ Plan jsonPlan }
		var checked, applied jsonPlan
		c.decode(3, "diff old.yaml FILE --json", &predicted)
		c.decode(3, "apply FILE --check --json", &checked)
		restarted := c.restarts(c.Members()...)
		c.decode(0, "apply FILE --yes --json", &applied)
		for _, plan := range []jsonPlan{checked, applied} {
			if got, want := plan.inAnyOrder(), predicted.Plan.inAnyOrder(); got != want {
				t.Errorf("%v: apply plans\n%s\nand diff said\n%s", edit, got, want)
			}
		}
		var want []*testbed.Machine
		for _, step := range predicted.Plan.Steps {
			for _, name := range step.Members {
				if step.Restart == "yes" {
					want = append(want, c.Machine(name))
				}
			}
		}
		restarted(want...)
	}
	c.Expect(3, "apply FILE --check", nothingToDo, "needs a reinstall")
	c.powerOff(c.Machine("etcd-3"))
	c.Expect(1, "apply FILE --check", "etcd-3 cannot be reached")
}
