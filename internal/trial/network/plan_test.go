package network

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func describe(g Guest) string {
	var ports []string
	for _, port := range g.Ports {
		text := fmt.Sprint(port.Link, " ", port.MAC[9:], " ", port.Name, port.VLANs, port.Addresses)
		if port.DHCP {
			text += " dhcp"
		}
		if port.Uplink {
			text += " uplink"
		}
		ports = append(ports, text)
	}
	return strings.Join(ports, ", ")
}

func TestPorts(t *testing.T) {
	const public = "[0] [192.0.2.11/24] dhcp uplink"
	for name, test := range map[string]struct{ file, want string }{
		"metal with the file's MAC and interface": {
			`members: [{name: a, ip: 10.1.2.3, mac: "52:54:00:aa:00:11", interface: eno1}]`,
			"private aa:00:11 eno1[0] [10.1.2.3/24] dhcp, public e7:01:01 " + public,
		},
		"vultr, where the guest sets an address that the trial has chosen": {
			"platform: vultr\nnetwork: {cidr: 10.8.0.0/20}\nmembers: [{name: a}, {name: b, ip: 10.8.0.2}]",
			"public e7:01:00 " + public + ", private e7:01:01 [0] [10.8.0.3/20]",
		},
		"aws": {"platform: aws\nmembers: [{name: a}]", "private e7:01:00 [0] [10.20.0.2/24] dhcp uplink"},
		"aws with IPv6": {
			"platform: aws\nnetwork: {cidr: 'fd00::/64'}\nmembers: [{name: a}]",
			"private e7:01:00 [0] [fd00::2/64 192.0.2.11/24] dhcp uplink",
		},
		"a bond on a VLAN": {
			"network: {cidr: 10.20.0.0/24, static: {vlan: 20, bond: {mode: 802.3ad, interfaces: [eno1, '52:54:00:aa:00:12']}}}\n" +
				"members: [{name: a, ip: 10.20.0.11}]",
			"private e7:01:00 eno1[20] [10.20.0.11/24], private aa:00:12 [20] [], public e7:01:02 " + public,
		},
		"addresses in two subnets and no cidr": {
			"members: [{name: a, ip: 10.0.1.5}, {name: b, ip: 10.0.3.255}]",
			"private e7:01:00 [0] [10.0.1.5/21] dhcp, public e7:01:01 " + public,
		},
		"a private network in the first public range": {
			"network: {cidr: 192.0.2.0/25}\nmembers: [{name: a}]",
			"private e7:01:00 [0] [192.0.2.2/25] dhcp, public e7:01:01 [0] [198.51.100.11/24] dhcp uplink",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := describe(must.Get(Plan{}.With(parse(test.file))).Guests[0]); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestALaterFileKeepsWhatIsRunning(t *testing.T) {
	old := must.Get(Plan{}.With(parse("network: {cidr: 10.20.0.0/24}\nmembers: [{name: b}, {name: c}]")))
	before := string(must.Get(json.Marshal(old)))
	grown := must.Get(old.With(parse("network: {cidr: 10.20.0.0/24}\nmembers: [{name: a}, {name: b}]")))
	if !reflect.DeepEqual(grown.Guests[:2], old.Guests) || grown.Names["a.etcd.test"].String() != "10.20.0.4" {
		t.Errorf("the plan is %+v", grown)
	}
	const want = "private e7:01:00 eno1[0] [10.20.0.12/24], public e7:01:01 [0] [192.0.2.11/24] dhcp uplink, private e7:01:02 eno2[0] []"
	if got := describe(must.Get(old.With(parse(bonded))).Guests[0]); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if after := string(must.Get(json.Marshal(old))); after != before {
		t.Errorf("the old plan has become %s", after)
	}
}

func TestFilesThatHaveNoPlan(t *testing.T) {
	old := must.Get(Plan{}.With(parse(flat)))
	for file, want := range map[string]string{
		"network: {cidr: 10.0.0.0/30}\nmembers: [{name: d}, {name: e}]":  "too few addresses",
		"members: [{name: a, ip: 10.0.0.1}, {name: b, ip: 192.168.0.1}]": "different private ranges",
		"network: {cidr: 192.0.2.0/24}\nmembers: [{name: a}]":            "overlaps",
		"platform: aws\n" + flat:                                         "cannot move to aws",
	} {
		if _, err := old.With(parse(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngives %v, want %q", file, err, want)
		}
	}
}

func TestEachExampleHasAPlanThatCanBeStored(t *testing.T) {
	files := must.Get(filepath.Glob("../../../examples/*.yaml"))
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for _, file := range files {
		c := must.Get(spec.Load(file))
		plan := must.Get(Plan{}.With(c))
		var stored Plan
		must.Succeed(t, json.Unmarshal(must.Get(json.Marshal(plan)), &stored))
		if again := must.Get(stored.With(c)); fmt.Sprint(again) != fmt.Sprint(plan) {
			t.Errorf("%s: the plan\n%v\nbecomes\n%v", file, plan, again)
		}
		seen := map[netip.Addr]bool{}
		for i, g := range plan.Guests {
			if ip := c.Members[i].IP; seen[g.Address] || !plan.routerFor(g.Address).IsValid() || ip.IsValid() && ip != g.Address {
				t.Errorf("%s: %s has the address %s", file, g.Name, g.Address)
			}
			seen[g.Address] = true
		}
		must.Succeed(t, must.Get(New(stored)).Close())
	}
}

// A lease never ends, so DNS would lead to addresses that no guest has.
func TestAFileThatNamesNoNetworkMovesNoGuest(t *testing.T) {
	const members = "platform: vultr\nmembers: [{name: a}, {name: b}]\n"
	named := must.Get(Plan{}.With(parse(members + "network: {cidr: 10.2.0.0/20}")))
	if got := must.Get(named.With(parse(members))); !reflect.DeepEqual(got, named) {
		t.Errorf("the plan was\n%+v\nand is\n%+v", named, got)
	}
}

// A guest keeps the subnet that it booted with. What is outside it goes by the public card, where the peer's firewall drops it.
func TestTheGuestsOfAChangeShareASubnet(t *testing.T) {
	const near, far = "members: [{name: a, ip: 10.0.1.5}, {name: b, ip: 10.0.1.6}]", "members: [{name: a, ip: 10.0.1.5}, {name: c, ip: 10.0.3.5}]"
	for name, test := range map[string]struct{ before, after string }{
		"a new member is further away": {near, far},
		"a leaver is":                  {far, near},
		"the guest sets its address":   {"platform: vultr\n" + near, "platform: vultr\n" + far},
		"the cidr grows":               {"network: {cidr: 10.0.1.0/24}\n" + near, "network: {cidr: 10.0.0.0/16}\n" + far},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := parse(test.before), parse(test.after)
			start := must.Get(Plan{}.With(before, after, before))
			for _, plan := range []Plan{start, must.Get(start.With(after))} {
				for _, from := range plan.Guests {
					for _, port := range from.Ports {
						for _, to := range plan.Guests {
							if port.Link == Private && !port.Addresses[0].Contains(to.Address) {
								t.Errorf("%s has %s, and no private way to %s", from.Name, port.Addresses[0], to.Address)
							}
						}
					}
				}
			}
		})
	}
}

// Platforms give out the lowest addresses, as the trial does.
func TestTheTrialChoosesNoAddressThatALaterFileNames(t *testing.T) {
	const head = "platform: hetzner\nnetwork: {cidr: 10.0.0.0/24}\n"
	before := parse(head + "members: [{name: a}, {name: b}, {name: c}]")
	for name, members := range map[string]string{
		"for an old member": "members: [{name: a, ip: 10.0.0.3}, {name: b}, {name: c}]",
		"for a new one":     "members: [{name: a}, {name: b}, {name: c}, {name: d, ip: 10.0.0.3}]",
	} {
		holders := map[netip.Addr]string{}
		for _, g := range must.Get(Plan{}.With(before, parse(head+members), before)).Guests {
			if other, isTaken := holders[g.Address]; isTaken {
				t.Errorf("%s: %s and %s have %s", name, other, g.Name, g.Address)
			}
			holders[g.Address] = g.Name
		}
		// A running guest cannot make way.
		if _, err := must.Get(Plan{}.With(before)).With(parse(head + members)); !strings.Contains(fmt.Sprint(err), "b has 10.0.0.3") {
			t.Errorf("%s: an edit gives %v", name, err)
		}
	}
}

func TestAGuestKeepsItsChosenAddressWhenTheOthersChange(t *testing.T) {
	const head = "platform: hetzner\nmembers: [{name: c}, "
	running := must.Get(Plan{}.With(parse(head + "{name: a, ip: 10.0.1.5}, {name: b, ip: 10.0.3.5}]")))
	if got, want := must.Get(running.With(parse(head + "{name: a, ip: 10.0.1.5}]"))).Guests[0], running.Guests[0]; !reflect.DeepEqual(got, want) {
		t.Errorf("without b, %+v becomes %+v", want, got)
	}
	if _, err := running.With(parse(head + "{name: d, ip: 192.168.0.5}]")); !strings.Contains(fmt.Sprint(err), "c has 10.0.0.2") {
		t.Errorf("another range gives %v", err)
	}
}
