//go:build linux

package day2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	// adviceLimit is how long the operator goes on. Only a failing history uses it up.
	adviceLimit = 4 * time.Minute
	// bootLimit is how long members may take to serve when nothing is wrong with them.
	bootLimit   = 90 * time.Second
	statusPause = 2 * time.Second
	// triesPerCommand is how often one command may be followed by the same status before that is a circle.
	triesPerCommand = 4
)

// report is `status --json` as a script would read it.
type report struct {
	Healthy bool
	Behind  generation
	Faults  []struct {
		Member, Cause string
		Command       []string
	}
}

type generation struct {
	Number int
	Digest string
}

func (r report) String() string {
	text := fmt.Sprint("healthy: ", r.Healthy)
	if r.Behind.Number > 0 {
		text += fmt.Sprint(", behind generation ", r.Behind.Number)
	}
	for _, fault := range r.Faults {
		text += fmt.Sprintf("\n  %s: %s %q", fault.Member, fault.Cause, fault.Command)
	}
	return text
}

func (r report) commands() (commands [][]string) {
	for _, fault := range r.Faults {
		if len(fault.Command) > 0 {
			commands = append(commands, fault.Command)
		}
	}
	return commands
}

func (h *history) status() (r report) {
	h.t.Helper()
	result := h.bed.Operator.Run("etcdgen", "status", file, "--json", "--timeout", "6s")
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil || r.Healthy != (result.Status == 0) {
		h.require(adviceHeals, fmt.Errorf("status exits with %d\n%s%s", result.Status, result.Stdout, result.Stderr))
	}
	// Where status asks a person whose values are wrong, that person would find the damage.
	for i, fault := range r.Faults {
		if strings.Contains(fault.Cause, "may have copied") && len(h.damaged[h.bed.Machine(fault.Member)]) > 0 {
			r.Faults[i].Command = []string{"etcdgen", "member", "reset", file, fault.Member}
		}
	}
	return r
}

// recover ends the faults, follows the advice, and checks that the result is as healthy as status says.
func (h *history) recover() {
	h.t.Helper()
	h.heal()
	h.require(adviceHeals, h.followAdvice())
	h.restoreOver = 0
	h.require(adviceHeals, within(bootLimit, h.isOneCluster))
	h.checkWrites()
}

// followAdvice is an operator who knows nothing but the commands that status gives, and to catch up when it says so.
func (h *history) followAdvice() error {
	var previous report
	changed := time.Now()
	tries, repeats := map[string]int{}, map[string]int{}
	count := func(argv []string) int { return tries[strings.Join(argv, " ")] }
	for deadline := time.Now().Add(adviceLimit); ; {
		r := h.status()
		if r.String() != previous.String() {
			h.logf("status: %s", r)
			changed = time.Now()
		}
		if r.Healthy && r.Behind.Number == 0 {
			return nil
		}
		if time.Now().After(deadline) || time.Since(changed) > bootLimit {
			return fmt.Errorf("the operator has run %v, and status still says %s", tries, r)
		}
		if r.Behind.Number > 0 {
			h.catchUp(r.Behind)
			continue
		}
		// Advice counts once it is given twice, since members may only be starting. A
		// restore loses writes: where no fault calls for one, other advice has to do.
		advice := slices.DeleteFunc(r.commands(), func(argv []string) bool {
			repeated := slices.ContainsFunc(previous.commands(),
				func(other []string) bool { return slices.Equal(argv, other) })
			return !repeated || isRestore(argv) && !h.restoreIsDue()
		})
		if previous = r; len(advice) == 0 {
			time.Sleep(statusPause)
			continue
		}
		argv := slices.MinFunc(advice, func(a, b []string) int { return count(a) - count(b) })
		situation := fmt.Sprint(argv, r)
		if repeats[situation]++; repeats[situation] > triesPerCommand {
			return fmt.Errorf("the advice goes in a circle: the operator has run %v, and status says %s", tries, r)
		}
		tries[strings.Join(argv, " ")]++
		h.run(nil, unattended(argv, adviceTimeout))
		previous = report{}
	}
}

// isOneCluster asks etcd itself whether the file's members, and no others, are the voters of one cluster.
func (h *history) isOneCluster() error {
	want := slices.Sorted(strings.SplitSeq(machineNames(h.members()), ","))
	var cluster uint64
	for _, m := range h.members() {
		v, err := h.clients.view(m)
		switch {
		case err != nil:
			return err
		case !slices.Equal(v.voters, want):
			return fmt.Errorf("%s has the voters %v, not %v", m.Name, v.voters, want)
		case cluster != 0 && v.cluster != cluster:
			return fmt.Errorf("%s is in the cluster %x, and others are in %x", m.Name, v.cluster, cluster)
		}
		cluster = v.cluster
	}
	return nil
}

// checkWrites writes through each member, and reads all its keys into the clients' history.
func (h *history) checkWrites() {
	h.t.Helper()
	for _, m := range h.members() {
		var values map[string]string
		h.require(healthyIsTrue, within(bootLimit, func() (err error) {
			if err = h.clients.writeNewKey(m); err == nil {
				values, err = h.clients.readAll(m)
			}
			return err
		}))
		// A canary that is missing is a lost write, and is reported as one.
		if value, found := values[canary]; found && value != canaryValue {
			h.require(healthyIsTrue, fmt.Errorf("%s serves the damaged value %q", m.Name, value))
		}
	}
}

// checkReboot reboots all members at once, so that none can lean on the others, and runs no command but status.
func (h *history) checkReboot() {
	h.t.Helper()
	h.powerOff(h.members()...)
	h.powerOn(h.members()...)
	h.require(healthyIsTrue, within(bootLimit, h.isOneCluster))
	h.require(healthyIsTrue, within(bootLimit, func() error {
		if r := h.status(); !r.Healthy {
			return fmt.Errorf("after the reboot, status says %s", r)
		}
		return nil
	}))
	h.clients.stop()
	h.checkWrites()
	h.checkCertificates()
}

// checkRevokedClients presents certificates of revoked CAs to the members that have dropped them.
func (h *history) checkRevokedClients() {
	h.t.Helper()
	for _, m := range h.members() {
		for _, authority := range h.ledger.members[m.Name].dropped {
			h.require(neverOlderCerts, h.isShutOut(m, authority))
		}
	}
}

func (h *history) isShutOut(m *testbed.Machine, authority string) error {
	admin := slices.IndexFunc(h.roll.all, func(c *credential) bool { return c.holder == spec.Admin && c.authority == authority })
	if admin < 0 {
		return nil // the CA was dropped before it had issued any
	}
	connection, err := h.clients.dial(m, h.roll.all[admin].pair, h.roots)
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(h.t.Context(), bootLimit)
	defer cancel()
	if _, err := pb.NewKVClient(connection).Range(ctx, &pb.RangeRequest{Key: []byte(canary)}); err == nil {
		return errors.New(m.Name + " serves a client of the revoked CA " + authority)
	}
	h.logf("%s refuses a client of the revoked CA", m.Name)
	return nil
}

func (h *history) checkClientsHistory() {
	h.t.Helper()
	operations := h.clients.operations
	survivor := operations[len(operations)-1].cluster
	h.require(linearizable, checkLinearizable(operations, h.restores, survivor))
	h.logf("%d operations on %d clusters are linearizable", len(operations), len(h.clients.served()))
}
