//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAWipedFirstMemberThatIsCutOffWaits(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3))
	first, second, third := three(bed)
	writer, unchanged := bed.StartWriter(), watchLiving(t, bed, second)

	testbed.Wipe(first)
	bed.Partition(first)
	countRounds(first)
	testbed.PowerOn(first)
	checkWaits(t, bed, first, noConsent, "etcd-2 does not answer", "etcd-3 does not answer")
	bed.WaitForWrite(writer)
	unchanged()

	bed.Heal()
	bed.WaitForVoters(first, second, third)
	bed.CheckWrites(writer, first, second, third)
	checkOneCluster(t, first, second, third)
}

func TestNewMembersThatCannotReachTheOldOneWait(t *testing.T) {
	t.Parallel()
	// A new member comes first in the list, and so is one that might found.
	bed := testbed.Start(t, metal(false, []int{3}))
	bed.Render(metal(false, []int{1, 2, 3}))
	first, second, old := three(bed)
	writer, unchanged := bed.StartWriter(), watchLiving(t, bed, old)

	bed.Partition(first, second)
	countRounds(first, second)
	testbed.PowerOn(first, second)
	checkWaits(t, bed, second, "only etcd-1 may found one", "etcd-3 does not answer")
	checkWaits(t, bed, first, noConsent, "etcd-3 does not answer")
	unchanged()

	bed.Heal()
	bed.WaitForVoters(first, second, old)
	bed.CheckWrites(writer, first, second, old)
	checkOneCluster(t, first, second, old)
}

func TestTwoOfThreeWipedWaitForARestore(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3))
	first, second, survivor := three(bed)
	unchanged := watchLiving(t, bed, survivor)

	testbed.Wipe(first, second)
	countRounds(first, second)
	testbed.PowerOn(first, second)
	checkWaits(t, bed, first, noMajority, "etcdgen restore")
	checkWaits(t, bed, second, noMajority, "etcdgen restore")
	unchanged()

	testbed.PowerOff(survivor)
	checkWaits(t, bed, first, noConsent, "etcd-3 does not answer")
	checkOneCluster(t, first, second, survivor)
}

func TestATwinEvictsNobody(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"of the only member": 1, "of one of three": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, embedded(size))
			living, duplicate := bed.Machine("etcd-1"), bed.AddMachine("duplicate", "etcd-1")
			writer, unchanged := bed.StartWriter(), watchLiving(t, bed, living)
			countRounds(duplicate)
			testbed.PowerOn(duplicate)
			checkWaits(t, bed, duplicate, notMyName, "etcd-1 is "+living.IP.String()+" in DNS")

			// With a record for each machine, etcd's own check admits both.
			bed.SetRecord(living.Host, living.IP, duplicate.IP)
			checkWaits(t, bed, duplicate, notMyName)

			if size > 1 {
				// Only the duplicate believes that the name is its own.
				bed.SetRecord(living.Host, living.IP)
				duplicate.WriteFile("/etc/hosts", duplicate.IP.String()+" "+duplicate.Host+"\n", 0o644)
				checkWaits(t, bed, duplicate, "etcd-2 refuses this member", "etcd-3 refuses this member")
			}
			unchanged()
			bed.CheckWrites(writer, living)
			checkOneCluster(t, append(bed.Members(), duplicate)...)
		})
	}
}

func TestFoundingNeedsAgreement(t *testing.T) {
	t.Parallel()
	const disagrees = "etcd-2 has another member list or etcd.bootstrap"
	two := metal(false, []int{1, 2})
	closed := two + "etcd: {bootstrap: false}\n"
	for name, c := range map[string]struct{ first, second, message string }{
		"a longer list":           {two, metal(false, []int{1, 2, 3}), disagrees},
		"both first in their own": {two, metal(false, []int{2, 1}), disagrees},
		"bootstrap off on one":    {two, closed, disagrees},
		"bootstrap off on both":   {closed, closed, "waiting: found no cluster, and etcd.bootstrap is false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t, c.second)
			first, second := bed.Machine("etcd-1"), bed.Machine("etcd-2")
			countRounds(first, second)
			testbed.PowerOn(second)
			second.WaitForJournal("waiting: ", "etcd-1 does not answer")
			bed.Render(c.first)
			testbed.PowerOn(first)
			checkWaits(t, bed, first, c.message)
			checkWaits(t, bed, second, "waiting: ")
		})
	}
}

func TestJoiningNeedsNoBootstrap(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(1))
	bed.Render(embedded(2, "etcd: {bootstrap: false}"))
	testbed.PowerOn(bed.Members()...)
	bed.WaitForVoters(bed.Members()...)
}

// The founder asks one member after another. Here the data moves between two
// questions, from the member not yet asked to the one that has already consented.
func TestConsentThatWentStaleFoundsNothing(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, metal(false, []int{3}))
	bed.Render(metal(false, []int{1, 2, 3}))
	first, second, third := three(bed)

	secondWaits, letSecondJoin := pauseAt(bed, second, step{program: "curl", argument: "member/list"})
	testbed.PowerOn(second)
	secondWaits()
	firstHasConsent, letFirstAsk := pauseAt(bed, first, step{program: "curl", argument: peerURL(third)})
	countRounds(first)
	testbed.PowerOn(first)
	firstHasConsent()

	letSecondJoin()
	bed.WaitForVoters(second, third)
	testbed.Wipe(third)
	third.UserData = nil
	testbed.PowerOn(third)
	third.WaitForJournal(noMajority)

	letFirstAsk()
	first.WaitForJournal(noConsent)
	for line := range strings.Lines(first.Journal()) {
		if strings.Contains(line, noConsent) && !strings.HasSuffix(line, noConsent+"\n") {
			t.Fatalf("the first round was not unanimous, so this test shows nothing: %s", line)
		}
	}
	checkWaits(t, bed, first, noMajority)
}
