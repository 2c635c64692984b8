//go:build lab

package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const (
	onVultr = "platform: vultr\nnetwork: {cidr: 10.20.0.0/24}\n"
	// slowElections are etcd options for guests that outnumber the host's cores.
	slowElections = "heartbeat-interval: 400, election-timeout: 4000"
)

func TestFoundAndReinstall(t *testing.T) {
	// On one system the late machine is the only one that may found the cluster,
	// and on the other that machine is the one to be reinstalled.
	t.Run("fcos", func(t *testing.T) { foundAndReinstall(t, spec.FCOS, 1, 0) })
	t.Run("flatcar", func(t *testing.T) { foundAndReinstall(t, spec.Flatcar, 0, 2) })
}

func foundAndReinstall(t *testing.T, system spec.OS, lateIndex, wipedIndex int) {
	c := newCluster(t, system, onVultr+"ssh: {jump: "+jumpHost+"}\n")
	c.workFromOutside()
	all := c.grow(t, 3)
	c.serveImage(c.spec.Etcd.Image, "etcd")
	late, wiped := all[lateIndex], all[wipedIndex]
	first, second := all[2], all[1-lateIndex]

	step(t, "without a private address etcd does not start and status says why", func(t *testing.T) {
		c.metadata.describePublicOnly(first)
		powerOn(t, first, second)
		second.await(t, "no private address: ")
		first.await(t, "no private address: found none")
		first.await(t, "Failed to start etcd-metadata.service")
		for _, unit := range []string{"etcd-member", "etcd-metadata"} {
			first.awaitStatus(t, unit, "no private address: found none")
		}
		first.mustNotHaveLogged(t, logEtcdRuns)
		second.mustNotHaveLogged(t, logEtcdRuns)
	})

	step(t, "a member waits for DNS and for a late machine but the boot does not", func(t *testing.T) {
		c.metadata.describe(all...)
		for _, g := range []*guest{first, second} {
			g.await(t, "has no DNS record "+late.name+"."+domain)
		}
		c.publishNames(t, all...)
		for _, g := range []*guest{first, second} {
			g.await(t, late.name+" does not answer")
			g.await(t, logBooted)
		}
		time.Sleep(time.Until(first.poweredOn.Add(2 * time.Minute)))
		first.mustNotHaveLogged(t, logEtcdRuns)
		second.mustNotHaveLogged(t, logEtcdRuns)
	})

	var before membership
	step(t, "the late machine completes the cluster", func(t *testing.T) {
		late.powerOn(t)
		before = c.awaitVoters(t, all...)
		logTimes(t, "last power-on to three voters", late, first, second)
	})
	if system == spec.Flatcar {
		step(t, "status answers over SSH through a jump host", func(t *testing.T) { checkStatusOverSSH(t, c) })
	}
	writes := c.startWriter(t, all...)

	step(t, "etcd is out of the public network's reach", func(t *testing.T) { checkPublicSideIsClosed(t, c, late) })
	step(t, "systemd finds no fault with the units", func(t *testing.T) { checkUnits(t, late) })
	step(t, "the private address outlasts the network manager's second thoughts",
		func(t *testing.T) { checkAddressIsManaged(t, late) })

	step(t, "a wiped member becomes a voter again", func(t *testing.T) {
		writes.awaitMore(t)
		wiped.wipe(t)
		writes.awaitMore(t)
		wiped.powerOn(t)
		after := c.awaitVoters(t, all...)
		logTimes(t, "reinstall to voter", wiped)
		wiped.mustNotHaveLogged(t, logFounding)
		for _, g := range all {
			if replaced := after[g.name] != before[g.name]; replaced != (g == wiped) {
				t.Errorf("%s had the ID %x and has %x", g.name, before[g.name], after[g.name])
			}
		}
		writes.verify(t, all...)
	})
}

// checkStatusOverSSH needs an operator who works from outside.
func checkStatusOverSSH(t *testing.T, c *cluster) {
	t.Helper()
	status := c.awaitHealthy(t, "--via", "ssh")
	t.Log(status)
	for _, g := range c.members {
		wantText(t, "the status", status, g.name)
		g.await(t, "Accepted publickey for core from "+privateHub)
	}
}

// checkPublicSideIsClosed plays the machine next to g on the public network.
func checkPublicSideIsClosed(t *testing.T, c *cluster, g *guest) {
	t.Helper()
	neighbour := netlab.New(t)
	neighbour.Plug("eth0", c.public, "192.0.2.99/24")
	neighbour.IP(fmt.Sprintf("route add %s via %s", g.privateIP, g.publicIP()))
	dial := func(ip netip.Addr, port int) error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		conn, err := neighbour.DialContext(ctx, "tcp", net.JoinHostPort(ip.String(), fmt.Sprint(port)))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	ports := []int{c.spec.Etcd.ClientPort, c.spec.Etcd.PeerPort}

	for _, ip := range []netip.Addr{g.publicIP(), g.privateIP} {
		eventually(t, fmt.Sprint("sshd on ", ip, ", which shows that the way is open"),
			func() error { return dial(ip, 22) })
		for _, port := range ports {
			if dial(ip, port) == nil {
				t.Errorf("%s:%d accepts a connection from the public network", ip, port)
			}
		}
	}

	// Without the firewall only the private address gives way.
	g.run(t, "sudo nft add table inet etcdgen '{ flags dormant; }'")
	for _, port := range ports {
		eventually(t, "the route to reach etcd without the firewall", func() error { return dial(g.privateIP, port) })
		if dial(g.publicIP(), port) == nil {
			t.Errorf("etcd listens on the public address, at port %d", port)
		}
	}
	g.run(t, "sudo nft add table inet etcdgen")
}

func checkUnitFiles(t *testing.T, g *guest) {
	t.Helper()
	if faults := g.run(t,
		"sudo systemd-analyze verify --man=no $(find /etc/systemd/system -maxdepth 1 -type f -name '*etcd*')"); faults != "" {
		t.Errorf("systemd-analyze verify:\n%s", faults)
	}
}

// checkUnits needs a guest whose boot has met no obstacle.
func checkUnits(t *testing.T, g *guest) {
	t.Helper()
	checkUnitFiles(t, g)
	warnings := g.run(t, "sudo journalctl --boot --priority=warning --output=cat --identifier=systemd")
	for _, line := range regexp.MustCompile(`.*etcd.*`).FindAllString(warnings, -1) {
		t.Errorf("systemd warned: %s", line)
	}
	// Units stop in reverse order. On Flatcar docker would give the same order by chance.
	after := strings.Fields(g.run(t, "systemctl show --property=After --value etcd-member.service"))
	if !slices.Contains(after, "network.target") {
		t.Errorf("etcd-member.service is not ordered after network.target, only after %s", after)
	}
	// That a member which waits lets the boot finish could be luck; this could not.
	// A live member's host keys are meant to come before sshd, and so before the target.
	order := g.run(t, "systemctl show --property=After multi-user.target")
	if strings.Contains(strings.ReplaceAll(order, "etcd-hostkeys", ""), "etcd") {
		t.Errorf("multi-user.target has %s", order)
	}
}

// checkAddressIsManaged has the network manager set the interface up anew, which
// would drop an address that it does not know of.
func checkAddressIsManaged(t *testing.T, g *guest) {
	t.Helper()
	if g.system == spec.FCOS {
		g.run(t, "sudo nmcli device disconnect "+privateNIC+" && sudo nmcli device connect "+privateNIC)
	} else {
		g.run(t, "sudo ip address flush dev "+privateNIC+" && sudo networkctl reconfigure "+privateNIC)
	}
	eventually(t, "the private address and Vultr's MTU", func() error {
		state := g.run(t, "ip address show dev "+privateNIC)
		if !strings.Contains(state, g.privateIP.String()+"/24") || !strings.Contains(state, "mtu 1450") {
			return errors.New(state)
		}
		return nil
	})
}
