package dhcp

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/etcdgen/etcdgen/internal/output/pxe/ipxe"
)

// The vendor classes of firmware that boots from the network.
const (
	pxeClient  = "PXEClient"
	httpClient = "HTTPClient"
)

// A request is a client's message, with what it says of the client.
type request struct {
	*dhcpv4.DHCPv4
	mac string
	// class is empty unless the client wants something to boot.
	class string
	// firmware is empty if it is none that a member can have.
	firmware ipxe.Firmware
	isIPXE   bool
}

var firmwares = map[iana.Arch]ipxe.Firmware{
	iana.INTEL_X86PC: ipxe.BIOS,
	// RFC 4578 and its errata disagree on these two, and so does firmware.
	iana.EFI_X86_64: ipxe.UEFI, iana.EFI_BC: ipxe.UEFI, iana.EFI_X86_64_HTTP: ipxe.UEFI,
	iana.EFI_ARM64: ipxe.ARMUEFI, iana.EFI_ARM64_HTTP: ipxe.ARMUEFI,
}

func parseRequest(packet []byte) (r request, ok bool) {
	message, err := dhcpv4.FromBytes(packet)
	if err != nil || message.OpCode != dhcpv4.OpcodeBootRequest || message.HWType != iana.HWTypeEthernet ||
		len(message.ClientHWAddr) != 6 {
		return r, false
	}
	r = request{DHCPv4: message, mac: message.ClientHWAddr.String(), firmware: ipxe.BIOS, isIPXE: isCapableIPXE(message)}
	for _, class := range []string{pxeClient, httpClient} {
		if strings.HasPrefix(message.ClassIdentifier(), class) {
			r.class = class
		}
	}
	if archs := message.ClientArch(); len(archs) > 0 {
		r.firmware = firmwares[archs[0]]
	}
	return r, true
}

// isCapableIPXE tells iPXE from firmware, which would otherwise load it for ever. A ROM
// with a build that can fetch or start no kernel counts as firmware.
func isCapableIPXE(message *dhcpv4.DHCPv4) bool {
	if !slices.Contains(message.UserClass(), "iPXE") {
		return false
	}
	const http, bzImage, efi = 0x13, 0x18, 0x24
	features := dhcpv4.Options{}
	if features.FromBytes(message.Options.Get(dhcpv4.OptionEtherboot)) != nil || len(features) == 0 {
		return true
	}
	return features[http] != nil && (features[bzImage] != nil || features[efi] != nil)
}

// address is the zero Addr for a field that is not set.
func address(ip net.IP) netip.Addr {
	if a, ok := netip.AddrFromSlice(ip.To4()); ok && !a.IsUnspecified() {
		return a
	}
	return netip.Addr{}
}
