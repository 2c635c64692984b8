//go:build lab

package lab

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	logNoConsent  = "waiting: founding needs an answer from every member"
	logNoMajority = "waiting: no majority of the voters accepts this member"
)

// TestLifeOnACloud puts a cluster whose addresses come from a metadata service
// in each position from which a second cluster could arise. Its configs have the keys for one.
func TestLifeOnACloud(t *testing.T) {
	c := newCluster(t, spec.Flatcar, onVultr+embedded+"etcd: {options: {"+slowElections+"}}")
	all := c.grow(t, 3)
	first, second, third := all[0], all[1], all[2]
	c.serveImage(c.spec.Etcd.Image, "etcd", "etcdutl")
	c.metadata.describe(all...)
	c.publishNames(t, all...)
	powerOn(t, all...)
	voters := c.awaitVoters(t, all...)
	writes := c.startWriter(t, all...)

	step(t, "a duplicate of a running member waits and evicts nobody", func(t *testing.T) {
		stillRun := watchEtcd(t, all...)
		duplicate := c.newGuest("duplicate", c.system)
		duplicate.config = first.config
		c.metadata.describe(duplicate)
		duplicate.powerOn(t)
		duplicate.await(t, "etcd-1 is "+first.privateIP.String()+" in DNS, which is not this machine")

		// Now only the duplicate believes that the name is its own.
		duplicate.run(t, "echo "+duplicate.privateIP.String()+" etcd-1."+domain+" | sudo tee -a /etc/hosts")
		duplicate.await(t, "etcd-2 refuses this member's certificate or address; etcd-3 refuses")
		duplicate.mustKeepWaiting(t)
		duplicate.powerOff()
		stillRun(t)
		c.wantVoters(t, voters, all...)
	})

	step(t, "the first member is wiped and waits while it is cut off", func(t *testing.T) {
		stillRun := watchEtcd(t, second, third)
		first.wipe(t)
		first.unplug()
		first.powerOn(t)
		first.await(t, logNoConsent+"; etcd-2 does not answer; etcd-3 does not answer")
		first.mustKeepWaiting(t)
		writes.awaitMore(t)

		first.plug()
		voters = c.awaitVoters(t, all...)
		first.mustNotHaveLogged(t, logFounding)
		stillRun(t)
		writes.verify(t, all...)
	})

	step(t, "every member gets a new address and only DNS is changed", func(t *testing.T) {
		const sumCertificates = "sudo sh -c 'sha256sum /etc/etcd/tls/*.crt'"
		before := second.run(t, sumCertificates)
		powerOff(all...)
		writes.Stop()
		// Two of them take an address that was another member's.
		first.privateIP, second.privateIP, third.privateIP = privateAddress(31), first.privateIP, second.privateIP
		c.metadata.describe(all...)
		c.publishNames(t, all...)
		powerOn(t, all...)
		for _, g := range all {
			g.await(t, logAddress+g.privateIP.String())
		}
		c.wantVoters(t, voters, all...)
		writes.verify(t, all...)
		if after := second.run(t, sumCertificates); after != before {
			t.Errorf("the certificates were\n%s\nand are\n%s", before, after)
		}
	})

	step(t, "two of three are wiped and wait for a restore", func(t *testing.T) {
		stillRuns := watchEtcd(t, third)
		first.wipe(t)
		second.wipe(t)
		powerOn(t, first, second)
		for _, g := range []*guest{first, second} {
			g.await(t, logNoMajority+"; if they are gone for good, run etcdgen restore")
		}
		first.mustKeepWaiting(t)
		second.mustNotHaveLogged(t, logEtcdRuns)
		stillRuns(t)

		// The survivor has no quorum, and still gives all that was acknowledged.
		snapshot := filepath.Join(c.dir, "survivor.db")
		c.etcdgen(t, "backup", c.file(), "--to", snapshot)
		c.etcdgen(t, "restore", c.file(), "--from", snapshot, "--yes")
		voters = c.awaitVoters(t, all...)
		writes.verify(t, all...)
	})

	step(t, "two more boot together and five vote", func(t *testing.T) {
		added := c.grow(t, 5)
		later := c.startWriter(t, all...)
		c.metadata.describe(added...)
		c.publishNames(t, c.members...)
		powerOn(t, added...)
		five := c.awaitVoters(t, c.members...)
		logTimes(t, "power-on of two more to five voters", added...)
		for _, g := range added {
			delete(five, g.name)
		}
		if !maps.Equal(five, voters) {
			t.Errorf("the first three were %v and are %v", voters, five)
		}
		writes.verify(t, c.members...)
		later.verify(t, c.members...)
	})
}

// watchEtcd returns a check that no guest's etcd has stopped since the call.
func watchEtcd(t *testing.T, guests ...*guest) (check func(*testing.T)) {
	t.Helper()
	const findEtcd = "pgrep -x etcd"
	before := map[*guest]string{}
	for _, g := range guests {
		before[g] = g.run(t, findEtcd)
	}
	return func(t *testing.T) {
		t.Helper()
		for g, pid := range before {
			if now := g.run(t, findEtcd); now != pid {
				t.Errorf("etcd on %s was process %s and is %s", g.name, pid, now)
			}
		}
	}
}
