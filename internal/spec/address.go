package spec

import (
	"encoding/hex"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

var paddedIPv4 = regexp.MustCompile(`^([0-9]+\.)*0[0-9][0-9.]*$`)

func parseAddr(text string) (netip.Addr, *scalar.Error) {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	addr, err := netip.ParseAddr(bare)
	switch {
	case err == nil && addr.Zone() == "":
		return addr.Unmap(), nil
	case paddedIPv4.MatchString(text):
		return netip.Addr{}, scalar.NewError(scalar.Quote(text)+" could be octal or decimal", "drop the leading zeros")
	}
	return netip.Addr{}, scalar.Invalid(text, "an IP address", "write one such as 10.20.0.11 or fd00:20::11")
}

func parsePrefix(text string) (netip.Prefix, *scalar.Error) {
	malformed := scalar.Invalid(text, "a network", "write one such as 10.20.0.0/24 or fd00:20::/64")
	addrText, bitsText, found := strings.Cut(text, "/")
	if !found {
		return netip.Prefix{}, malformed
	}
	addr, bad := parseAddr(strings.TrimSpace(addrText))
	if bad != nil {
		return netip.Prefix{}, bad
	}
	bitsText = strings.TrimSpace(bitsText)
	if mask := net.ParseIP(bitsText).To4(); mask != nil && addr.Is4() {
		if ones, size := net.IPMask(mask).Size(); size > 0 {
			bitsText = strconv.Itoa(ones)
		}
	}
	prefix, err := netip.ParsePrefix(addr.String() + "/" + bitsText)
	if err != nil {
		return netip.Prefix{}, malformed
	}
	return prefix.Masked(), nil
}

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("fc00::/7"),
}

func isPrivate(network netip.Prefix) bool {
	return slices.ContainsFunc(privateRanges, func(p netip.Prefix) bool {
		return p.Contains(network.Addr()) && p.Bits() <= network.Bits()
	})
}

// isEdge reports whether addr is an IPv4 network's own or broadcast address.
func isEdge(addr netip.Addr, network netip.Prefix) bool {
	return addr.Is4() && network.Bits() < 31 && (addr == network.Addr() || !network.Contains(addr.Next()))
}

// ParseMAC gives a MAC address in any usual spelling as lower case with colons.
func ParseMAC(text string) (string, bool) {
	groups := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(":-. ", r) })
	if len(groups) == 6 {
		for i, group := range groups {
			if len(group) == 1 { // BSD tools drop leading zeros
				groups[i] = "0" + group
			}
		}
	}
	mac, err := hex.DecodeString(strings.Join(groups, ""))
	if err != nil || len(mac) != 6 ||
		slices.ContainsFunc(groups, func(g string) bool { return len(g)*len(groups) != 12 }) {
		return "", false
	}
	return net.HardwareAddr(mac).String(), true
}

func formatMAC(text string) (string, *scalar.Error) {
	mac, ok := ParseMAC(text)
	switch {
	case !ok:
		return "", scalar.Invalid(text, "a MAC address", "write one such as 52:54:00:aa:00:11")
	case mac == "00:00:00:00:00:00" || strings.ContainsRune("13579bdf", rune(mac[1])):
		return "", scalar.Invalid(text, "the address of one interface",
			"copy it from `ip link` on the machine; this one is multicast or zero")
	}
	return mac, nil
}

// withoutPrefixLength lets an address be written as `ip address` shows it. The
// length is checked once the network is known.
func (r *reader) withoutPrefixLength(v reflect.Value, path, text string) string {
	addr, length, found := strings.Cut(text, "/")
	if !found || v.Type() != reflect.TypeFor[netip.Addr]() {
		return text
	}
	r.prefixLengths[path] = length
	return addr
}
