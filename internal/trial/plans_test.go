package trial

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/trial/network"
)

// A fileMaker draws from few names and addresses, so that two files often meet in one.
type fileMaker struct {
	*rand.Rand
	platform string
	// ipv6 is the share of files with IPv6, in quarters.
	ipv6 int
}

func (f fileMaker) oneOf(texts ...string) string { return texts[f.IntN(len(texts))] }

// file is valid. Each member keeps its usual address more often than not.
func (f fileMaker) file() (*spec.Cluster, string) {
	for {
		site := f.oneOf("10.0", "10.0", "10.0", "10.0", "10.20", "192.168")
		cidr := f.oneOf("", "", "cidr: S.0.0/24,", "cidr: S.0.0/16,", "cidr: S.0.0/28,", "cidr: S.3.0/24,")
		static := f.oneOf("", "", "", "", "static: {},", "static: {gateway: S.0.1},", "static: {gateway: S.0.3, nameservers: [S.0.2]},")
		card := "interface: eth1"
		if static != "" {
			bond := f.oneOf("", "", "bond: {mode: active-backup, interfaces: [eth0, eth1]}, ", "bond: {mode: 802.3ad, interfaces: [eth2, eth1, eno1]}, ")
			static = strings.Replace(static, "{", "{"+bond+f.oneOf("", "", "vlan: 20, ", "vlan: 30, "), 1)
			if bond != "" {
				card = ""
			}
		}
		text := fmt.Sprintf("name: prod\ndomain: etcd.test\nplatform: %s\nnetwork: {%s %s %s}\nmembers:\n", f.platform, cidr, static, card)
		named, racks, macs := f.IntN(4), static != "" && f.IntN(4) == 0, f.Perm(5)
		for i := range 5 {
			if f.IntN(3) == 0 {
				continue
			}
			text += fmt.Sprintf("  - {name: m%d", i)
			rack, host := f.oneOf("0", "0", "0", "3"), 10+i
			if f.IntN(6) == 0 {
				host = 1 + f.IntN(14)
			}
			if static != "" || f.IntN(3) < named {
				text += fmt.Sprintf(", ip: S.%s.%d", rack, host)
			}
			if racks {
				text += fmt.Sprintf(", subnet: S.%s.0/24, gateway: S.%[1]s.1", rack)
			}
			switch mac := macs[i]; {
			case card == "" && f.IntN(4) == 0:
				text += fmt.Sprintf(", bond: {interfaces: ['52:54:00:bb:00:0%d', '52:54:00:aa:00:0%d']}", i, mac)
			case f.IntN(6) == 0:
				text += fmt.Sprintf(", mac: '52:54:00:aa:00:0%d'", mac)
			}
			if racks && f.IntN(2) == 0 {
				text += ", vlan: 4" + rack
			}
			text += "}\n"
		}
		if f.IntN(4) < f.ipv6 {
			text = inIPv6(text, "fd00:"+strings.ReplaceAll(site, ".", ":"))
		}
		text = strings.ReplaceAll(text, "S.", site+".")
		if c, err := spec.Parse("prod.yaml", []byte(clustertest.WithLogin(text))); err == nil {
			return c, text
		}
	}
}

// inIPv6 rewrites a file's addresses, and keeps how its networks nest.
func inIPv6(text, site string) string {
	text = strings.NewReplacer("/16", "/48", "/24", "/64", "/28", "/124").Replace(text)
	return regexp.MustCompile(`S\.(\d+)\.(\d+)(/\d+)?`).ReplaceAllString(text, "'"+site+":$1::$2$3'")
}

// forRandomChanges reports the first pair of files for each kind of fault.
func forRandomChanges(t *testing.T, check func(before, after *spec.Cluster) (faults []string, accepted bool)) {
	t.Helper()
	const files = 60
	seen := map[string]bool{}
	for seed, f := range []fileMaker{
		{platform: "metal"}, {platform: "hetzner"}, {platform: "vultr"}, {platform: "aws"},
		{platform: "metal", ipv6: 4}, {platform: "aws", ipv6: 4}, {platform: "upcloud", ipv6: 1},
	} {
		f.Rand = rand.New(rand.NewPCG(uint64(seed), 0))
		clusters, texts := make([]*spec.Cluster, files), make([]string, files)
		for i := range files {
			clusters[i], texts[i] = f.file()
		}
		checked := 0
		for pair := range files * files {
			before, after := pair/files, pair%files
			faults, accepted := check(clusters[before], clusters[after])
			if accepted {
				checked++
			}
			for _, fault := range faults {
				if kind, _, _ := strings.Cut(fault, ":"); !seen[kind] {
					seen[kind] = true
					t.Errorf("%s\n%s---\n%s", fault, texts[before], texts[after])
				}
			}
		}
		if checked < files*files/10 {
			t.Errorf("only %d changes on %s were accepted", checked, f.platform)
		}
	}
}

// clashes lists what two of the guests and the router share, and the guests that the router cannot reach.
func clashes(p network.Plan) (faults []string) {
	holders := map[string]string{}
	hold := func(holder string, address any) {
		key := fmt.Sprint(address)
		if other := holders[key]; other != "" && other != holder {
			faults = append(faults, fmt.Sprintf("shared with %.1s: %s and %s have %s", other, other, holder, key))
		}
		holders[key] = holder
	}
	for _, alias := range p.Aliases {
		hold("the router", alias)
	}
	for _, router := range p.Subnets {
		hold("the router", router.Addr())
	}
	for _, g := range p.Guests {
		hold(g.Name, g.Address)
		for _, port := range g.Ports {
			hold(g.Name, port.MAC)
		}
		if !slices.ContainsFunc(p.Subnets, func(router netip.Prefix) bool {
			return router.Contains(g.Address) && g.Subnet().Contains(router.Addr())
		}) {
			faults = append(faults, "no router: "+g.Name)
		}
	}
	return faults
}

// wrongCards lists where the guest's cards are not those that its file describes.
func wrongCards(c *spec.Cluster, m spec.Member, g network.Guest) (faults []string) {
	wanted := []string{cmp.Or(m.VLANParent, m.Interface)}
	if m.Bond != nil {
		wanted = m.Bond.Interfaces
	}
	for _, card := range wanted {
		i := slices.IndexFunc(g.Ports, func(port network.Port) bool { return port.Name == card || port.MAC == card })
		if i < 0 || g.Ports[i].Link != network.Private || !slices.Contains(g.Ports[i].VLANs, c.StaticAddress(m).VLAN) {
			faults = append(faults, fmt.Sprintf("no card: %s of %+v", card, g))
		}
	}
	seen := map[string]bool{}
	for _, port := range g.Ports {
		for _, key := range []string{port.Name, port.MAC} {
			if key != "" && seen[key] {
				faults = append(faults, fmt.Sprintf("on two cards: %s of %+v", key, g))
			}
			seen[key] = true
		}
	}
	return faults
}

func TestEachRehearsalHasASoundNetworkOrIsRefused(t *testing.T) {
	forRandomChanges(t, func(before, after *spec.Cluster) ([]string, bool) {
		start, err := network.Plan{}.With(before, after, before)
		if err != nil || checkMoves(start, before, after) != nil {
			return nil, false
		}
		// The network's process reads each file in turn.
		booted, err := start.With(before)
		if err != nil {
			return []string{"no start: " + err.Error()}, true
		}
		end, err := booted.With(after)
		if err != nil {
			return []string{"no end: " + err.Error()}, true
		}
		faults := slices.Concat(clashes(start), clashes(booted), clashes(end))
		for _, g := range end.Guests {
			file, plan := before, booted
			if _, isNew := before.Member(g.Name); isNew != nil {
				file, plan = after, end
			}
			from, _ := plan.Guest(g.Name)
			m, _ := file.Member(g.Name)
			if m.IP.IsValid() && m.IP != from.Address || file.Network.CIDR.IsValid() && !file.Network.CIDR.Contains(from.Address) {
				faults = append(faults, fmt.Sprintf("not as in the file: %s boots with %s", g.Name, from.Address))
			}
			faults = append(faults, wrongCards(file, m, from)...)
			// A static network's routes are the file's own.
			for _, to := range end.Guests {
				if file.Network.Static == nil && !from.Subnet().Contains(to.Address) {
					faults = append(faults, fmt.Sprintf("no route (static %t): from %s at %s to %s", after.Network.Static != nil, g.Name, from.Subnet(), to.Address))
				}
			}
		}
		return faults, true
	})
}

func TestAnEditMovesOnlyTheGuestsThatItGivesAnAddress(t *testing.T) {
	forRandomChanges(t, func(before, after *spec.Cluster) (faults []string, accepted bool) {
		start, err := network.Plan{}.With(before)
		if err != nil {
			return nil, false
		}
		end, err := start.With(after)
		if err != nil {
			return nil, false
		}
		for _, m := range after.Members {
			was, runs := start.Guest(m.Name)
			is, _ := end.Guest(m.Name)
			if cidr := after.Network.CIDR; runs && !m.IP.IsValid() && (!cidr.IsValid() || cidr.Contains(was.Address)) && is.Address != was.Address {
				faults = append(faults, fmt.Sprintf("moved: %s from %s to %s", m.Name, was.Address, is.Address))
			}
		}
		// One that has left may be off, and its addresses free for another.
		end.Guests = slices.DeleteFunc(end.Guests, func(g network.Guest) bool {
			_, left := after.Member(g.Name)
			return left != nil
		})
		// Another mac needs a new trial.
		return append(faults, slices.DeleteFunc(clashes(end), func(fault string) bool { return strings.Contains(fault, "52:54:") })...), true
	})
}
