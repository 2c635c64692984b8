//go:build linux

package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

var seeds = flag.Int("seeds", 1, "how many random histories TestSoak plays")

// A seed fixes the faults and the pauses between them. Where in its work a fault
// finds a member is up to the machine, so a failure may take a few runs to recur.
func TestSoak(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			version := []string{"3.6.17", "3.7.4", "3.5.36"}[seed%3]
			s := soak{
				t:     t,
				bed:   testbed.New(t, metal(false, []int{1, 2, 3}, "etcd: {version: "+version+"}")),
				dice:  rand.New(rand.NewPCG(uint64(seed), 0)),
				wiped: map[*testbed.Machine]int{},
			}
			s.play()
		})
	}
}

type soak struct {
	t    *testing.T
	bed  *testbed.Bed
	dice *rand.Rand
	// wiped is how long a machine's journals were at its last wipe.
	wiped map[*testbed.Machine]int
}

func (s *soak) play() {
	members := s.bed.Members()
	writer := writecheck.Start(s.bed.Client(), 100*time.Millisecond)
	defer writer.Stop()

	// The first faults meet a cluster that is being founded, the rest a whole one.
	for _, i := range s.dice.Perm(len(members)) {
		testbed.PowerOn(members[i])
		s.pause()
	}
	for range 2 {
		for range 5 {
			s.fault()
			s.pause()
		}
		s.t.Log("heal")
		s.bed.Heal()
		testbed.PowerOn(members...)
		s.bed.WaitForVoters(members...)
		for _, m := range members {
			m.WaitForJournal(voter)
		}
		s.bed.WaitForWrite(writer)
		s.bed.CheckWrites(writer, members...)
		checkOneCluster(s.t, members...)
	}
	checkNoShellErrors(s.t, members...)
	writer.Stop()
	if s.dice.IntN(4) == 0 {
		s.loseTheQuorum()
	}
}

func (s *soak) pause() { time.Sleep(time.Duration(s.dice.IntN(1500)) * time.Millisecond) }

func (s *soak) fault() {
	members := s.bed.Members()
	m := members[s.dice.IntN(len(members))]
	kind := []string{"start", "heal", "kill", "reboot", "reboot all", "wipe", "wipe", "wipe", "partition"}[s.dice.IntN(9)]
	if kind == "wipe" && !s.canSpare(m) {
		kind = "reboot"
	}
	s.t.Log(kind, m.Name)
	switch kind {
	case "start":
		testbed.PowerOn(members...)
	case "heal":
		s.bed.Heal()
	case "kill":
		testbed.PowerOff(m)
	case "reboot":
		testbed.PowerOff(m)
		testbed.PowerOn(m)
	case "reboot all":
		testbed.PowerOff(members...)
		testbed.PowerOn(members...)
	case "wipe":
		testbed.Wipe(m)
		s.wiped[m] = len(m.AllJournals())
		testbed.PowerOn(m)
	case "partition":
		s.bed.Partition(m)
	}
}

// canSpare cuts a machine's power, and reports whether raft promises to survive
// the loss of its disk: it has no data, or both others vote with theirs.
func (s *soak) canSpare(m *testbed.Machine) bool {
	testbed.PowerOff(m)
	for _, other := range s.bed.Members() {
		if other != m && !strings.Contains(other.AllJournals()[s.wiped[other]:], voter) {
			return !m.Exists(walDir)
		}
	}
	return true
}

// loseTheQuorum wipes two members, with the third in reach or not.
func (s *soak) loseTheQuorum() {
	order, members := s.dice.Perm(3), s.bed.Members()
	one, other, survivor := members[order[0]], members[order[1]], members[order[2]]
	s.t.Log("wipe all but", survivor.Name)
	testbed.Wipe(one, other)
	message := noMajority
	if s.dice.IntN(2) == 0 {
		s.bed.Partition(survivor)
		message = survivor.Name + " does not answer"
	}
	countRounds(one, other)
	testbed.PowerOn(one, other)
	checkWaits(s.t, s.bed, one, message)
	checkWaits(s.t, s.bed, other, message)
}
