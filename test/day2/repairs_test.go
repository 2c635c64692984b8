//go:build linux

package day2

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// repairs is what the history has done to the members' data and to their agents.
type repairs struct {
	// damaged has the times at which a machine's data was.
	damaged map[*testbed.Machine][]time.Time
	// killer is nil while the agents are left alone.
	killer   *rand.Rand
	nextKill time.Time
}

func (h *history) noteDamage(m *testbed.Machine) { h.damaged[m] = append(h.damaged[m], time.Now()) }

// mayKillAgent is called wherever the history waits, and kills one every few seconds.
func (h *history) mayKillAgent() {
	if h.killer == nil || time.Now().Before(h.nextKill) {
		return
	}
	h.nextKill = time.Now().Add(5*time.Second + time.Duration(h.killer.Int64N(int64(30*time.Second))))
	m := pick(h.killer, h.members())
	if agent := m.AgentProcess(); agent != nil && agent.Kill() == nil {
		h.logf("killed the agent of %s", m.Name)
	}
}

// spareAgents ends the killing, and waits for the last one to be started again.
func (h *history) spareAgents() {
	const restart = 6 * time.Second
	h.killer = nil
	time.Sleep(restart)
}

// leaveItToTheAgents damages a member, and may run a command at about the time of its repair. None
// need come of it: there may be a pause, or have been a repair already.
func leaveItToTheAgents(h *history) {
	const limit = 75 * time.Second
	h.makeWhole()
	h.etcdgen("apply", file)
	h.makeWhole()
	victim := h.anyMember()
	before := strings.Count(victim.AllJournals(), movedData)
	if h.oneIn(2) {
		h.rot(victim)
	} else {
		h.damage(victim, database)
	}
	waitFor := func(limit time.Duration, text string) {
		err := within(limit, func() error {
			if h.mayKillAgent(); strings.Count(victim.AllJournals(), movedData) > before {
				return nil
			}
			return testbed.Lacks(victim.Journal(), text)
		})
		h.logf("%s has logged %q, or been repaired: %t", victim.Name, text, err == nil)
	}
	command := pick(h.dice, [][]string{{"apply", file}, {"defrag", file}, {"member", "reset", file, victim.Name}, nil})
	if command != nil {
		waitFor(15*time.Second+time.Duration(h.dice.Int64N(int64(20*time.Second))), beganRepair)
		h.etcdgen(command...)
	}
	if !slices.Contains(command, "reset") {
		waitFor(limit, "at most one repair a day")
	}
	h.recover()
}

// What a member's journal shows of a repair.
const (
	beganRepair = "etcd-agent.service: repairing this member"
	movedData   = "etcd-agent.service: its data is now in"
	joined      = "etcd-member.service: joining as a learner"
)

func (h *history) checkRepairs() {
	h.t.Helper()
	for _, m := range h.machines {
		if err := checkOnlyDamageIsRepaired(m.AllJournals(), h.damaged[m]); err != nil {
			h.require(soundDataStays, fmt.Errorf("%s: %w", m.Name, err))
		}
	}
}

// checkOnlyDamageIsRepaired fails if an agent has so much as asked to move data that has not been damaged
// since the member got it. An agent logs that first, so no kill can hide it.
func checkOnlyDamageIsRepaired(journal string, damaged []time.Time) error {
	var fresh time.Time
	for line := range strings.Lines(journal) {
		stamp, text, _ := strings.Cut(line, " ")
		at, _ := time.Parse(layout.JournalTime, stamp) // only the marks of the boots have none
		switch {
		case strings.HasPrefix(text, joined), strings.HasPrefix(text, movedData):
			fresh = at
		case strings.HasPrefix(text, beganRepair) &&
			!slices.ContainsFunc(damaged, func(t time.Time) bool { return t.After(fresh) && t.Before(at) }):
			return errors.New("its data was sound at " + line)
		}
	}
	return nil
}

func TestTheCheckOfRepairs(t *testing.T) {
	at := func(second int) time.Time { return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC) }
	line := func(second int, text string) string { return at(second).Format(layout.JournalTime) + " " + text + "\n" }
	repair := line(1, joined) + "-- boot --\n" + line(20, beganRepair) + line(21, movedData)
	for name, test := range map[string]struct {
		journal string
		damaged []time.Time
		want    string
	}{
		"no repair":                 {line(1, joined), nil, ""},
		"after damage":              {repair, []time.Time{at(10)}, ""},
		"tried again":               {line(15, beganRepair) + line(20, beganRepair), []time.Time{at(10)}, ""},
		"without damage":            {repair, nil, "was sound"},
		"before the damage":         {repair, []time.Time{at(30)}, "was sound"},
		"after a reset has come":    {repair, []time.Time{at(0)}, "was sound"},
		"twice for the same damage": {repair + line(40, beganRepair), []time.Time{at(10)}, "was sound"},
	} {
		t.Run(name, func(t *testing.T) { wantError(t, checkOnlyDamageIsRepaired(test.journal, test.damaged), test.want) })
	}
}

// The damage is done behind the history's back, so to the check a real agent moves a sound member's data.
func TestTheCheckOfRepairsSeesARealOne(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(3, withRepair))
	m := bed.Machine("etcd-2")
	testbed.PowerOff(m)
	m.Damage(database, 0)
	damaged := time.Now()
	testbed.PowerOn(m)
	m.WaitForJournal(movedData)
	if !strings.Contains(m.ReadFile(member.ActionsFile), `"action":"repair"`) {
		t.Error("the repair is not on record")
	}
	wantError(t, checkOnlyDamageIsRepaired(m.AllJournals(), nil), "was sound")
	wantError(t, checkOnlyDamageIsRepaired(m.AllJournals(), []time.Time{damaged}), "")
}

const withRepair = "maintenance: {repair: auto}"
