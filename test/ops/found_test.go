//go:build linux

package ops

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// withoutDNS is three blank machines whose addresses are in no file, and an operator outside their network.
func withoutDNS(t *testing.T, network string) cluster {
	bed := testbed.New(t, withoutAgents(3, "network: {"+network+"}", "ssh: {config: ssh_config}",
		"clients: [{name: pods, connect: service}]"))
	bed.SetDNS(false)
	c := cluster{bed.ConsoleOn(bed.Outsider())}
	c.leadSSHTo(c.Members()...)
	return c
}

// leadSSHTo writes an ssh config as the Terraform example does, with these machines as etcd-1 and so on.
func (c cluster) leadSSHTo(machines ...*testbed.Machine) {
	var config strings.Builder
	for i, m := range machines {
		fmt.Fprintf(&config, "Host etcd-%d.%s\n  HostName %s\n", i+1, testbed.Domain, m.PublicIP)
	}
	config.WriteString("Match all\n  Include /etc/ssh/ssh_config\n")
	must.Succeed(c.T, os.WriteFile(c.Dir+"/ssh_config", []byte(config.String()), 0o644))
}

func (c cluster) rendered(path ...string) string {
	return string(must.Get(os.ReadFile(c.Out(path...))))
}

func TestAddressesFoundAtBoot(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"hostsFile: true", "advertise: ip"} {
		t.Run(network, func(t *testing.T) {
			testbed.OnlyInSoak(t, network != "advertise: ip")
			t.Parallel()
			c := withoutDNS(t, network)
			first, second, third := c.three()
			userData := c.rendered("members", "etcd-2.ign")
			testbed.PowerOn(first, second, third)
			first.WaitForJournal("waiting: the addresses of the members are not known here yet; run etcdgen apply")
			c.awaitAdvice("not known here yet", "apply FILE")

			c.Expect(0, apply, "etcd-2 has found the address "+second.IP.String(), "recorded the addresses")
			c.awaitStatus(allVote)
			c.Expect(0, apply, nothingToDo)
			c.Expect(0, "render FILE")
			must.Succeed(t, testbed.Lacks(c.rendered("dns", "hosts"), second.IP.String()+" "+second.Host),
				testbed.Lacks(c.rendered("kubernetes", "service.yaml"), second.IP.String()))
			if c.rendered("members", "etcd-2.ign") != userData {
				t.Fatal("the user-data depends on the addresses")
			}
			c.copyCheckout("stale")
			c.From.MustRun("cp", "ssh_config", "stale")
			writer := c.startWriterAt(urlsAt(11, 12, 13, 14, 15, 23))

			t.Log("a machine gets another address when it reboots")
			testbed.PowerOff(third)
			third.Renumber(testbed.PrivateIP(23, false))
			testbed.PowerOn(third)
			c.followAdvice("is at 10.20.0.23", "apply FILE")
			c.awaitStatus(allVote)
			c.Expect(0, "apply stale/cluster.yaml --yes", nothingToDo)

			t.Log("a dead machine is replaced, and the lock file is lost")
			c.powerOff(second)
			replacement := c.AddMachine("replacement", "etcd-2")
			testbed.PowerOn(replacement)
			c.leadSSHTo(first, replacement, third)
			c.From.MustRun("rm", "cluster.lock")
			c.Expect(0, apply, "remove its earlier machine at "+second.IP.String())
			c.awaitStatus(allVote)
			must.Succeed(t, testbed.Lacks(c.From.MustRun("cat", "cluster.lock"), first.IP.String(), replacement.IP.String()))

			t.Log("a live one is replaced, and the first run is cut off")
			another := c.AddMachine("another", "etcd-1")
			testbed.PowerOn(another)
			c.leadSSHTo(another, replacement, third)
			c.Expect(1, apply, "which is alive at "+first.IP.String(), "--replace etcd-1")
			c.Expect(1, apply+" --replace etcd-1 --replace etcd-3", "no blank machine for etcd-3")
			c.Expect(1, "apply FILE --replace etcd-1", "evict the live member at "+first.IP.String(), "not confirmed")
			another.Hook("mv", `[[ $* = *etcd.env* ]] && exit 1; real "$@"`)
			c.Expect(1, apply+" --replace etcd-1", "is out of the cluster")
			another.Hook("mv", "")
			c.Expect(0, apply)
			c.awaitStatus(allVote)
			c.Expect(0, apply, nothingToDo)
			first.WaitForJournal("this member was removed and stays out")

			t.Log("ssh leads to the evicted machine again")
			lock, hosts := c.From.MustRun("cat", "cluster.lock"), third.ReadFile(member.Hosts)
			c.leadSSHTo(first, replacement, third)
			c.Expect(1, apply, "etcd-1: ssh leads to a machine with the data of member", "correct its sshHost")
			if c.From.MustRun("cat", "cluster.lock") != lock || third.ReadFile(member.Hosts) != hosts {
				t.Fatal("the evicted machine's address is back")
			}
			c.leadSSHTo(another, replacement, third)
			c.Expect(0, apply, nothingToDo)
			c.WaitForWrite(writer)
			c.CheckWrites(writer, another, replacement, third)
		})
	}
}

func TestNoClusterIsFoundedWhileAnAddressIsUnknown(t *testing.T) {
	t.Parallel()
	c := withoutDNS(t, "advertise: ip")
	first, second, third := c.three()
	testbed.PowerOn(first, second)
	c.Expect(1, apply, "etcd-3 cannot be reached", "not waiting for the cluster")
	first.WaitForJournal("etcd-3 has no DNS record etcd-3.invalid")
	if first.Exists(member.EtcdData) {
		t.Fatal("a cluster was founded without the consent of etcd-3")
	}
	testbed.PowerOn(third)
	c.Expect(0, apply)
	c.awaitStatus(allVote)
	c.Eventually("a write", func() error { return put(first, "acknowledged", "x") })

	t.Log("a backup is restored onto three other machines")
	c.Expect(0, "backup FILE --to saved.db")
	testbed.PowerOff(first, second, third)
	others := []*testbed.Machine{c.AddMachine("a", "etcd-1"), c.AddMachine("b", "etcd-2"), c.AddMachine("c", "etcd-3")}
	testbed.PowerOn(others...)
	c.leadSSHTo(others...)
	c.Expect(0, "restore FILE --from saved.db --yes", "restored 1 keys")
	c.awaitStatus(allVote)
	c.Expect(0, apply, nothingToDo)
}

func TestAnAddressThatChangesUnderARunningMember(t *testing.T) {
	t.Parallel()
	config := strings.Replace(withoutAgents(3, "network: {hostsFile: true, interface: eth1}"), "vultr", "metal", 1)
	bed := testbed.New(t, config)
	c := cluster{bed.ConsoleOn(bed.Outsider())}
	c.Render(config + "ssh: {config: ssh_config}\n")
	c.SetDNS(false)
	c.leadSSHTo(c.Members()...)
	testbed.PowerOn(c.Members()...)
	c.Expect(0, apply)

	// The old address is silent, and a member that holds elections is one that status has more questions for.
	c.Machine("etcd-2").Net.IP("addr flush dev eth1 scope global", "addr add 10.20.0.22/24 dev eth1",
		"neigh replace 10.20.0.12 lladdr 02:00:00:00:00:01 dev eth1")
	c.Machine("etcd-2").WaitForJournal("starting a new election")
	c.followAdvice("no longer has the address 10.20.0.12", "apply FILE")
	c.awaitStatus(allVote)
	c.Expect(0, apply, nothingToDo)
}
