package metadata_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMetalChoosesAmongLocalAddresses(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first, second)
	m.lease(first, second, second.with("172.30.0.12/24"))

	m.try("PRIVATE_CIDR=10.0.0.0/8").finds(first.ip())
	m.try("PRIVATE_INTERFACE=eth1").finds(first.ip())
	m.try("DECLARED_IP=172.30.0.12").finds("172.30.0.12")
	m.try("PRIVATE_CIDR=172.30.0.12/32").finds("172.30.0.12")

	m.try().fails("network.cidr, interface or ip")
	m.try("PRIVATE_INTERFACE=eth2").fails("several", "172.30.0.11 172.30.0.12")
	m.try("PRIVATE_INTERFACE=eth0").fails("on eth0")
	m.try("PRIVATE_INTERFACE=lo").fails("on lo")
	m.try("PRIVATE_INTERFACE=eth9").fails("on eth9")
	m.try("DECLARED_IP=10.20.0.12").fails("need 10.20.0.12")
	m.try("DECLARED_IP=10.20.0.11", "PRIVATE_INTERFACE=eth2").fails("need 10.20.0.11", "on eth2")
	m.try("DECLARED_IP=10.20.0.11", "PRIVATE_CIDR=172.30.0.0/24").fails("need 10.20.0.11 in 172.30.0.0/24")

	m.IP("link set dev eth1 down")
	m.try("DECLARED_IP=10.20.0.11").fails("not up")
}

func TestMetalIgnoresContainerBridges(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", second)
	m.Bridge("docker0", "172.17.0.1/16")
	attempt := m.start("PRIVATE_CIDR=172.16.0.0/12").waitsFor("need one in 172.16.0.0/12")
	m.lease(second)
	attempt.finds(second.ip())
}

func TestEverySettingReachesTheFile(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal", first)
	m.lease(first.with("fd20::b/64"))
	file := m.try("DECLARED_IP=FD20:0::000B", "CLIENT_PORT=12379", "PEER_PORT=12380", "METRICS_PORT=12381",
		"LOOPBACK=true").finds("fd20::b")
	equal(t, "file", file, "PRIVATE_IP=fd20::b\n"+
		"ETCD_LISTEN_CLIENT_URLS=https://[fd20::b]:12379,https://127.0.0.1:12379\n"+
		"ETCD_LISTEN_PEER_URLS=https://[fd20::b]:12380\n"+
		"ETCD_LISTEN_METRICS_URLS=http://[fd20::b]:12381\n")
	equal(t, "directory", m.Run("ls", "-A", "/run/metadata"), "etcd\n")
}

func TestTentativeAddressIsAwaited(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "metal")
	// Without a carrier, duplicate address detection cannot begin.
	cable := m.Plug("eth1", m.hub.Bridge("lan"))
	m.hub.IP("link set dev " + cable + " down")
	m.IP("addr add fd20::b/64 dev eth1")

	attempt := m.start("PRIVATE_CIDR=fd20::/64").waitsFor("tentative")
	m.hub.IP("link set dev " + cable + " up")
	attempt.finds("fd20::b")
	m.Listen("[fd20::b]:2379")
}

// The script has its own address parser, since it must judge addresses that are
// on no interface yet.
func TestAddressesAreReadAsNetipReadsThem(t *testing.T) {
	t.Parallel()
	netlab.NeedLinux(t, "bash")
	var questions, want []string
	ask := func(text string, network netip.Prefix) {
		address, err := netip.ParseAddr(text)
		questions = append(questions, text+" "+network.String())
		want = append(want, fmt.Sprint(err == nil && network.Contains(address)))
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		raw := make([]byte, []int{4, 16}[random.IntN(2)])
		for i := 0; i < len(raw); i += 2 {
			if random.IntN(2) == 0 { // runs of zeros put "::" in every position
				raw[i], raw[i+1] = byte(random.Uint32()), byte(random.Uint32())
			}
		}
		address, _ := netip.AddrFromSlice(raw)
		flipped := random.IntN(address.BitLen())
		raw[flipped/8] ^= 0x80 >> (flipped % 8)
		neighbour, _ := netip.AddrFromSlice(raw)
		ask(address.String(), netip.PrefixFrom(neighbour, flipped).Masked())
		ask(strings.ToUpper(address.StringExpanded()), netip.PrefixFrom(neighbour, flipped+1).Masked())
	}
	for _, text := range []string{
		"10.0.0.1", "fd00::1", "::", "1:2:3:4:5:6:7::", "::2:3:4:5:6:7:8",
		"dhcp", "null", "10.1", "10.0.0.1.", "10.0.0.1.1", "10.0.0.256", "010.0.0.1", "0x0a.0.0.1",
		"10.0.0.1/32", "10.0.0.1:80",
		":", ":::", "1::2::3", "fd00:1", "fd000::1", "fd00::g", "fd00::1:", ":2:3:4:5:6:7:8",
		"1:2:3:4:5:6:7:8:9", "fe80::1%eth0", "5a:00:00:00:00:b1",
		"1:2:3:4::5:6:7:8", ":1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7:8:", "0.0.0.0", "255.255.255.255",
		"10.0.0.260", "10.00.0.1",
	} {
		ask(text, netip.MustParsePrefix("0.0.0.0/0"))
		ask(text, netip.MustParsePrefix("::/0"))
	}

	cmd := exec.Command("bash", "-uc", `. shared/address.sh
		while read -r a n; do in_networks "$a" "$n" && echo true || echo false; done`)
	cmd.Stdin = strings.NewReader(strings.Join(questions, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	got := strings.Fields(string(out))
	if err != nil || len(got) != len(want) {
		t.Fatalf("%v:\n%s", err, out)
	}
	for i, question := range questions {
		equal(t, question, got[i], want[i])
	}
}
