//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// The installer waits for a disk that never comes, so the test decides when the install is over.
const installedOverPXE = `name: test
domain: ` + testbed.Domain + `
members: [{name: etcd-1, ip: 10.20.0.11, mac: ` + macOfA + `}]
pxe: {url: "` + bootURL + `", version: 1.2.3, installDisk: /dev/disk/by-id/etcdgen-test-absent}
`

// bootWithOwnHostKey sets a blank machine up from a config, and returns its public host key.
func bootWithOwnHostKey(t *testing.T, m *testbed.Machine, config string) string {
	t.Helper()
	keys := newDirectory(t)
	keys.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	m.UserData = must.Get(os.ReadFile(config))
	m.Provision()
	m.WriteFile("/etc/ssh/key", keys.read("key"), 0o600)
	testbed.PowerOn(m)
	return strings.Fields(keys.read("key.pub"))[1]
}

func TestApplyWaitsThroughAnInstallAndLearnsOnlyTheInstalledHostKey(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "ssh-keygen")
	bed := testbed.New(t, installedOverPXE)
	m, operator := bed.Members()[0], bed.Operator
	m.Hook("efibootmgr", "exit 2") // as with a BIOS
	const knownHosts = "/root/known_hosts"
	operator.WriteFile(knownHosts, "", 0o600)
	operator.WriteFile("/root/.ssh/config", "StrictHostKeyChecking accept-new\nUserKnownHostsFile "+knownHosts+"\n", 0o600)

	installer := bootWithOwnHostKey(t, m, bed.Out("matchbox", "ignition", "test.etcd-1.install.ign"))
	m.WaitForJournal("waiting: the install disk")
	apply := start(t, operator.Command("etcdgen", "apply", "cluster.yaml", "--yes", "--wait", waitTimeout.String()))
	apply.waitFor("etcd-1: waiting for its machine: it is being installed")
	if m.Exists("/etc/etcd/tls") {
		t.Error("the installer was given keys")
	}

	testbed.Wipe(m)
	installed := bootWithOwnHostKey(t, m, bed.Out("members", "etcd-1.ign"))
	if err := apply.Wait(); err != nil {
		t.Fatalf("apply: %v\n%s", err, apply.log())
	}
	wantText(t, "apply's output", apply.log(), "etcd-1: is up", "test is healthy")
	if known := operator.ReadFile(knownHosts); strings.Contains(known, installer) || !strings.Contains(known, installed) {
		t.Errorf("want the host key %s alone, got:\n%s", installed, known)
	}
	bed.WaitForVoters(m)
}
