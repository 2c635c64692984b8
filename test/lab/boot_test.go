//go:build lab

package lab

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	ignition "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const (
	onVultr = "platform: vultr\nnetwork: {cidr: 10.20.0.0/24}\n"
	// embedded is for members that are to join with nobody present.
	embedded = "certs: {delivery: embedded}\n"
	// slowElections are etcd options for guests that outnumber the host's cores.
	slowElections = "heartbeat-interval: 400, election-timeout: 4000"
)

// TestFoundAndReinstall goes the ordinary way, from a laptop that reaches the members only through a jump host.
func TestFoundAndReinstall(t *testing.T) {
	// On one system the machine to be reinstalled is the only one that may found a cluster.
	t.Run("fcos", func(t *testing.T) { foundAndReinstall(t, spec.FCOS, 0) })
	t.Run("flatcar", func(t *testing.T) { foundAndReinstall(t, spec.Flatcar, 2) })
}

func foundAndReinstall(t *testing.T, system spec.OS, wipedIndex int) {
	c := initCluster(t, system)
	all := c.members
	wiped, examined := all[wipedIndex], all[1]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.metadata.describe(all...)
	c.publishNames(t, all...)

	step(t, "no config holds a private key", func(t *testing.T) {
		for _, g := range all {
			checkNoKey(t, readFile(t, g.config))
		}
	})

	var before membership
	step(t, "one apply gives a healthy cluster with its agents", func(t *testing.T) {
		powerOn(t, all...)
		c.applyAndWait(t)
		logTimes(t, "power-on to a healthy cluster", all...)
		before = c.awaitVoters(t, all...)
		checkAgentsRun(t, c)
	})
	step(t, "status answers over SSH through a jump host", func(t *testing.T) { checkStatusOverSSH(t, c) })
	writes := c.startWriter(t, all...)

	step(t, "etcd is out of the public network's reach", func(t *testing.T) { checkPublicSideIsClosed(t, c, examined) })
	step(t, "systemd finds no fault with the units", func(t *testing.T) { checkUnits(t, examined) })
	step(t, "the private address outlasts the network manager's second thoughts",
		func(t *testing.T) { checkAddressIsManaged(t, examined) })

	step(t, "a wiped member is back after one more apply", func(t *testing.T) {
		writes.awaitMore(t)
		wiped.wipe(t)
		writes.awaitMore(t)
		after := c.boot(t, wiped)
		logTimes(t, "reinstall to a healthy cluster", wiped)
		wiped.mustNotHaveLogged(t, logFounding)
		for _, g := range all {
			if replaced := after[g.name] != before[g.name]; replaced != (g == wiped) {
				t.Errorf("%s had the ID %x and has %x", g.name, before[g.name], after[g.name])
			}
		}
		checkAgentsRun(t, c)
		writes.verify(t, all...)
	})
}

// initCluster renders what etcdgen init writes, with only the jump host and slower elections added.
func initCluster(t *testing.T, system spec.OS) *cluster {
	t.Helper()
	c := newCluster(t, system, "")
	c.workFromOutside()
	c.etcdgen(t, "init", c.file(), "--name", "lab", "--domain", domain, "--os", string(system),
		"--platform", "vultr", "--cidr", "10.20.0.0/24", "--ssh-key", c.login.publicKey())
	file := readFile(t, c.file())
	for section, line := range map[string]string{
		"\nssh:\n": "jump: " + jumpHost, "\netcd:\n": "options: {" + slowElections + "}",
	} {
		wantText(t, "cluster.yaml", file, section)
		file = strings.Replace(file, section, section+"  "+line+"\n", 1)
	}
	c.write(t, file)
	for _, m := range c.spec.Members {
		c.members = append(c.members, c.newGuest(m.Name, system))
	}
	c.renderFor(t, c.members)
	return c
}

// checkNoKey reads a config that is not packed.
func checkNoKey(t *testing.T, userData string) {
	t.Helper()
	config, _, err := ignition.Parse([]byte(userData))
	must.Succeed(t, err)
	text := []byte(userData)
	for _, file := range config.Storage.Files {
		content := must.Get(dataurl.DecodeString(*file.Contents.Source)).Data
		if compression := file.Contents.Compression; compression != nil && *compression == "gzip" {
			content = must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(content)))))
		}
		text = append(text, content...)
	}
	if !bytes.Contains(text, []byte(member.NameVar+"=")) {
		t.Error("the config's files were not read")
	}
	if bytes.Contains(text, []byte("PRIVATE KEY")) {
		t.Error("the config holds a private key")
	}
}

// checkAgentsRun waits for nothing, since apply has.
func checkAgentsRun(t *testing.T, c *cluster) {
	t.Helper()
	for _, g := range c.members {
		metrics := g.run(t, fmt.Sprintf("systemctl is-active etcd-agent && curl -sS http://%s:%d/metrics",
			g.privateIP, c.spec.Agent.MetricsPort))
		wantText(t, "the metrics of "+g.name, metrics, "etcdgen_agent_info")
	}
}

func TestFoundingWithNobodyPresent(t *testing.T) {
	// On one system the late machine is the only one that may found the cluster.
	t.Run("fcos", func(t *testing.T) { foundWithNobodyPresent(t, spec.FCOS, 1) })
	t.Run("flatcar", func(t *testing.T) { foundWithNobodyPresent(t, spec.Flatcar, 0) })
}

func foundWithNobodyPresent(t *testing.T, system spec.OS, lateIndex int) {
	c := newCluster(t, system, onVultr+embedded)
	all := c.grow(t, 3)
	c.serveImage(c.spec.Etcd.Image, "etcd")
	late, first, second := all[lateIndex], all[2], all[1-lateIndex]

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

	step(t, "the late machine completes the cluster", func(t *testing.T) {
		late.powerOn(t)
		c.awaitVoters(t, all...)
		logTimes(t, "last power-on to three voters", late, first, second)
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
