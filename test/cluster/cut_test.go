//go:build linux

package cluster

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

var (
	afterPull     = step{"after the pull", "podman", "pull", true}
	whileAsking   = step{"while asking", "curl", "etcd-2.etcd.test:2380/members", false}
	afterRemove   = step{"after removing its old entry", "curl", "member/remove", true}
	afterAdd      = step{"after adding itself", "curl", "member/add", true}
	beforeEtcd    = step{"before starting etcd", "podman", "--name etcd-member", false}
	asLearner     = step{"as a learner", "curl", "member/promote", false}
	afterPromote  = step{"after its promotion", "curl", "member/promote", true}
	withEmptyLog  = step{"with an empty log", "curl", "member/promote", false}
	joiningSteps  = []step{afterPull, whileAsking, afterRemove, afterAdd, beforeEtcd, withEmptyLog, asLearner, afterPromote}
	foundingSteps = []step{afterPull, whileAsking, beforeEtcd}
)

// cutAt boots a machine and cuts its power at a step.
func cutAt(bed *testbed.Bed, m *testbed.Machine, at step) {
	reached, forget := pauseAt(bed, m, at)
	testbed.PowerOn(m)
	reached()
	testbed.PowerOff(m)
	forget()
}

func TestJoiningIsCutOffAtEachStep(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3))
	m, writer := bed.Machine("etcd-3"), bed.StartWriter()
	for _, at := range joiningSteps {
		t.Log(at.name)
		testbed.Wipe(m)
		cutAt(bed, m, at)
		if at == withEmptyLog {
			emptyTheLog(t, m)
		}
		testbed.PowerOn(m)
		m.WaitForJournal(voter)
		bed.WaitForVoters(bed.Members()...)
		bed.CheckWrites(writer, m)
		if kept := at == asLearner || at == afterPromote; kept == strings.Contains(m.Journal(), joining) {
			t.Errorf("cut off %s: it should have kept its data: %v", at.name, kept)
		}
	}
	checkOneCluster(t, bed.Members()...)
}

func TestFoundingIsCutOffAtEachStep(t *testing.T) {
	t.Parallel()
	for _, at := range foundingSteps {
		t.Run(at.name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t, embedded(2))
			first, second := bed.Machine("etcd-1"), bed.Machine("etcd-2")
			testbed.PowerOn(second)
			cutAt(bed, first, at)
			testbed.PowerOn(first)
			bed.WaitForVoters(first, second)
			checkOneCluster(t, first, second)
		})
	}

	t.Run("alone, with writes", func(t *testing.T) {
		t.Parallel()
		bed := testbed.New(t, embedded(2))
		first, second := bed.Machine("etcd-1"), bed.Machine("etcd-2")
		_, letSecondJoin := pauseAt(bed, second, step{program: "curl", argument: "member/list"})
		testbed.PowerOn(first, second)
		writer := bed.StartWriter()
		testbed.PowerOff(first, second)
		letSecondJoin()
		testbed.PowerOn(first, second)
		bed.WaitForVoters(first, second)
		bed.CheckWrites(writer, first, second)
		checkOneCluster(t, first, second)
	})

	for _, version := range []string{"3.5.36", "3.6.17", "3.7.4"} {
		t.Run("with an empty log of "+version, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, embedded(1, "etcd: {version: "+version+"}"))
			m := bed.Members()[0]
			testbed.PowerOff(m)
			emptyTheLog(t, m)
			testbed.PowerOn(m)
			m.WaitForJournal(founding)
			bed.WaitForVoters(m)
			if !m.Exists("/var/lib/etcd/etcdgen/unfinished/wal") {
				t.Error("the old log was not set aside")
			}
		})
	}
}

// emptyTheLog leaves what a cut does in the millisecond between etcd's making its
// log and storing the first entry: a checksum, the IDs and an empty snapshot.
func emptyTheLog(t *testing.T, m *testbed.Machine) {
	t.Helper()
	const path = walDir + "/0000000000000000-0000000000000000.wal"
	log, end := m.ReadFile(path), 0
	for range 3 {
		// A frame is a length, whose top byte counts the padding, and a record.
		header := binary.LittleEndian.Uint64([]byte(log[end : end+8]))
		end += 8 + int(header&^(0xff<<56)) + int(header>>56&7)
	}
	m.WriteFile(path, log[:end], 0o600)
	m.Remove("/var/lib/etcd/member/snap")
}
