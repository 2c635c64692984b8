//go:build linux

package day2

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// An action is something that an operator does, or that happens to a cluster. It
// must cope with whatever the earlier ones left, and its commands may fail.
type action struct {
	name string
	// weight is how often it is chosen, against the others.
	weight int
	do     func(*history)
	// then names the action that mostly follows.
	then string
}

const fromCopy = "run from an older checkout"

var actions = []action{
	{name: "edit behind, and overwrite", weight: 3, do: editBehindAndOverwrite},
	{name: "edit behind, and pull", weight: 3, do: editBehindAndPull},
	{name: "pull and edit", weight: 3, do: pullAndEdit},
	{name: "delete a client, which returns", weight: 2, do: deleteAndReturn},
	{name: "change the access", weight: 2, do: changeAccess, then: fromCopy},
	{name: "revoke", weight: 2, do: revoke, then: fromCopy},
	{name: "renew", weight: 2, do: renew, then: fromCopy},
	{name: "restore, cut off", weight: 3, do: cutOffRestore},
	{name: "abandon a majority, which returns", weight: 2, do: abandonMajority},
	{name: "run with a full disk", weight: 2, do: runWithFullDisk},
	{name: "cut the power", weight: 3, do: cutPower},
	{name: "rotate", weight: 2, do: rotate, then: fromCopy},
	{name: "lose a majority's disks", weight: 1, do: loseMajority},
	{name: "replace a member", weight: 1, do: replaceMember},
	{name: "let a value rot", weight: 1, do: rotValue, then: "restore"},
	{name: "partition", weight: 2, do: partition},
	{name: "upgrade", weight: 1, do: upgrade},
	{name: "corrupt a disk", weight: 2, do: corruptDisk},
	{name: "edit and apply", weight: 2, do: editAndApply},
	{name: "restore", weight: 1, do: restore},
	{name: "wipe", weight: 2, do: func(h *history) { h.wipe(h.spareMember()) }},
	{name: "reset", weight: 2, do: func(h *history) { h.risky("member", "reset", file, h.anyMember().Name) }},
	{name: "back up", weight: 1, do: backUp},
	{name: fromCopy, weight: 1, do: runFromCopy},
	{name: "update the systems", weight: 2, do: updateSystems},
	{name: "upload backups", weight: 2, do: uploadBackups, then: "restore from the store"},
	{name: "restore from the store", weight: 1, do: restoreFromStore},
	{name: "rewind", weight: 1, do: rewind},
	{name: "downgrade", weight: 2, do: downgrade},
	{name: "stop a member", weight: 2, do: stopMember},
	{name: "leave damage to the agents", weight: 4, do: leaveItToTheAgents},
	{name: "heal", weight: 1, do: (*history).heal},
}

func editAndApply(h *history) {
	h.keepCopy()
	h.edits++
	h.render()
	h.risky("apply", file)
}

// upgrade starts from a whole cluster that runs the file's version, so that the file never skips a series.
func upgrade(h *history) {
	if h.series == len(versions)-1 {
		editAndApply(h)
		return
	}
	h.makeWhole()
	if h.etcdgen("apply", file) {
		h.keepCopy()
		h.series++
		h.render()
		h.risky("apply", file)
	}
}

func renew(h *history) {
	if h.changeSecrets("renew") {
		h.risky("apply", file)
	}
}

// rotate takes two steps, or all that are left.
func rotate(h *history) {
	h.makeWhole()
	for steps := 2 + h.dice.IntN(2); steps > 0 && h.changeSecrets("rotate"); steps-- {
		if steps == 1 || h.phase == "steady" {
			h.risky("apply", file)
			return
		}
		h.etcdgen("apply", file)
	}
}

// runFromCopy mostly takes the latest copy, which is the hardest to tell from the current checkout.
func runFromCopy(h *history) {
	if len(h.copies) == 0 {
		renew(h)
	}
	old := h.copies[len(h.copies)-1].file()
	if h.oneIn(3) {
		old = pick(h.dice, h.copies).file()
	}
	switch h.dice.IntN(6) {
	case 0:
		h.etcdgen("member", "reset", old, h.anyMember().Name)
	case 1:
		h.etcdgen(h.restoreCommand(old)...)
	default:
		h.etcdgen("apply", old)
	}
}

// replaceMember prunes before the new machine is up, and sometimes again after.
func replaceMember(h *history) {
	h.makeWhole()
	editMembers(h)
	h.render()
	h.risky("apply", file, "--prune")
	h.powerOn(h.machines[len(h.machines)-1])
	if h.oneIn(2) {
		h.risky("apply", file, "--prune")
	}
}

func backUp(h *history) {
	path := fmt.Sprintf("backup-%d.db", len(h.backups)+1)
	if h.etcdgen("backup", file, "--to", path) {
		h.backups = append(h.backups, path)
	}
}

// restoreCommand restores from a backup or a member, and abandons those that are out of reach.
func (h *history) restoreCommand(file string) []string {
	source := []string{"--from-member", h.anyMember().Name}
	// With a quorum, --from-member is only there to be refused.
	fromMember := h.oneIn(2) && (h.oneIn(4) || len(h.reachable()) <= len(h.members())/2)
	if !fromMember {
		if len(h.backups) == 0 {
			backUp(h)
		}
		if len(h.backups) > 0 {
			source = []string{"--from", pick(h.dice, h.backups)}
		}
	}
	return h.restoreFrom(file, source...)
}

func (h *history) restoreFrom(file string, source ...string) []string {
	args := append([]string{"restore", file}, source...)
	for _, m := range h.members() {
		if !h.isReachable(m) {
			args = append(args, "--abandon", m.Name)
		}
	}
	return args
}

func restore(h *history) { h.etcdgen(h.restoreCommand(file)...) }

// cutOffRestore strikes at one of a restore's three stages, as the members' disks show them.
func cutOffRestore(h *history) {
	args := h.restoreCommand(file)
	anyMember := func(test func(*testbed.Machine) bool) bool { return slices.ContainsFunc(h.reachable(), test) }
	held := func(m *testbed.Machine) bool { return m.Exists(member.HoldFile) }
	wasHeld := map[*testbed.Machine]bool{}
	stages := []struct {
		name    string
		reached func(*testbed.Machine) bool
	}{
		{"once a member was held", held},
		{"once data was moved", func(m *testbed.Machine) bool { return held(m) && !m.Exists(member.EtcdData) }},
		{"once a member was released", func(m *testbed.Machine) bool {
			wasHeld[m] = wasHeld[m] || held(m)
			return wasHeld[m] && !held(m)
		}},
	}
	stage := pick(h.dice, stages)
	h.interrupted(h.interruption(stage.name, func(int) bool { return anyMember(stage.reached) },
		100*time.Millisecond), args...)
	if h.oneIn(2) {
		h.etcdgen("restore", file, "--cancel")
	}
}

// abandonMajority restores a minority while the rest is off. Back on, the rest has a quorum of the old cluster.
func abandonMajority(h *history) {
	h.makeWhole()
	h.keepCopy()
	backUp(h)
	majority := h.shuffled()[:len(h.members())/2+1]
	h.powerOff(majority...)
	restore(h)
	h.powerOn(majority...)
	_ = within(10*time.Second, func() error { return h.clients.writeNewKey(majority[0]) }) // they may be held
}

// loseMajority leaves it to the advice to find a survivor and restore from it.
func loseMajority(h *history) {
	h.makeWhole()
	members := h.shuffled()
	lost, survivors := members[:len(members)/2+1], members[len(members)/2+1:]
	h.restoreOver = len(h.clients.served())
	h.wipe(lost...)
	if h.oneIn(2) {
		h.powerOff(survivors...)
	}
	h.recover()
}

func runWithFullDisk(h *history) {
	m := h.anyMember()
	if !h.isReachable(m) {
		h.heal()
	}
	args := []string{"member", "reset", file, m.Name}
	if !h.oneIn(3) {
		args = h.restoreCommand(file)
	}
	h.withFullDisk(m, func() { h.etcdgen(args...) })
}

// cutPower takes one member, which may stay off, or reboots several.
func cutPower(h *history) {
	victims := h.shuffled()[:1]
	if h.oneIn(3) {
		victims = h.shuffled()[:2+h.dice.IntN(len(h.members())-1)]
	}
	h.powerOff(victims...)
	if len(victims) > 1 || h.oneIn(3) {
		h.powerOn(victims...)
	}
}

// updateSystems has every machine ask to reboot. One that may is left off, for whatever comes next.
func updateSystems(h *history) {
	if h.isStaggered || h.isEmbedded && !h.asksForLock {
		h.keepCopy()
		h.isStaggered, h.asksForLock = false, h.isEmbedded
		h.render()
	}
	h.risky("apply", file)
	if h.oneIn(4) {
		h.etcdgen("maintenance", pick(h.dice, []string{"pause", "resume"}), file)
	}
	var rebooting []*testbed.Machine
	for _, m := range h.shuffled() {
		if m.IsOn() {
			granted, reply := m.AskFleetLock(testbed.PreReboot)
			if h.logf("%s asks to reboot: %t %s", m.Name, granted, reply); granted {
				rebooting = append(rebooting, m)
			}
		}
	}
	if len(rebooting) > 1 || len(rebooting) == 1 && len(h.reachable()) < len(h.members()) {
		h.t.Fatalf("%s may reboot, with %s within reach", machineNames(rebooting), machineNames(h.reachable()))
	}
	h.powerOff(rebooting...)
}

func partition(h *history) { h.partition(h.shuffled()[:1+h.dice.IntN(len(h.members())/2)]...) }

func corruptDisk(h *history) {
	h.damage(h.spareMember(), pick(h.dice, []string{database, member.EtcdData + "/wal/*.wal"}))
}

// rotValue recovers at once: a member that joined meanwhile might copy the damage, and outvote the sound data.
func rotValue(h *history) {
	h.makeWhole()
	h.rot(h.anyMember())
	backUp(h)
	h.recover()
}
