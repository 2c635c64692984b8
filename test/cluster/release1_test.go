//go:build linux

package cluster

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestMembersOfRelease1AndOfTodayWorkTogether(t *testing.T) {
	t.Parallel()
	for name, founderIsOld := range map[string]bool{"release 1 founds": true, "today's script founds": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t, embedded(3))
			first, second, third := three(bed)
			boot := func(m *testbed.Machine, old bool) {
				if old {
					m.ProvisionRelease1()
				}
				testbed.PowerOn(m)
			}
			boot(first, founderIsOld)
			boot(second, !founderIsOld)
			boot(third, !founderIsOld)
			bed.WaitForVoters(first, second, third)
			writer := bed.StartWriter()

			t.Log("a reinstalled member rejoins a cluster whose members all run the other release")
			testbed.Wipe(first)
			boot(first, founderIsOld)
			first.WaitForJournal(joining)
			bed.WaitForVoters(first, second, third)
			bed.CheckWrites(writer, first, second, third)
			checkOneCluster(t, first, second, third)
			checkNoShellErrors(t, first, second, third)
		})
	}
}
