//go:build linux

package day2

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	database = testbed.Database
	// etcd commits its database every 100 ms.
	severalCommits = 500 * time.Millisecond
)

// faults is the state of the machines.
type faults struct {
	// machines are all that have been in the file.
	machines    []*testbed.Machine
	partitioned []*testbed.Machine
	// restoreOver is how many clusters had served when a restore last began, or a
	// majority lost its data. Until one more serves, a restore is fair advice.
	restoreOver int
}

func (h *history) restoreIsDue() bool { return len(h.clients.served()) <= h.restoreOver }

func (h *history) isReachable(m *testbed.Machine) bool {
	return m.IsOn() && !slices.Contains(h.partitioned, m)
}

// reachable lists the file's members that the operator can reach.
func (h *history) reachable() []*testbed.Machine {
	return slices.DeleteFunc(h.members(), func(m *testbed.Machine) bool { return !h.isReachable(m) })
}

// anyMember prefers one that can be reached.
func (h *history) anyMember() *testbed.Machine {
	shuffled := h.shuffled()
	return shuffled[max(slices.IndexFunc(shuffled, h.isReachable), 0)]
}

func (h *history) shuffled() []*testbed.Machine {
	members := h.members()
	h.dice.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

func (h *history) powerOff(machines ...*testbed.Machine) {
	h.logf("power off: %s", machineNames(machines))
	testbed.PowerOff(machines...)
	h.updateRoutes()
}

func (h *history) powerOn(machines ...*testbed.Machine) {
	h.logf("power on: %s", machineNames(machines))
	testbed.PowerOn(machines...)
	h.updateRoutes()
}

func (h *history) partition(machines ...*testbed.Machine) {
	h.logf("partition: %s", machineNames(machines))
	h.bed.Partition(machines...)
	h.partitioned = append(h.partitioned, machines...)
	h.updateRoutes()
}

// heal ends every partition and power cut.
func (h *history) heal() {
	h.logf("every machine is on and connected")
	h.bed.Heal()
	h.partitioned = nil
	testbed.PowerOn(h.machines...)
	h.updateRoutes()
}

// updateRoutes spares the operator a time-out for each machine that is out of
// reach. Among themselves, the members meet silence.
func (h *history) updateRoutes() {
	commands := []string{"route flush type unreachable", "neigh flush all"}
	for _, m := range h.machines {
		if !h.isReachable(m) {
			commands = append(commands, "route replace unreachable "+m.IP.String())
		}
	}
	h.bed.Operator.Net.IP(commands...)
}

// serving lists the voters of the newest cluster that have a quorum, and counts all its voters.
func (h *history) serving() (serving []*testbed.Machine, voters int) {
	h.writeEverywhere()
	served := h.clients.served()
	for _, m := range h.reachable() {
		v, err := h.clients.view(m)
		if err == nil && v.cluster == served[len(served)-1] && slices.Contains(v.voters, m.Name) &&
			!m.Exists(member.HoldFile) {
			serving, voters = append(serving, m), max(voters, len(v.voters))
		}
	}
	return serving, voters
}

// makeWhole recovers from the faults so far, unless every member serves.
func (h *history) makeWhole() {
	if serving, voters := h.serving(); len(serving) != len(h.members()) || voters != len(serving) {
		h.recover()
	}
}

// spareMember returns a member whose data raft can do without. If the faults so
// far leave none, the operator recovers from them first.
func (h *history) spareMember() *testbed.Machine {
	victim := pick(h.dice, h.members())
	serving, voters := h.serving()
	others := slices.DeleteFunc(serving, func(m *testbed.Machine) bool { return m == victim })
	if len(others) <= voters/2 {
		h.recover()
	}
	return victim
}

// wipe reinstalls machines from the user-data of the latest render.
func (h *history) wipe(machines ...*testbed.Machine) {
	h.logf("wipe: %s", machineNames(machines))
	testbed.Wipe(machines...)
	for _, m := range machines {
		m.UserData = nil
	}
	h.powerOn(machines...)
}

// damage overwrites the start of the files that match a pattern, during a power cut.
func (h *history) damage(m *testbed.Machine, pattern string) {
	h.powerOff(m)
	h.noteDamage(m)
	h.logf("damage: %d files %s of %s", m.Damage(pattern, 0), pattern, m.Name)
	h.powerOn(m)
}

// rot changes the canary in a running member's database, where no checksum covers it. It tries
// until the member serves the damage, since a commit may write a small database anew from memory.
func (h *history) rot(m *testbed.Machine) {
	h.logf("rot: the database of %s", m.Name)
	h.noteDamage(m)
	must.Succeed(h.t, within(bootLimit, func() error {
		m.Rot(canaryValue, strings.ToUpper(canaryValue))
		time.Sleep(severalCommits)
		return h.clients.call(m, canaryIsDamaged)
	}))
}

// canaryIsDamaged reads outside the clients' history, where the damage would not be linearizable.
func canaryIsDamaged(ctx context.Context, connection *grpc.ClientConn) error {
	reply, err := pb.NewKVClient(connection).Range(ctx, &pb.RangeRequest{Key: []byte(canary)})
	if err == nil && (len(reply.Kvs) == 0 || string(reply.Kvs[0].Value) == canaryValue) {
		return errors.New("the canary is not damaged")
	}
	return err
}

// withFullDisk leaves no room in etcdgen's directory on the data disk while do runs.
// etcd goes on, as it does for as long as the files that it has reserved last.
func (h *history) withFullDisk(m *testbed.Machine, do func()) {
	h.logf("the disk of %s is full", m.Name)
	m.MustRun("sh", "-ec", `mkdir -p "$0" /run/kept
		find "$0" -maxdepth 1 -type f -exec cp -p {} /run/kept \;
		mount -t tmpfs -o size=1m,mode=755 tmpfs "$0"
		cp -a /run/kept/. "$0"; rm -r /run/kept
		cat /dev/zero >"$0/filler" || :`, member.StateDir)
	do()
	m.MustRun("sh", "-ec", `rm "$0/filler"; cp -a "$0" /run/kept; umount -l "$0"
		find "$0" -maxdepth 1 -type f -delete
		cp -a /run/kept/. "$0"; rm -r /run/kept`, member.StateDir)
	h.logf("the disk of %s has room again", m.Name)
}

func machineNames(machines []*testbed.Machine) string {
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	return strings.Join(names, ",")
}
