//go:build linux

package certs_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/internal/writecheck"
)

func TestRenewalAndRotationLoseNoWriteAndShutTheOldCertificatesOut(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(3, testbed.Embedded))
	first, members := c.handOut(), c.Members()
	// A client restarts when it gets a new ca.crt, and so each stretch has its own.
	writers := []*writecheck.Writer{c.StartWriter()}
	apply := func(restarts bool) {
		t.Helper()
		before := c.processes()
		c.etcdgen("apply")
		if after := c.processes(); (after != before) != restarts {
			t.Errorf("etcd's processes were %s and are %s", before, after)
		}
		c.WaitForWrite(writers[len(writers)-1])
	}

	earlier := c.serials()
	c.etcdgen("certs", "renew")
	apply(false)
	listed := c.Operator.MustRun("etcdgen", "certs", "list", "cluster.yaml", "--json")
	for _, serial := range c.serials() {
		if slices.Contains(earlier, serial) || !strings.Contains(listed, serial) {
			t.Errorf("%s is served, and is not a renewed certificate", serial)
		}
	}
	c.wantAccepted("a certificate from before the renewal", first)
	renewed := c.handOut()

	c.rotate("Step 1 of 3")
	c.wantRefusal("etcd-1: does not accept the new CA", "etcd-3: does not accept",
		"step 1 of the rotation has not reached every member")
	apply(true)
	c.wantAccepted("a client that has nothing new yet", renewed)
	trusting := c.handOut()
	writers = append(writers, c.StartWriter())

	c.rotate("Step 2 of 3")
	c.wantRefusal("etcd-2: does not serve a valid certificate of the new CA")
	apply(false)
	c.wantAccepted("a client with the files of step 1", trusting)
	reissued := c.handOut()

	c.rotate("Step 3 of 3")
	c.wantRefusal("etcd-2: still trusts the CA that was dropped")
	apply(true)
	c.wantAccepted("a client with the files of step 2", reissued)
	c.wantAccepted("a client with the last files", c.handOut())
	for what, old := range map[string]credentials{"the first certificate": first, "the renewed certificate": renewed} {
		c.wantShutOut(what, old.path("client.crt"), old.path("client.key"))
	}
	for _, writer := range writers {
		writer.Stop()
		c.CheckWrites(writer, members...)
	}

	t.Log("a machine reinstalled from its first user-data")
	testbed.Wipe(members[2])
	testbed.PowerOn(members[2])
	members[2].WaitForJournal("waiting", "foreign or expired certificate")
	c.etcdgen("apply")
	c.WaitForVoters(members...)
	c.Eventually("a healthy cluster", func() error { return c.Operator.Command("etcdgen", "status", "cluster.yaml").Run() })
}

func TestAStepWaitsForWhatTheRunningMembersDo(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	m := c.Members()[0]
	c.wantFailure("not confirmed", "certs", "rotate")
	c.rotate("Step 1 of 3")

	m.WriteFile(member.CACert, string(testca.Read(t, c.Out("ca.crt"))), 0o644)
	c.wantRefusal("etcd-1: does not accept the new CA")
	m.MustRun("systemctl", "stop", "etcd-member")
	c.wantRefusal("etcd-1: cannot be reached")
	m.MustRun("systemctl", "start", "etcd-member")
	c.WaitForVoters(m)

	c.Render(testbed.Config(2))
	c.Boot()
	c.Render(testbed.Config(1))
	c.wantRefusal("etcd-2: is in the cluster but not in the file")
	c.Render(testbed.Config(2))
	c.rotate("Step 2 of 3")
}

func TestAnIntermediateCAFoundsJoinsAndRotates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	own := testca.Make(t, dir, "own", testca.Request{Issuer: root, Key: testca.PKCS1})
	next := testca.Make(t, dir, "next", testca.Request{Issuer: root, Key: testca.PKCS8})
	sibling := testca.Make(t, dir, "etcd:peer", testca.Request{Issuer: root, Leaf: true})
	siblingCert, siblingKey := dir+"/sibling.crt", dir+"/sibling.key" // curl takes a colon for the start of a password
	must.Succeed(t, os.Rename(sibling.Cert, siblingCert), os.Rename(sibling.Key, siblingKey),
		os.WriteFile(own.Cert, testca.Read(t, own.Cert, root.Cert), 0o600))
	config := func(members int, ca *testca.Files) string {
		return testbed.Config(members, staggered, "ssh: {jump: "+testbed.JumpHost+"}",
			"certs: {ca: {cert: "+ca.Cert+", key: "+ca.Key+"}}")
	}

	c := start(t, config(2, own))
	c.From = c.Outsider()
	must.Succeed(t, os.Remove(own.Cert), os.Remove(own.Key))
	c.wantShutOut("another certificate of the root", siblingCert, siblingKey)
	c.wantRefusal("certs.ca: still names the CA that is to be replaced")
	first := c.handOut()
	c.keep()

	c.Render(config(2, next))
	c.rotate("Step 1 of 3")
	c.Render(config(3, next))
	c.Boot()
	for _, step := range []string{"Step 2 of 3", "Step 3 of 3"} {
		c.rotate(step)
		c.etcdgen("apply")
	}
	if trusted := c.Members()[2].ReadFile(member.TLSDir + "/ca.crt"); trusted != string(testca.Read(t, next.Cert)) {
		t.Errorf("the members trust:\n%s", trusted)
	}
	c.wantKept()
	c.wantShutOut("a certificate of the first intermediate", first.path("client.crt"), first.path("client.key"))
	c.wantShutOut("another certificate of the root", siblingCert, siblingKey)
}
