//go:build linux

package cluster

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// The two minutes run alongside the package's other tests, so this test begins
// before it declares itself parallel.
func TestLateMachineDNSAndMetadata(t *testing.T) {
	bed := testbed.New(t, embedded(3))
	first, second, third := three(bed)
	late := time.After(2 * time.Minute)
	bed.SetDNS(false)
	first.SetMetadata(testbed.MetadataDown)
	testbed.PowerOn(third, first)
	t.Parallel()

	first.WaitForJournal("no private address")
	third.WaitForJournal(notMyName, "etcd-3 has no DNS record etcd-3.etcd.test")
	first.SetMetadata(testbed.MetadataGood)
	bed.SetRecord(second.Host)
	bed.SetDNS(true)
	first.WaitForJournal(noConsent, "etcd-2 has no DNS record etcd-2.etcd.test")
	bed.SetRecord(second.Host, second.IP)
	first.WaitForJournal(noConsent, "etcd-2 does not answer")
	third.WaitForJournal("waiting: found no cluster, and only etcd-1 may found one")
	<-late

	if first.Exists(walDir) || third.Exists(walDir) {
		t.Fatal("etcd started while a member was silent")
	}
	if n := strings.Count(first.Journal(), "waiting: "); n > 10 {
		t.Errorf("%d lines for a handful of causes", n)
	}
	testbed.PowerOn(second)
	bed.WaitForVoters(first, second, third)
	bed.CheckWrites(bed.StartWriter(), first, second, third)
	checkOneCluster(t, first, second, third)
}

// With the defaults, a cluster needs nobody after its first apply.
func TestPowerCutsAndNewAddresses(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(3))
	first, second, third := three(bed)
	writer, ids := bed.StartWriter(), memberIDs(bed, first)
	certificates := func() string {
		return second.ReadFile("/etc/etcd/tls/peer.crt") + second.ReadFile("/etc/etcd/tls/server.crt")
	}
	before := certificates()
	comesBack := func(after string) {
		t.Helper()
		testbed.PowerOn(third, second, first)
		bed.WaitForVoters(first, second, third)
		bed.WaitForWrite(writer)
		bed.CheckWrites(writer, first, second, third)
		if got := memberIDs(bed, first); !maps.Equal(got, ids) || certificates() != before {
			t.Fatalf("after %s the IDs or certificates differ: %v, were %v", after, got, ids)
		}
	}

	testbed.PowerOff(first)
	bed.WaitForWrite(writer)
	comesBack("a power cut on one")

	testbed.PowerOff(first, second, third)
	for _, m := range bed.Members() {
		m.SetRegistry(false)
	}
	testbed.PowerOn(first)
	first.WaitForJournal("waiting: etcd has no quorum", "etcd-2 does not answer")
	comesBack("a power cut on all, with the registry down")

	testbed.PowerOff(first, second, third)
	first.Renumber(testbed.PrivateIP(21, false))
	third.Renumber(second.IP)
	second.Renumber(testbed.PrivateIP(11, false))
	comesBack("a renumbering")
	for _, m := range bed.Members() {
		bed.Eventually("the agent of "+m.Name+" to answer at its new address", func() error {
			return bed.Operator.Command("curl", "-sf", "http://"+m.IP.String()+":2382/metrics").Run()
		})
	}
}

// With no agent and no client, nothing is written after the last promotion.
func TestTheLastPromotionOutlastsAPowerCut(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, embedded(3))
	first, second, third := three(bed)
	testbed.PowerOn(first, second, third)
	last := second
	if loggedAt(t, third, voter).After(loggedAt(t, second, voter)) {
		last = third
	}
	testbed.PowerOff(first, second, third)
	testbed.PowerOn(first, last)
	last.WaitForJournal(voter)
}

func TestEachMemberCanBeReinstalled(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3, "etcd: {options: {snapshot-count: 20}}"))
	writer := bed.StartWriter()
	for _, m := range bed.Members() {
		testbed.Wipe(m)
		bed.WaitForWrite(writer)
		testbed.PowerOn(m)
		m.WaitForJournal("removed this member's old entry")
		bed.WaitForVoters(bed.Members()...)
	}
	bed.CheckWrites(writer, bed.Members()...)
	checkOneCluster(t, bed.Members()...)
}

func TestADataDiskKeepsTheMember(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(1, "dataDisk: /dev/disk/by-id/data"))
	m, writer := bed.Members()[0], bed.StartWriter()
	m.WipeSystemDisk()
	testbed.PowerOn(m)
	bed.CheckWrites(writer, m)
	checkOneCluster(t, m)
}

func TestGrowingFromOneToThreeToFive(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(1))
	writer := bed.StartWriter()
	for _, size := range []int{3, 5} {
		bed.Render(embedded(size))
		testbed.PowerOn(bed.Members()...)
		bed.WaitForVoters(bed.Members()...)
	}

	// Their user-data still lists one member, and three.
	for _, m := range bed.Members()[:2] {
		testbed.Wipe(m)
		testbed.PowerOn(m)
		m.WaitForJournal(joining)
		bed.WaitForVoters(bed.Members()...)
	}
	bed.CheckWrites(writer, bed.Members()...)
	checkOneCluster(t, bed.Members()...)
	checkNoShellErrors(t, bed.Members()...)
}

func TestTwoOfFiveReinstalledAtOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(5))
	writer := bed.StartWriter()
	testbed.Wipe(bed.Members()[:2]...)
	testbed.PowerOn(bed.Members()...)
	bed.WaitForVoters(bed.Members()...)
	bed.CheckWrites(writer, bed.Members()...)
	checkOneCluster(t, bed.Members()...)
}

func TestAMemberRemovedWhileOffStaysOut(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3))
	first, second, third := three(bed)
	writer := bed.StartWriter()
	testbed.PowerOff(first)
	removeMember(bed, first, second)
	testbed.PowerOn(first)
	first.WaitForJournal(staysOut)
	waitForUnit(bed, first, "inactive")
	bed.WaitForVoters(second, third)
	bed.CheckWrites(writer, second, third)
}

func TestADeadLearnerIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(1))
	bed.Render(embedded(3))
	first, second, third := three(bed)
	added, _ := pauseAt(bed, second, step{program: "curl", argument: "member/add", done: true})
	testbed.PowerOn(second)
	added()
	testbed.PowerOff(second)

	unchanged := watchLiving(t, bed, first)
	countRounds(third)
	testbed.PowerOn(third)
	checkWaits(t, bed, third, "waiting: etcd-2 is a learner", "etcdgen member remove")
	unchanged()

	removeMember(bed, second, first)
	bed.WaitForVoters(first, third)
}
