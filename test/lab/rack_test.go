//go:build lab && linux

package lab

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const onABond = `
network:
  cidr: 10.20.0.0/24
  static: {vlan: 20, mtu: 1400, bond: {mode: active-backup}}
etcd:
  ` + throughProxy + `
  options: {` + slowElections + `}
`

func TestVLANOverABond(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) { vlanOverABond(t, system) })
	}
}

func vlanOverABond(t *testing.T, system spec.OS) {
	c := newCluster(t, system, onABond)
	c.pinned = true
	c.memberSettings = func(g *guest) string {
		return fmt.Sprintf("bond: {interfaces: [%s, '%s']}", privateNIC, secondMAC(g.number))
	}
	c.moveHubToVLAN(t, 20)
	c.serveBehindProxy(t, newImage(t, etcdconfig.DefaultVersion.Image(), "etcd"))
	all := c.grow(t, 3)
	c.publishNames(t, all...)
	for _, g := range all {
		g.addSecondPort()
	}

	var voters membership
	step(t, "a cluster forms, with an image from behind a proxy and a login", func(t *testing.T) {
		voters = c.boot(t, all...)
		wantText(t, "the address", all[0].run(t, "ip -br addr show bond0.20"), all[0].privateIP.String())
		wantText(t, "the VLAN", all[0].run(t, "ip link show bond0.20"), "mtu 1400")
		checkUnits(t, all[0])
		checkPublicSideIsClosed(t, c, all[0])
	})
	step(t, "etcd itself has the priority", func(t *testing.T) { checkPriority(t, all[0]) })
	writes := c.startWriter(t, all...)

	step(t, "each member loses the cable in use", func(t *testing.T) {
		// By its slot, since on Flatcar the slot's name is only an alternative one.
		const activePort = "ip link show $(cat /sys/class/net/bond0/bonding/active_slave) | grep -ow 'ens[0-9]'"
		before := map[*guest]string{}
		for _, g := range all {
			nic := "second-nic"
			if before[g] = g.run(t, activePort); before[g] == privateNIC {
				nic = "private-nic"
			}
			g.setCable(t, nic, "off")
			defer g.setCable(t, nic, "on")
		}
		writes.awaitMore(t)
		c.wantVoters(t, voters, all...)
		writes.verify(t, all...)
		for _, g := range all {
			if g.run(t, activePort) == before[g] {
				t.Errorf("%s still uses %s", g.name, before[g])
			}
		}
	})

	step(t, "a member that a wrong VLAN cuts off goes back by itself", func(t *testing.T) {
		c.edit(t, "vlan: 20", "vlan: 21")
		out, err := c.command("apply", c.file(), "--yes", "--timeout", "1m").CombinedOutput()
		wantText(t, fmt.Sprint("apply's output (", err, ")"), string(out), "cut it off, and it has gone back")
		c.edit(t, "vlan: 21", "vlan: 20")
		c.wantVoters(t, voters, all...)
		for _, g := range all {
			if links := g.run(t, "ip -br link"); strings.Contains(links, "bond0.21") {
				t.Errorf("%s still has the wrong VLAN:\n%s", g.name, links)
			}
		}
	})

	step(t, "apply changes the bond's mode", func(t *testing.T) {
		c.edit(t, "active-backup", "balance-tlb")
		c.apply(t)
		c.wantVoters(t, voters, all...)
		for _, g := range all {
			wantText(t, "the bond", g.run(t, "cd /sys/class/net/bond0/bonding; cat mode; wc -w <slaves"), "balance-tlb 5\n2")
		}
		writes.awaitMore(t)
		writes.verify(t, all...)
	})
}

// checkPriority looks at every thread, since each has priorities of its own.
func checkPriority(t *testing.T, g *guest) {
	t.Helper()
	const process = "cd /proc/$(pgrep -x -u 232 etcd); "
	eventually(t, "the priorities of etcd's threads", func() error {
		got := g.run(t, process+`for thread in task/*; do
			echo "$(ionice -p ${thread#task/}), nice $(cut -d ' ' -f 19 $thread/stat)"
		done | sort -u`)
		if got != "best-effort: prio 0, nice -10" {
			return fmt.Errorf("they are %s", got)
		}
		return nil
	})
	wantText(t, "the OOM score", g.run(t, process+"cat oom_score_adj"), "-999")
	wantText(t, "the file limit", g.run(t, process+"grep 'open files' limits"), "524288")
	// The default weight is 100, and runtimes differ in how they convert shares.
	g.run(t, process+`(($(cat /sys/fs/cgroup$(cut -d : -f 3 cgroup | sed 's|\.scope/.*|.scope|')/cpu.weight) > 500))`)
}

func TestEachWayOfPullingStartsAndUpgrades(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) { pullInEachWay(t, system) })
	}
}

func pullInEachWay(t *testing.T, system spec.OS) {
	// Only a machine that has its keys gets as far as the pull by itself.
	c := newCluster(t, system, onVultr+embedded+"etcd: {version: 3.5.36, "+throughProxy+"}\n")
	imageOf := func(version string) image {
		release, _ := etcdconfig.ParseVersion(version)
		return newImage(t, release.Image(), "etcd")
	}
	c.serveBehindProxy(t, imageOf("3.5.36"), imageOf("3.6.17"))
	g := c.grow(t, 1)[0]
	c.metadata.describe(g)
	c.publishNames(t, g)
	upgrade := func(t *testing.T, from, to string) {
		c.edit(t, from, to)
		c.apply(t)
		wantText(t, "the status", c.awaitHealthy(t), to)
	}

	step(t, "through a proxy and a login", func(t *testing.T) {
		g.powerOn(t)
		c.awaitVoters(t, g)
		upgrade(t, "3.5.36", "3.6.17")
	})

	step(t, "an archive takes their place", func(t *testing.T) {
		writeFile(t, filepath.Join(c.dir, "etcd.tar"), imageOf("3.7.4").archive(t))
		c.edit(t, throughProxy, "pull: {archive: etcd.tar}")
		upgrade(t, "3.6.17", "3.7.4")
		g.run(t, "! ls /etc/etcd/proxy.env && ! sudo ls /etc/etcd/registry/config.json")
		g.run(t, "! pgrep -x dockerd || ! sudo grep -q _PROXY /proc/$(pgrep -x dockerd)/environ")
	})

	step(t, "the member loads its archive again", func(t *testing.T) {
		g.run(t, "sudo systemctl stop etcd-member && . /etc/etcd/etcd.env && "+
			"sudo $RUNTIME rmi -f $(sudo $RUNTIME images -q | sort -u) && sudo systemctl start etcd-member")
		c.awaitHealthy(t)
	})

	step(t, "a blank machine waits for the archive", func(t *testing.T) {
		c.etcdgen(t, "render", c.file())
		g.wipe(t)
		writeFile(t, g.config, readFile(t, c.output("members", g.name+".ign")))
		g.powerOn(t)
		g.await(t, "its archive has not been uploaded; run etcdgen apply")
		c.applyAndWait(t, "--new-cluster")
		c.awaitHealthy(t)
	})
}

func TestAddressesFoundAtBoot(t *testing.T) {
	for system, network := range map[spec.OS]string{spec.FCOS: "advertise: ip", spec.Flatcar: "hostsFile: true"} {
		t.Run(string(system), func(t *testing.T) {
			c := newCluster(t, system, "platform: vultr\nnetwork: {"+network+"}\netcd: {options: {"+slowElections+"}}\n")
			c.memberSettings = func(g *guest) string { return "sshHost: " + g.publicIP().String() }
			all := c.grow(t, 3)
			c.serveImage(c.spec.Etcd.Image, "etcd")
			c.metadata.describe(all...)
			powerOn(t, all...)
			for _, g := range all {
				g.await(t, "waiting: the addresses of the members are not known here yet")
				g.await(t, "Server listening on")
			}
			c.applyAndWait(t)
			c.awaitVoters(t, all...)
			c.awaitHealthy(t)
		})
	}
}
