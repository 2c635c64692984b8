//go:build linux

package ops

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// metal is a cluster.yaml whose members, from etcd-1 on, are at these private addresses.
func metal(network string, addresses ...int) string {
	config := staggered + "\n" + fmt.Sprintf("name: test\ndomain: %s\nnetwork: {cidr: %s, interface: eth1, %s}\nmembers:\n",
		testbed.Domain, testbed.Private4, network)
	for i, n := range addresses {
		config += fmt.Sprintf("  - {name: etcd-%d, ip: %s}\n", i+1, testbed.PrivateIP(n, false))
	}
	return config
}

func urlsAt(addresses ...int) []string {
	var urls []string
	for _, n := range addresses {
		urls = append(urls, fmt.Sprintf("https://%s:2379", testbed.PrivateIP(n, false)))
	}
	return urls
}

// publishDeclared lets DNS catch up with the file.
func (c cluster) publishDeclared() {
	for _, m := range c.Cluster.Members {
		c.SetRecord(m.Hostname, m.IP)
	}
}

// nmcli stands in for NetworkManager, which gives eth1 the profile's address and
// no other. The address 10.20.0.99 is one from which nothing can be reached.
const nmcli = `[[ $* = *" up "* ]] || exit 0
address=$(sed -n 's/^address1=//p' /etc/NetworkManager/system-connections/etcd-private.nmconnection)
ip addr flush dev eth1 scope global
ip addr add $address dev eth1
[[ $address != 10.20.0.99/* ]] || ip route del 10.20.0.0/24`

func TestRenumberingAStaticNetwork(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	for _, m := range c.Members() {
		m.Hook("nmcli", nmcli)
	}
	c.checkHostKeys("*.etcd.test,10.20.0.1?")
	writer := c.startWriterAt(urlsAt(11, 12, 13, 21, 22, 23))

	c.Render(metal(network, 12, 11, 13))
	c.Expect(1, apply, "etcd-1 is to get 10.20.0.12, which etcd-2 still has")

	t.Log("an address that cuts the member off, and a power cut before it has gone back")
	hosts := c.Machine("etcd-1").ReadFile("/etc/hosts")
	c.Render(metal(network, 11, 12, 99))
	third := c.Machine("etcd-3")
	third.WriteFile("/etc/systemd/system/network.service",
		"[Service]\nExecStart=nmcli connection up etcd-private\n[Install]\nWantedBy=multi-user.target\n", 0o644)
	third.MustRun("systemctl", "enable", "network.service")
	var output bytes.Buffer
	run := c.From.Command("etcdgen", testbed.Words(apply+" --timeout 30s")...)
	run.Stdout, run.Stderr = &output, &output
	must.Succeed(t, run.Start())
	c.awaitFile(third, "/run/etcdgen/unconfirmed")
	testbed.PowerOff(third)
	testbed.PowerOn(third)
	err := run.Wait()
	c.CheckNoSecret("etcdgen "+apply, output.String())
	if err == nil || !strings.Contains(output.String(), "cut it off, and it has gone back") {
		t.Fatalf("apply ended with %v:\n%s", err, &output)
	}
	c.Render(metal(network, 11, 12, 13))
	c.awaitStatus(allVote)
	if got := c.Machine("etcd-1").ReadFile("/etc/hosts"); got != hosts {
		t.Errorf("/etc/hosts is\n%s", got)
	}

	t.Log("every address at once; killed when the others already look for a member at its new one")
	leader := c.awaitStatus(allVote).Leader
	// The first run finds the members by DNS, which keeps the old addresses; the second has one sshHost.
	c.publishDeclared()
	c.Render(metal(network, 21, 22, 23))
	c.killAt(moment{program: "truncate", argument: "/etc/hosts"}, leader, func() {})
	c.SetDNS(false)
	c.Render(strings.Replace(metal(network, 21, 22, 23), leader+",",
		fmt.Sprintf("%s, sshHost: %s,", leader, c.Machine(leader).IP), 1))
	c.Expect(0, apply, "activate the network settings")
	c.publishDeclared()
	c.checkHostKeys("10.20.0.2?")
	c.awaitStatus(allVote)
	c.Expect(0, apply, nothingToDo)
	c.WaitForWrite(writer)
	c.CheckWrites(writer, c.Members()...)
}

func TestRenumberingByDNSAndByAddress(t *testing.T) {
	t.Parallel()
	c := start(t, metal("advertise: dns", 11, 12, 13))
	writer := c.StartWriter()
	first, _, third := c.three()
	old, moved := third.IP, testbed.PrivateIP(23, false)

	t.Log("apply waits for the record, and restarts nothing without it")
	restarted := c.restarts(c.Members()...)
	third.Net.IP("addr add "+moved.String()+"/24 dev eth1",
		"route replace "+testbed.Private4+" dev eth1 src "+moved.String())
	c.SetRecord(third.Host, old)
	c.Render(metal("advertise: dns", 11, 12, 23))
	c.Expect(1, apply+" --timeout 1s", "etcd-3.etcd.test resolves to "+old.String(), "point that record at "+moved.String())
	restarted()
	c.SetRecord(third.Host, moved)
	c.Expect(0, apply)
	restarted(third)
	c.awaitStatus(allVote)

	t.Log("from names to addresses, and a new name for a member")
	c.Render(strings.Replace(metal("advertise: ip", 11, 12, 23), "etcd-1,", "etcd-a,", 1))
	c.Expect(0, apply, "https://etcd-3.etcd.test:2380 -> https://10.20.0.23:2380", "ETCD_NAME: etcd-1 -> etcd-a")
	c.awaitStatus(allVote)
	c.Expect(0, apply, nothingToDo)
	c.CheckWrites(writer, c.Machine("etcd-2"), third)
	if !strings.Contains(first.ReadFile(etcdEnv), "ETCD_NAME=etcd-a\n") {
		t.Error("etcd-a is not the machine that etcd-1 was")
	}
}
