//go:build linux

package ops

import (
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// copyCheckout keeps the cluster file, its lock and its secrets as they are now, in a directory.
func (c cluster) copyCheckout(directory string) {
	c.Operator.MustRun("sh", "-ec", "mkdir "+directory+"; cp -a cluster.yaml cluster.lock secrets "+directory)
}

func (c cluster) rotate() {
	c.T.Helper()
	c.Expect(0, "certs rotate FILE --yes")
	c.Expect(0, apply)
}

func TestAnOlderCheckoutUndoesNothingAndTheCurrentOneRepairs(t *testing.T) {
	t.Parallel()
	c := start(t, withoutAgents(3))
	first := c.Machine("etcd-1")
	c.copyCheckout("before-renewal")
	c.Expect(0, "certs renew FILE")
	c.Expect(0, apply, "certificates valid until: ")
	renewed := first.ReadFile(member.ServerCert)
	c.Expect(1, "apply before-renewal/cluster.yaml --yes", "these secrets are out of date", "root@operator")
	if first.ReadFile(member.ServerCert) != renewed {
		t.Fatal("the renewal was undone")
	}
	for _, m := range c.Members() {
		m.MustRun("cp", "-a", member.TLSDir, "/root/old-tls")
	}

	c.rotate()
	c.rotate()
	c.copyCheckout("step-2")
	c.Expect(1, "apply before-renewal/cluster.yaml --yes", "these secrets are out of date")
	c.rotate()
	c.Expect(1, "apply step-2/cluster.yaml --yes --allow-older-secrets", "has dropped")

	t.Log("every member is back on the old CA, as release 1 would have left it")
	for _, m := range c.Members() {
		m.MustRun("sh", "-ec", "cp -a /root/old-tls/* /etc/etcd/tls; systemctl restart etcd-member")
	}
	for _, m := range c.Members() {
		m.WaitForJournal("etcd-promote.service", "this member is a voter")
		c.Eventually(m.Name+" to serve", func() error {
			return m.Command("curl", "-fsk", "--cert", member.PeerCert, "--key", member.PeerKey,
				m.ClientURL()+"/health").Run()
		})
	}
	c.Expect(0, apply, "etcdgen cannot authenticate", "stop trusting the CA")
	c.awaitStatus(allVote)
	c.Expect(0, apply, nothingToDo)
}

func TestApplyRecordsAClusterAndKeepsToIt(t *testing.T) {
	t.Parallel()
	config := func(version string) string {
		return embedded(1, "dataDisk: /dev/vdb", "etcd: {version: "+version+"}")
	}
	bed := testbed.New(t, config("3.6.17"))
	c, m := cluster{bed.Console()}, bed.Members()[0]
	m.ProvisionRelease1()
	const usersJob = "/usr/local/bin/etcd-backup"
	m.WriteFile(usersJob, "#!/bin/sh\n", 0o755)
	testbed.PowerOn(m)
	writer := c.StartWriter()

	t.Log("a member of release 1 is taken over, and upgraded")
	c.Render(config("3.7.4"))
	c.Expect(0, apply, "save a snapshot")
	id := c.awaitStatus("voter").ClusterID
	if lock := c.Operator.MustRun("cat", "cluster.lock"); !strings.Contains(lock, id) ||
		!strings.Contains(m.ReadFile(member.RecordFile), id) {
		t.Errorf("the cluster %s is not recorded in both places:\n%s", id, lock)
	}
	if !m.Exists(usersJob) {
		t.Error("apply removed a file that etcdgen did not write")
	}

	t.Log("it is reinstalled from its first user-data, whose etcd cannot read the data")
	m.WaitForJournal("updated cluster version", `"to":"3.7"`)
	c.WaitForWrite(writer)
	m.MustRun("systemctl", "stop", "etcd-member")
	m.WipeSystemDisk()
	testbed.PowerOn(m)
	m.WaitForJournal("Failed: exit status")
	c.Render(config("3.6.17"))
	c.Expect(1, apply, "would be a downgrade")
	c.Render(config("3.7.4"))
	c.Expect(0, apply)
	c.CheckWrites(writer, m)

	t.Log("it loses its data disk too, and founds another cluster")
	c.copyCheckout("stale")
	testbed.Wipe(m)
	m.UserData = nil
	testbed.PowerOn(m)
	c.WaitForVoters(m)
	said := c.Expect(1, apply, id, "--accept-cluster")
	c.Expect(1, apply+" --accept-cluster abc", "abc")
	founded := regexp.MustCompile(`--accept-cluster ([0-9a-f]+)`).FindStringSubmatch(said)[1]
	c.Expect(0, apply+" --accept-cluster "+founded)
	c.awaitStatus("voter")
	c.Expect(0, "apply stale/cluster.yaml --yes", nothingToDo)
}
