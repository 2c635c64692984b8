//go:build linux

package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// Each kind of cluster forms, is private, and recovers after a reinstall.
func TestEveryKindOfCluster(t *testing.T) {
	t.Parallel()
	members := []int{1, 2, 3}
	for name, config := range map[string]string{
		"vultr":                  embedded(3),
		"etcd 3.5 on flatcar":    embedded(3, "os: flatcar", "etcd: {version: 3.5.36}"),
		"etcd 3.7":               embedded(3, "etcd: {version: 3.7.4}"),
		"advertised addresses":   metal(false, members, "network: {advertise: ip}"),
		"IPv6":                   metal(true, members),
		"advertised IPv6":        metal(true, members, "network: {advertise: ip}"),
		"hosts file without DNS": metal(false, members, "network: {hostsFile: true}"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			netlab.Need(t, "ss")
			bed := testbed.New(t, config)
			bed.SetDNS(!bed.Cluster.Network.HostsFile)
			first, second, third := three(bed)
			testbed.PowerOn(first, second, third)
			bed.WaitForVoters(first, second, third)
			bed.SetDNS(true)

			version := bed.Cluster.Etcd.Version.String()
			first.WaitForJournal(`"etcd-version":"` + version[:4])
			etcdctl(bed, "ETCDCTL_ENDPOINTS="+first.ClientURL(), "put", "greeting", "hello")
			if got := etcdctl(bed, "ETCDCTL_ENDPOINTS="+third.ClientURL(), "get", "greeting"); got != "greeting\nhello\n" {
				t.Errorf("read on another member: %q", got)
			}
			if got := etcdctl(bed, "-u ETCDCTL_ENDPOINTS", "--discovery-srv", testbed.Domain, "get",
				"greeting"); got != "greeting\nhello\n" {
				t.Errorf("read by way of the SRV records: %q", got)
			}
			for _, m := range bed.Members() {
				checkListeners(t, m)
			}
			checkRefusals(t, bed, first, second)

			writer := bed.StartWriter()
			testbed.Wipe(first)
			testbed.PowerOn(first)
			first.WaitForJournal(voter)
			// It may have been sent a snapshot in place of the log's first entries.
			testbed.PowerOff(first)
			testbed.PowerOn(first)
			if first.WaitForJournal(voter); strings.Contains(first.Journal(), joining) {
				t.Error("a reboot lost the data")
			}

			removeMember(bed, third, second)
			third.WaitForJournal(staysOut)
			testbed.PowerOff(third)
			testbed.PowerOn(third)
			third.WaitForJournal(staysOut)
			waitForUnit(bed, third, "inactive")

			bed.WaitForVoters(first, second)
			bed.CheckWrites(writer, first, second)
			checkOneCluster(t, first, second, third)
		})
	}
}

// etcdctl runs with the rendered admin environment, changed as env(1) is told.
func etcdctl(bed *testbed.Bed, change string, args ...string) string {
	script := fmt.Sprintf(`cd / && . %s && exec env %s "$@"`, bed.Out("clients/admin/etcdctl.env"), change)
	command := []string{
		"-fc", script, "bash", testbed.Program("etcdctl", "3.6"), "--dial-timeout=1m", "--command-timeout=1m",
	}
	return bed.Operator.MustRun("bash", append(command, args...)...)
}

func checkListeners(t *testing.T, m *testbed.Machine) {
	t.Helper()
	var got []string
	for line := range strings.Lines(m.MustRun("ss", "-Hlntu")) {
		if address := strings.Fields(line)[4]; !strings.HasSuffix(address, ":22") {
			got = append(got, address)
		}
	}
	want := []string{netip.AddrPortFrom(m.IP, 2379).String(), netip.AddrPortFrom(m.IP, 2380).String()}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s listens on %v, want %v", m.Name, got, want)
	}
}

// checkRefusals asks from a member, so that only the certificate differs between
// a request that is refused and its control.
func checkRefusals(t *testing.T, bed *testbed.Bed, server, caller *testbed.Machine) {
	t.Helper()
	bed.Operator.MustRun("sh", "-c", "mkdir other && cp cluster.yaml other && cd other && etcdgen render cluster.yaml")
	const admin, peer, foreign = "out/test/clients/admin/client", "/etc/etcd/tls/peer", "other/out/test/clients/admin/client"
	clientPort, peerPort := server.ClientURL()+"/version", peerURL(server)+"/version"
	for _, c := range []struct {
		url, credentials string
		served           bool
	}{
		{clientPort, admin, true},
		{clientPort, "", false},
		{clientPort, foreign, false},
		{peerPort, peer, true},
		{peerPort, "", false},
		{peerPort, foreign, false},
		{peerPort, admin, false},
	} {
		args := []string{"-sS", "--http1.1", "--cacert", "out/test/ca.crt", c.url}
		if c.credentials != "" {
			args = append(args, "--cert", c.credentials+".crt", "--key", c.credentials+".key")
		}
		result := caller.Run("curl", args...)
		// curl's ways to say that the other side ended the connection.
		refused := slices.Contains([]int{35, 52, 55, 56}, result.Status)
		if strings.Contains(result.Stdout, "etcdserver") != c.served || refused == c.served {
			t.Errorf("%s with %q: want served=%v, got %+v", c.url, c.credentials, c.served, result)
		}
	}
}

func TestThePublicSideCannotReachEtcd(t *testing.T) {
	t.Parallel()
	for _, firewall := range []bool{true, false} {
		t.Run(fmt.Sprint("firewall ", firewall), func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, testbed.Config(1, fmt.Sprintf("network: {firewall: %v}", firewall)))
			m, neighbour := bed.Members()[0], bed.Outsider()
			neighbour.Net.IP(fmt.Sprintf("route add %s via %s", m.IP, m.PublicIP))
			for address, want := range map[netip.AddrPort]bool{
				netip.AddrPortFrom(m.PublicIP, 22):   true,
				netip.AddrPortFrom(m.PublicIP, 2379): false,
				netip.AddrPortFrom(m.PublicIP, 2380): false,
				netip.AddrPortFrom(m.IP, 22):         true,
				netip.AddrPortFrom(m.IP, 2379):       !firewall,
				netip.AddrPortFrom(m.IP, 2380):       !firewall,
			} {
				result := neighbour.Run("socat", "-u", "/dev/null", "TCP:"+address.String()+",connect-timeout=2")
				if (result.Status == 0) != want {
					t.Errorf("%s: want open=%v, got %+v", address, want, result)
				}
			}
		})
	}
}
