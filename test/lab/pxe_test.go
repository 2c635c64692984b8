//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const bootServer = privateHub + ":8080"

// A netBootCluster's machines boot from the rendered dnsmasq file and etcdgen serve.
type netBootCluster struct {
	*cluster
	assets, serveLog string
}

// newNetBootCluster takes one more line of cluster.yaml, after the last field of pxe.
func newNetBootCluster(t *testing.T, size int, lastLine string) netBootCluster {
	t.Helper()
	if realImage(spec.FCOS) != "" {
		t.Skip("a disk image cannot boot from the network")
	}
	c := newCluster(t, spec.FCOS, `
network: {cidr: 10.20.0.0/24}
pxe:
  url: http://`+bootServer+`
  version: 44.20260802.3.1
`+lastLine)
	c.pinned = true
	c.grow(t, size)
	c.serveImage(c.spec.Etcd.Image, "etcd")
	// The rendered file is all that this DNS and DHCP server knows of the members.
	c.startDNSMasq("--conf-file="+c.output("dns", "dnsmasq.conf"), "--interface=private",
		"--dhcp-range=set:private,10.20.0.0,static", "--dhcp-option=tag:private,option:router")
	assets := testImageAssets(t, c)
	log := c.start(t, "serve", c.command("serve", c.file(), "--listen", bootServer, "--assets", assets))
	c.awaitLog(t, log, "serving ")
	return netBootCluster{c, assets, log}
}

// TestLiveBoot has real iPXE boot two machines from etcdgen serve. They keep
// nothing but their data disks.
func TestLiveBoot(t *testing.T) {
	c := newNetBootCluster(t, 2, "dataDisk: "+dataDiskPath)
	all, second := c.members, c.members[1]

	step(t, "the machines boot without keys and wait for them", func(t *testing.T) {
		powerOn(t, all...)
		for _, g := range all {
			g.await(t, "formatting the blank data disk")
			g.await(t, "run etcdgen apply")
			g.await(t, logBooted)
			wantText(t, "the log of serve", readFile(t, c.serveLog), "200 member "+g.name)
		}
		if keys := second.run(t, "sudo find /etc/etcd/ /var/lib/etcd/ -name '*.key'"); keys != "" {
			t.Errorf("the config brought keys:\n%s", keys)
		}
		checkUnits(t, second)
	})

	var voters membership
	step(t, "apply brings the keys", func(t *testing.T) {
		c.applyAndWait(t)
		voters = c.awaitVoters(t, all...)
	})
	writes := c.startWriter(t, all...)

	step(t, "a machine comes back by itself after a power cut", func(t *testing.T) {
		hostKey := second.hostKey
		second.run(t, "sudo touch /etc/forgotten && sync /etc/forgotten /etc")
		second.powerOff()
		second.powerOn(t)
		c.wantVoters(t, voters, all...)
		second.mustNotHaveLogged(t, "formatting", logJoining)
		writes.awaitMore(t)
		writes.verify(t, all...)
		second.run(t, "test ! -e /etc/forgotten")
		if second.hostKey != hostKey {
			t.Errorf("the SSH host key was %s and is %s", hostKey, second.hostKey)
		}
	})

	step(t, "a foreign or missing data disk does not keep the operator out", func(t *testing.T) {
		all[0].powerOff()
		second.wipe(t)
		writeFile(t, second.dataDisk(), partitionedDisk())
		second.powerOn(t)
		second.awaitStatus(t, "etcd-disk", "is not blank")

		second.powerOff()
		second.hasDataDisk = false
		second.powerOn(t)
		second.awaitStatus(t, "etcd-disk", "is not there")
		second.mustNotHaveLogged(t, logEtcdRuns)
	})
}

// testImageAssets puts the test image's kernel and initramfs under the system's names.
func testImageAssets(t *testing.T, c *cluster) string {
	t.Helper()
	dir := t.TempDir()
	assets := render.Assets(c.spec)
	for i, source := range []string{"vmlinuz", "initramfs"} {
		path := filepath.Join(dir, assets[i])
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755))
		writeFile(t, path, readFile(t, filepath.Join(testImages[c.system], source)))
	}
	return dir
}
