package doctor

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const noPeer = "there is no other member's address to try from here"

func checkAddress(m *machine) Check {
	const journal = "see `journalctl -u etcd-metadata` on it"
	switch address := m.State.Address(); {
	case !address.IsValid():
		return fail("it has found no private address", journal)
	case m.mtu == 0:
		return fail("it no longer has its private address "+address.String(), journal+", and run `etcdgen apply`")
	default:
		return pass("%s", address)
	}
}

// checkRoundTrips follows etcd's tuning guide: a heartbeat of at least half, and an election timeout of ten times.
func checkRoundTrips(c *spec.Cluster, m *machine) Check {
	if len(m.paths) == 0 {
		return skip(noPeer)
	}
	var checks []Check
	slowestFirst := slices.SortedFunc(slices.Values(m.paths), func(a, b path) int { return int(b.RoundTrip - a.RoundTrip) })
	for _, p := range slowestFirst {
		took := fmt.Sprintf("a round trip to %s takes %s", p.to.Name, milliseconds(p.RoundTrip))
		tune := fmt.Sprintf("place the members closer together, or set etcd.options heartbeat-interval to %d "+
			"and election-timeout to %d", p.RoundTrip.Milliseconds()+1, 10*(p.RoundTrip.Milliseconds()+1))
		switch {
		case !p.Reaches:
			checks = append(checks, fail("it cannot reach the peer port of "+p.to.Name+" at "+p.to.State.Address().String(),
				"check the private network, and any firewall or security group between the two"))
		case p.Pings == 0:
			checks = append(checks, skip(p.to.Name+" answers no ping; allow ICMP between the members to measure this"))
		case 10*p.RoundTrip > electionTimeout(c):
			checks = append(checks, fail(took+", over a tenth of the election timeout", tune))
		case p.RoundTrip > 2*heartbeat(c):
			checks = append(checks, warn(took+", over twice the heartbeat interval", tune))
		case p.Pings < remote.PingsSent:
			checks = append(checks, warn(fmt.Sprintf("%s answered %d of %d pings", p.to.Name, p.Pings, remote.PingsSent),
				"look for a faulty cable or port, or a link that is saturated"))
		default:
			checks = append(checks, pass("%s, the slowest", took))
		}
	}
	return worst(checks...)
}

func checkMTU(m *machine) Check {
	if len(m.paths) == 0 {
		return skip(noPeer)
	}
	const remedy = "give all members the MTU that the network between them carries, as with network.static.mtu"
	checks := []Check{pass("packets of %d bytes reach the other members", m.mtu)}
	for _, p := range m.paths {
		switch {
		case p.Pings > 0 && !p.FullSize:
			detail := fmt.Sprintf("its MTU is %d, and packets of that size do not reach %s, whose MTU is %d",
				m.mtu, p.to.Name, p.to.mtu)
			checks = append(checks, fail(detail, remedy))
		case m.mtu != p.to.mtu:
			detail := fmt.Sprintf("its MTU is %d, and that of %s is %d", m.mtu, p.to.Name, p.to.mtu)
			checks = append(checks, warn(detail, remedy))
		case p.Pings == 0:
			checks = append(checks, skip(p.to.Name+" answers no ping"))
		}
	}
	return worst(checks...)
}

// clockLimit is the difference at which etcd warns of a peer's clock.
const clockLimit = time.Second

// checkClock compares with the median, so that it names the member that is wrong.
func checkClock(m *machine, all machines) Check {
	const remedy = "check its time daemon, and that it reaches a time server; ntp in the cluster file names your own"
	if m.clockErr != nil {
		return skip(m.clockErr.Error())
	}
	var offsets []time.Duration
	for _, other := range all {
		if other.clockErr == nil {
			offsets = append(offsets, other.clockOffset)
		}
	}
	if len(offsets)%2 == 0 {
		offsets = append(offsets, 0) // this machine's clock breaks the tie
	}
	slices.Sort(offsets)
	describe := func(offset time.Duration, reference string) string {
		side := map[bool]string{true: "behind", false: "ahead of"}[offset < 0]
		return fmt.Sprintf("its clock is %s %s %s", offset.Abs().Round(time.Millisecond), side, reference)
	}
	switch skew := m.clockOffset - offsets[len(offsets)/2]; {
	case skew.Abs()-m.clockMargin > clockLimit:
		return fail(describe(skew, "the other members'"), remedy)
	case skew.Abs()-m.clockMargin > clockLimit/2:
		return warn(describe(skew, "the other members'"), remedy)
	case m.clockOffset.Abs() > time.Minute:
		return warn(describe(m.clockOffset, "that of the machine that etcdgen runs on"),
			"correct the one that is wrong, since certificates go by the clock")
	default:
		return pass("within %s of the members' median", milliseconds(skew.Abs()+m.clockMargin))
	}
}

func checkDNS(c *spec.Cluster, m *machine, all machines) Check {
	if c.Network.Advertise == spec.AdvertiseIP {
		return skip("the members use no names")
	}
	if m.resolveErr != nil {
		return skip(m.resolveErr.Error())
	}
	remedy := "give each member's name one DNS record, with its private address; the output's dns/ has those that are known"
	if c.Network.HostsFile {
		remedy = "run `etcdgen apply`, which writes /etc/hosts"
	}
	var wrong, doubtful []string
	for _, peer := range c.Members {
		want, got := peer.Address(), m.resolved[peer.Hostname]
		if measured := all.named(peer.Name); measured != nil && measured.State.Address().IsValid() {
			want = measured.State.Address()
		}
		switch said := fmt.Sprintf("%s resolves to %s", peer.Hostname, joinAddresses(got)); {
		case len(got) == 0:
			wrong = append(wrong, peer.Hostname+" has no DNS record")
		case !want.IsValid():
			doubtful = append(doubtful, said+", and "+peer.Name+" was not reached to compare that")
		case len(got) > 1 || got[0] != want:
			wrong = append(wrong, fmt.Sprintf("%s, and %s is at %s", said, peer.Name, want))
		}
	}
	switch {
	case len(wrong) > 0 && c.FindsAddresses() && !m.State.HasData:
		return warn(strings.Join(wrong, "; "), remedy)
	case len(wrong) > 0:
		return fail(strings.Join(wrong, "; "), remedy)
	// A running cluster would have shown where a member is whose record is wrong.
	case len(doubtful) > 0 && m.State.HasData:
		return skip(strings.Join(doubtful, "; "))
	case len(doubtful) > 0:
		return warn(strings.Join(doubtful, "; "), "if that machine is up, "+remedy)
	}
	return pass("each member's name resolves to its address")
}

func joinAddresses(addresses []netip.Addr) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, " and ")
}

var guardedPorts = regexp.MustCompile(`tcp dport \{([\d, ]*)\} jump`)

func checkFirewall(c *spec.Cluster, m *machine, status *health.Report) Check {
	switch {
	case !c.Network.Firewall:
		return skip("network.firewall is off")
	case !m.State.Address().IsValid():
		return skip("it is loaded once the private address is known")
	}
	var guarded []string
	if match := guardedPorts.FindStringSubmatch(m.firewall); match != nil && m.firewallErr == nil {
		guarded = strings.Split(strings.ReplaceAll(match[1], " ", ""), ",")
	}
	// The machine's own, since the file's may not have been applied.
	for _, name := range []string{member.ClientPortVar, member.PeerPortVar, member.MetricsPortVar, member.AgentPortVar} {
		if port := m.State.Metadata[name]; port != "" && !slices.Contains(guarded, port) {
			return fail("the firewall does not close port "+port+" on the other interfaces",
				"run "+status.Hint("apply")+"; if that has nothing to do, run `sudo systemctl restart etcd-metadata` "+
					"on it, and find what flushes its nftables rules")
		}
	}
	return pass("etcd's ports are closed on the other interfaces")
}
