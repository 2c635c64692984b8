//go:build lab

package lab

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// Each of these characters means something to YAML, systemd or a shell.
const awkwardValue = `a$b %h "c" \d ${HOME} #e ` + "`f`"

const onMetal = embedded + `
network:
  cidr: 10.20.0.0/24
  static: {mtu: 1400}
dataDisk: ` + dataDiskPath + `
butane: [site.bu]
etcd:
  options:
    distributed-tracing-service-name: '` + awkwardValue + `'
`

const siteButane = `
storage:
  directories: [{path: /etc/site}]
  files: [{path: /etc/site/greeting, contents: {inline: hello}}]
  links: [{path: /etc/site/link, target: greeting}]
passwd:
  users: [{name: visitor}]
systemd:
  units:
    - name: site.service
      enabled: true
      contents: |
        [Service]
        Type=oneshot
        User=visitor
        ExecStart=/usr/bin/sed "s/$/ from site.service\\n/" /etc/site/link
        [Install]
        WantedBy=multi-user.target
`

// newMetalCluster has one member, which is off. Its members join with nobody present.
func newMetalCluster(t *testing.T, system spec.OS) (*cluster, *guest) {
	t.Helper()
	c := newCluster(t, system, onMetal)
	c.pinned = true
	variant := map[spec.OS]string{spec.FCOS: "variant: fcos\nversion: 1.5.0",
		spec.Flatcar: "variant: flatcar\nversion: 1.1.0"}
	writeFile(t, filepath.Join(c.dir, "site.bu"), variant[system]+siteButane)
	first := c.grow(t, 1)[0]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.publishNames(t, first)
	return c, first
}

func checkMetalSettings(t *testing.T, g *guest) {
	t.Helper()
	checkUnits(t, g)
	g.await(t, "hello from site.service")
	wantText(t, "the data directory's mount", g.run(t, "sudo findmnt -no SOURCE,LABEL /var/lib/etcd"), "etcd-data")
	wantText(t, "the private interface", g.run(t, "ip link show "+privateNIC), "mtu 1400")
	environment := strings.Split(g.run(t, "sudo cat /proc/$(pgrep -x -u 232 etcd)/environ"), "\x00")
	if !slices.Contains(environment, "ETCD_DISTRIBUTED_TRACING_SERVICE_NAME="+awkwardValue) {
		t.Errorf("the option did not reach etcd as written: %q", environment)
	}
}

func TestForeignDataDisk(t *testing.T) {
	c, g := newMetalCluster(t, spec.FCOS)

	step(t, "a partition table is left alone", func(t *testing.T) {
		disk := partitionedDisk()
		writeFile(t, g.dataDisk(), disk)
		g.powerOn(t)
		g.await(t, "Dependency failed for etcd-member.service")
		g.await(t, logBooted)
		g.awaitStatus(t, "etcd-disk", "is not blank (dos)")
		g.run(t, "sync")
		g.mustNotHaveLogged(t, logEtcdRuns)
		if readFile(t, g.dataDisk()) != disk {
			t.Error("the disk was written to")
		}
	})

	step(t, "the advice works and every setting takes effect", func(t *testing.T) {
		g.run(t, "sudo wipefs -a "+dataDiskPath)
		g.shutDown(t)
		g.powerOn(t)
		c.awaitVoters(t, g)
		checkMetalSettings(t, g)
	})

	step(t, "a proxy for pulls stays out of etcd's container", func(t *testing.T) { checkProxyStaysOut(t, c, g) })

	step(t, "etcd stops before the network", func(t *testing.T) {
		before := len(g.journal())
		g.shutDown(t)
		beforeNetwork, _, stopped := strings.Cut(g.journal()[before:], "Stopping NetworkManager.service")
		if !stopped {
			t.Fatal("the journal does not show NetworkManager stopping")
		}
		wantText(t, "the journal until then", beforeNetwork, `"closed etcd server"`)
		wantText(t, "the journal until then", beforeNetwork, "Stopped etcd-member.service")
	})
}

// checkProxyStaysOut needs a member on podman that has pulled its image.
func checkProxyStaysOut(t *testing.T, c *cluster, g *guest) {
	t.Helper()
	const proxy = "HTTPS_PROXY=http://127.0.0.1:3128"
	const dropIns = "/run/systemd/system/etcd-member.service.d"
	g.run(t, "sudo env "+proxy+" podman create --name control --network host "+c.spec.Etcd.Image+" /usr/local/bin/etcd")
	wantText(t, "a container with podman's defaults", g.run(t, "sudo podman inspect -f '{{.Config.Env}}' control"), proxy)

	g.run(t, "sudo mkdir "+dropIns+" && printf '[Service]\\nEnvironment="+proxy+"\\n' | sudo tee "+dropIns+"/proxy.conf")
	g.run(t, "sudo systemctl daemon-reload && sudo systemctl restart etcd-member")
	c.awaitVoters(t, g)
	script := g.run(t, "sudo cat /proc/$(systemctl show --property=MainPID --value etcd-member)/environ")
	wantText(t, "the member script's environment", script, proxy)
	etcd := g.run(t, "sudo cat /proc/$(pgrep -x -u 232 etcd)/environ")
	wantText(t, "etcd's environment", etcd, "ETCD_NAME="+g.name)
	if strings.Contains(etcd, proxy) {
		t.Errorf("the proxy reached etcd: %q", etcd)
	}
}

// TestLifeOnMetal takes one cluster with static addresses and data disks through
// all that can befall its machines.
func TestLifeOnMetal(t *testing.T) {
	c, first := newMetalCluster(t, spec.Flatcar)

	step(t, "one member founds a cluster and every setting takes effect", func(t *testing.T) {
		first.powerOn(t)
		c.awaitVoters(t, first)
		logTimes(t, "power-on to a cluster of one", first)
		checkMetalSettings(t, first)
	})

	added := c.grow(t, 3)
	all, second, third := c.members, added[0], added[1]
	writes := c.startWriter(t, all...)
	var voters membership
	wantSameVoters := func(t *testing.T) {
		t.Helper()
		c.wantVoters(t, voters, all...)
		writes.awaitMore(t)
		writes.verify(t, all...)
	}

	step(t, "two more wait while the old one is out of reach and then join", func(t *testing.T) {
		stillRuns := watchEtcd(t, first)
		c.publishNames(t, all...)
		first.unplug()
		powerOn(t, added...)
		for _, g := range added {
			g.await(t, "only etcd-1 may found one; etcd-1 does not answer")
		}
		second.mustKeepWaiting(t)
		third.mustNotHaveLogged(t, logEtcdRuns)
		first.plug()
		voters = c.awaitVoters(t, all...)
		stillRuns(t)
		writes.verify(t, all...)
	})

	step(t, "power is cut on one and then on all", func(t *testing.T) {
		second.powerOff()
		writes.awaitMore(t)
		second.powerOn(t)
		wantSameVoters(t)
		powerOff(all...)
		powerOn(t, all...)
		wantSameVoters(t)
		logTimes(t, "power-on to three voters that have data", all...)
	})

	step(t, "a new system on the old data disk is the same member", func(t *testing.T) {
		third.wipeRootDisk(t)
		third.powerOn(t)
		wantSameVoters(t)
		third.mustNotHaveLogged(t, logJoining, "formatting")
	})

	step(t, "etcd returns after a restart of docker", func(t *testing.T) {
		before := second.run(t, "pgrep -x etcd")
		second.run(t, "sudo systemctl restart docker")
		eventually(t, "a new etcd", func() error {
			if now := second.run(t, "pgrep -x etcd || true"); now == "" || now == before {
				return fmt.Errorf("its process was %q and is %q", before, now)
			}
			return nil
		})
		wantSameVoters(t)
	})

	step(t, "an orderly reboot lets etcd finish", func(t *testing.T) {
		third.shutDown(t)
		wantText(t, "the journal", third.journal(), `"closed etcd server"`)
		wantText(t, "the journal", third.journal(), "etcd-member.service: Deactivated successfully")
		third.powerOn(t)
		wantSameVoters(t)
	})

	step(t, "a wiped member waits while cut off and survives a power cut as a learner", func(t *testing.T) {
		second.wipe(t)
		second.unplug()
		second.powerOn(t)
		second.await(t, first.name+" does not answer")
		second.mustNotHaveLogged(t, logEtcdRuns)
		// This keeps it a learner until its next boot.
		second.run(t, "sudo systemctl stop etcd-promote")
		second.plug()
		second.await(t, "published local member to cluster")
		voters[second.name] = c.awaitLearner(t, first)
		second.powerOff()
		second.powerOn(t)
		wantSameVoters(t)
		second.mustNotHaveLogged(t, logJoining)
	})

	step(t, "a removed member stays out and says so", func(t *testing.T) {
		c.removeMember(t, first, voters[third.name])
		checkStaysOut(t, third)
		third.powerOff()
		third.powerOn(t)
		checkStaysOut(t, third)
		c.awaitVoters(t, first, second)
		writes.awaitMore(t)
		writes.verify(t, first, second)
	})
}

func checkStaysOut(t *testing.T, g *guest) {
	t.Helper()
	g.await(t, "was removed and stays out")
	g.await(t, "etcd-member.service: Deactivated successfully")
	// A unit that is about to restart would be "activating".
	eventually(t, "both units to come to rest", func() error {
		if state := g.run(t, "systemctl is-active etcd-member etcd-promote || true"); state != "inactive\ninactive" {
			return errors.New(state)
		}
		return nil
	})
}

// partitionedDisk has one empty MBR partition, and is large enough for etcd's log.
func partitionedDisk() string {
	disk := make([]byte, 256<<20)
	const entry = "\x00\x00\x00\x00\x83\x00\x00\x00" + "\x00\x08\x00\x00" +
		"\x00\x78\x00\x00" // Linux; from sector 2048; 30720 long
	copy(disk[446:], entry)
	copy(disk[510:], "\x55\xaa")
	return string(disk)
}
