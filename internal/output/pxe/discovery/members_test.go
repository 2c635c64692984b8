package discovery

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const head = `name: prod
domain: etcd.test
certs: {delivery: embedded}
network: {cidr: 10.20.0.0/24}
x-shared: &shared {sshHost: bastion}
pxe:
  url: http://10.20.0.2:8080
  version: 1.2.3
`

// server has a USB stick, an empty card reader, a used disk, a hard disk and two solid-state disks.
const server = `mac 52-54-00-aa-00-11
vendor Acme
product R100
serial S1
interface eno1 52:54:00:aa:00:11
interface eno2 52:54:00:aa:00:12
disk /dev/sda
sectors 62500000
removable 1
link /dev/disk/by-id/usb-Stick_1-0:0
disk /dev/sdb
sectors 0
disk /dev/sdc
sectors 234375000
link /dev/disk/by-id/lvm-pv-uuid-abc
link /dev/disk/by-path/pci-0000:00:17.0-ata-1
holds LVM2_member
disk /dev/sdd
sectors 390625000
rotational 1
disk /dev/nvme0n1
sectors 1875000000
model Fast   960
link /dev/disk/by-id/nvme-Fast_960_B
disk /dev/nvme1n1
sectors 937500000
model Fast 480
link /dev/disk/by-id/nvme-eui.0025
link /dev/disk/by-id/nvme-Fast_480_A
link /dev/disk/by-path/pci-0000:01:00.0-nvme-1
`

func machine(report string, number byte) Machine {
	return must.Get(Parse(report, netip.AddrFrom4([4]byte{10, 20, 0, number})))
}

func unfinished(text string) *spec.Cluster {
	return must.Get(spec.Loader{Discovering: true}.Parse("cluster.yaml", []byte(text)))
}

// paste is the cluster that the file gives once it has the block.
func paste(t *testing.T, file string, block []byte) *spec.Cluster {
	t.Helper()
	before, _, _ := strings.Cut(file, "\nmembers:")
	c, err := spec.Parse("cluster.yaml", append([]byte(before+"\n"), block...))
	if err != nil {
		t.Fatalf("%v\n%s", err, block)
	}
	return c
}

func TestTheBlockShowsWhatTheMachineHas(t *testing.T) {
	const want = `members:
  # Acme R100, serial S1, now at 10.20.0.130
  #   interface eno1: 52:54:00:aa:00:11
  #   interface eno2: 52:54:00:aa:00:12
  #   other disk /dev/disk/by-id/usb-Stick_1-0:0: 32 GB, removable, blank
  #   other disk /dev/disk/by-path/pci-0000:00:17.0-ata-1: 120 GB, NOT BLANK (LVM2_member)
  #   other disk /dev/sdd: 200 GB, rotating, blank, no stable path
  #   other disk /dev/disk/by-id/nvme-Fast_960_B: 960 GB, Fast 960, blank
  - name: etcd-1
    mac: "52:54:00:aa:00:11"
    installDisk: /dev/disk/by-id/nvme-Fast_480_A # 480 GB, Fast 480, blank
`
	if got := string(Members(unfinished(head), []Machine{machine(server, 130)}, false)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestThePastedBlockKeepsWhatTheFileSays(t *testing.T) {
	const small, large = "/dev/disk/by-id/nvme-Fast_480_A", "/dev/disk/by-id/nvme-Fast_960_B"
	for name, c := range map[string]struct {
		rest string
		// want has each member's name, ip, the end of its MAC, its install disk, its data disk and its sshHost.
		want []string
	}{
		"no members":     {"", []string{"etcd-1 10.20.0.130 11 " + small + "  "}},
		"an empty list":  {"members: []\n", []string{"etcd-1 10.20.0.130 11 " + small + "  "}},
		"an empty field": {"members:\n", []string{"etcd-1 10.20.0.130 11 " + small + "  "}},
		"members without MACs": {"members: [{name: a, ip: 10.20.0.5, <<: *shared}]\n",
			[]string{"a 10.20.0.5 11 " + small + "  bastion"}},
		"a cluster that grows": {"members:\n  - name: etcd-2 # old\n    mac: 52-54-00-00-00-01\n    installDisk: /dev/sdx\n",
			[]string{"etcd-2 invalid IP 01 /dev/sdx  ", "etcd-3 10.20.0.130 11 " + small + "  "}},
		"the file's install disk":     {"  installDisk: /dev/nvme0n1\n", []string{"etcd-1 10.20.0.130 11 " + large + "  "}},
		"one that the machine lacks":  {"  installDisk: /dev/vda\n", []string{"etcd-1 10.20.0.130 11 " + small + "  "}},
		"a data disk":                 {"  installDisk: /dev/vda\ndataDisk: " + small + "\n", []string{"etcd-1 10.20.0.130 11 " + large + " " + small + " "}},
		"a cluster that is live only": {"dataDisk: /dev/vdb\n", []string{"etcd-1 10.20.0.130 11  " + small + " "}},
	} {
		t.Run(name, func(t *testing.T) {
			before := unfinished(head + c.rest)
			block := Members(before, []Machine{machine(server, 130)}, true)
			after := paste(t, head+c.rest, block)
			var got []string
			for _, m := range after.Members {
				got = append(got, strings.Join([]string{m.Name, m.IP.String(), m.MAC[15:], after.InstallDisk(m), m.DataDisk, m.SSHHost}, " "))
			}
			if fmt.Sprint(got) != fmt.Sprint(c.want) || strings.Contains(c.rest, "# old") != strings.Contains(string(block), "# old") {
				t.Errorf("got %q from:\n%s", got, block)
			}
			if again := Members(before, []Machine{machine(server, 130)}, true); string(again) != string(block) {
				t.Errorf("the second block is:\n%s", again)
			}
		})
	}
}

func TestAStaticAddressWaitsForItsMAC(t *testing.T) {
	file := strings.Replace(head, "/24}", "/24, static: {vlan: 20}}", 1) + "members: [{name: a, ip: 10.20.0.5}]\n"
	paste(t, file, Members(unfinished(file), []Machine{machine(server, 130)}, false))
}

func TestAMachineGoesToTheMemberOfItsRack(t *testing.T) {
	c := unfinished(strings.Replace(head, "/24}", "/16, static: {}}", 1) + `members:
  - {name: a, ip: 10.20.1.5, subnet: 10.20.1.0/24, gateway: 10.20.1.1}
  - {name: b, ip: 10.20.2.5, subnet: 10.20.2.0/24, gateway: 10.20.2.1}
  - {name: c, ip: 10.20.2.6, subnet: 10.20.2.0/24, gateway: 10.20.2.1}
`)
	for addresses, want := range map[string]string{
		"10.20.2.200 10.20.2.5 10.20.1.200":   "map[0:2 1:1 2:0]",
		"10.20.2.200 10.20.2.201 10.20.2.202": "map[0:1 1:2]",
		"192.0.2.7 192.0.2.8 10.20.1.200":     "map[0:1 1:2 2:0]",
	} {
		var machines []Machine
		for address := range strings.FieldsSeq(addresses) {
			machines = append(machines, Machine{Address: netip.MustParseAddr(address)})
		}
		if got := fmt.Sprint(match(c.Members, machines)); got != want {
			t.Errorf("%s: got %s, want %s", addresses, got, want)
		}
	}
}

func TestOnlyWhatDiscoveryFindsMayBeMissing(t *testing.T) {
	for rest, want := range map[string]string{
		"members: [{name: a, mac: 52-54-00-00-00-01}]": "dataDisk: is required",
		"members: [{name: a, mac: nonsense}]":          "is not a MAC address",
		"members: [{ip: 10.20.0.5}]":                   "name: is required",
	} {
		if _, err := (spec.Loader{Discovering: true}).Parse("f", []byte(head+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", rest, err)
		}
	}
}

func TestAMachineCountsOnceAndTheirNumberIsBounded(t *testing.T) {
	var inventory Inventory
	inventory.Add(machine(server, 130))
	if isNew, _ := inventory.Add(machine(server+"mac 52:54:00:aa:00:12\n", 131)); isNew {
		t.Error("its second interface made it a second machine")
	}
	if left := inventory.Unlisted(paste(t, head, Members(unfinished(head), []Machine{machine(server, 130)}, false))); len(left) > 0 {
		t.Errorf("a member is still unlisted: %v", left)
	}
	for i := range 2 * MaxMachines {
		if _, ok := inventory.Add(machine(fmt.Sprintf("mac 52:54:00:bb:%02x:%02x", i>>8, i&255), 1)); ok != (i < MaxMachines-1) {
			t.Fatalf("machine %d: %v", i, ok)
		}
	}
}

// Whatever a machine says, the block is plain text that adds one member with a MAC and a disk, and nothing else.
func FuzzReport(f *testing.F) {
	f.Add(server)
	f.Add(server + "vendor x\rbutane: [/etc/passwd]\nproduct \x1b[2J\u2028sshHost: evil\u0085\nmodel \xff\"'\\ #\nholds a: b\n")
	f.Add("mac 52:54:00:aa:00:11\ndisk /dev/a:\nsectors 99999999999999999999\nsectors 9\nlink /dev/disk/by-id/../../x\nlink /dev/disk/by-id/a b\n")
	f.Add("link /dev/x\nmac 52:54:00:aa:00:11\ninterface \t 52:54:00:aa:00:11\n")
	plain, file := regexp.MustCompile(`^([ -~]{1,500}\n)+$`), head+"  installDisk: /dev/sda\n"
	before := unfinished(file)
	f.Fuzz(func(t *testing.T, report string) {
		m, err := Parse(report, netip.MustParseAddr("10.20.0.130"))
		if err != nil {
			return
		}
		block := Members(before, []Machine{m}, false)
		after := paste(t, file, block)
		if !plain.Match(block) || len(after.Members) != 1 || after.Members[0].MAC != m.MAC ||
			len(after.MemberNodes()[0].Content) != 2*(2+min(len(m.disks), 1)) {
			t.Errorf("%q", block)
		}
	})
}

// udev gives the link without a namespace's number to whichever namespace of the drive was last written to.
func TestADiskIsNotNamedByALinkThatOthersShare(t *testing.T) {
	const report = `mac 52-54-00-aa-00-11
disk /dev/nvme0n1
sectors 937500000
link /dev/disk/by-id/nvme-Fast_960_B
link /dev/disk/by-id/nvme-Fast_960_B_1
link /dev/disk/by-id/nvme-eui.0025
disk /dev/nvme0n2
sectors 937500001
link /dev/disk/by-id/nvme-Fast_960_B_2
`
	after := paste(t, head, Members(unfinished(head), []Machine{machine(report, 130)}, false))
	if got := after.Members[0].InstallDisk; got != "/dev/disk/by-id/nvme-Fast_960_B_1" {
		t.Errorf("the install disk is %s", got)
	}
}

func TestAMemberWithoutAnAddressGetsItsMachines(t *testing.T) {
	for _, network := range []string{"{cidr: 10.20.0.0/24, static: {}}", "{cidr: 10.20.0.0/24, hostsFile: true}", "{}"} {
		file := strings.Replace(head, "{cidr: 10.20.0.0/24}", network, 1) + "members: [{name: a}]\n"
		before, err := spec.Loader{Discovering: true}.Parse("f", []byte(file))
		if err != nil {
			t.Errorf("%s: %v", network, err)
		} else if m := paste(t, file, Members(before, []Machine{machine(server, 130)}, true)).Members[0]; m.IP.String() != "10.20.0.130" {
			t.Errorf("%s: its ip is %s", network, m.IP)
		}
	}
	// The config of a member that boots may need every address.
	file := strings.Replace(head, "/24}", "/24, hostsFile: true}", 1) +
		"dataDisk: /dev/sdb\nmembers: [{name: a, ip: 10.20.0.5, mac: 52-54-00-00-00-01}, {name: b}]\n"
	if _, err := (spec.Loader{Discovering: true}).Parse("f", []byte(file)); err == nil || !strings.Contains(err.Error(), "ip: is required") {
		t.Errorf("beside a member that boots: %v", err)
	}
}

// The first member has lost its mac, since its machine is being replaced.
func TestWhatAMachineReportsReachesNoOtherMemberThroughAnAnchor(t *testing.T) {
	for name, members := range map[string]string{
		"a merged member": "  - &a {name: a, dataDisk: /dev/vdb}\n  - {<<: *a, name: b, ip: 10.20.0.6, mac: 52-54-00-00-00-02}\n",
		"a list of them":  "  - &a {name: a, dataDisk: /dev/vdb}\n  - {<<: [*shared, *a], name: b, mac: 52-54-00-00-00-02}\n",
		"a shared disk":   "  - {name: a, dataDisk: &d /dev/vdb}\n  - {name: b, mac: 52-54-00-00-00-02, dataDisk: *d}\n",
	} {
		t.Run(name, func(t *testing.T) {
			file := head + "members:\n" + members
			block := Members(unfinished(file), []Machine{machine(server, 130)}, true)
			if after := paste(t, file, block).Members; after[0].DataDisk == "/dev/vdb" || after[1].DataDisk != "/dev/vdb" {
				t.Errorf("the data disks are %s and %s:\n%s", after[0].DataDisk, after[1].DataDisk, block)
			}
		})
	}
}

func TestAMemberGetsADataDiskThatItsMachineHas(t *testing.T) {
	const small, large = "/dev/disk/by-id/nvme-Fast_480_A", "/dev/disk/by-id/nvme-Fast_960_B"
	const gone = "/dev/disk/by-id/nvme-Old"
	for _, c := range []struct{ install, data, want string }{
		{gone + "_1", gone + "_2", small + " " + large},
		{large, gone, large + " " + small},
		{gone, "/dev/nvme1n1", large + " " + small},
		// These name what a disk holds, which no report has.
		{small, large + "-part2", small + " " + large + "-part2"},
		{small, "/dev/disk/by-label/etcd-data", small + " /dev/disk/by-label/etcd-data"},
		{small, "/dev/disk/by-id/md-name-etcd", small + " /dev/disk/by-id/md-name-etcd"},
		{"", large + "-part2", " " + large + "-part2"},
	} {
		file := head + "members: [{name: a, installDisk: " + c.install + ", dataDisk: " + c.data + "}]\n"
		file = strings.Replace(file, "installDisk: , ", "", 1)
		block := Members(unfinished(file), []Machine{machine(server, 130)}, false)
		if m := paste(t, file, block).Members[0]; m.InstallDisk+" "+m.DataDisk != c.want {
			t.Errorf("%s and %s became:\n%s", c.install, c.data, block)
		}
	}
}
