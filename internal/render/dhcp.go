package render

import (
	"fmt"
	"path"
	"strings"
)

// dhcpConfig is dnsmasq's reservations and its way into iPXE. Every line is for
// the members' MACs alone, and none turns DHCP on, so it is safe to add to a
// dnsmasq that serves other machines.
func (r *Renderer) dhcpConfig() string {
	c := r.cluster
	if c.PXE == nil {
		return ""
	}
	tag := "etcdgen." + c.Name
	var text strings.Builder
	text.WriteString("# Network boot. Your own configuration adds a dhcp-range for the boot network and,\n" +
		"# unless the machines have iPXE already, enable-tftp and a tftp-root that holds it.\n" +
		"# If dnsmasq is a proxy beside another DHCP server, it also needs " + path.Base(dnsmasqProxyPath) + ",\n" +
		"# whose pxe-service lines it makes no offer without.\n")
	for _, m := range c.Members {
		address := ""
		if m.IP.Is4() {
			address = "," + m.IP.String()
		} else if m.IP.Is6() {
			address = ",[" + m.IP.String() + "]"
		}
		// id:* ignores the client's identifier, which changes from firmware to iPXE to Linux.
		fmt.Fprintf(&text, "dhcp-host=%s,id:*,set:%s%s\n", m.MAC, tag, address)
	}
	chain := biosAndUEFI
	if c.PXE.Arch == "arm64" {
		chain = armUEFI
	}
	fmt.Fprintf(&text, "dhcp-userclass=set:%[1]s.ipxe,iPXE\n"+chain+toBootServer, tag, c.PXE.URL)
	return text.String()
}

const (
	biosAndUEFI = `dhcp-match=set:%[1]s.bios,option:client-arch,0
dhcp-boot=tag:%[1]s,tag:!%[1]s.ipxe,tag:%[1]s.bios,undionly.kpxe
dhcp-boot=tag:%[1]s,tag:!%[1]s.ipxe,tag:!%[1]s.bios,ipxe.efi
`
	armUEFI      = "dhcp-boot=tag:%[1]s,tag:!%[1]s.ipxe,ipxe-arm64.efi\n"
	toBootServer = `# This skips %[2]s/boot.ipxe, where matchbox asks for the MAC of the
# first interface and not of the one that boots.
dhcp-boot=tag:%[1]s,tag:%[1]s.ipxe,%[2]s/ipxe?mac=${netX/mac:hexhyp}
`
)

const dnsmasqProxyPath = "dns/dnsmasq-proxy.conf"

// proxyConfig is a file of its own, since one pxe-service line changes what dnsmasq tells
// every machine that boots from the network, also where it is no proxy.
func (r *Renderer) proxyConfig() string {
	services := biosAndUEFIServices
	if r.cluster.PXE.Arch == "arm64" {
		services = armUEFIServices
	}
	script := r.cluster.PXE.URL + "/ipxe?mac=${netX/mac:hexhyp}"
	// dnsmasq adds ".0" to a name without a dot, and that must not become part of the MAC.
	if !strings.Contains(script, ".") {
		script += "&layer="
	}
	return fmt.Sprintf(proxyHeader+services, "etcdgen."+r.cluster.Name, script)
}

// On UEFI, iPXE takes dhcp-boot's URL from the offer. On a BIOS that offer names no server, so it needs a menu.
const (
	proxyHeader = `# Add this to dnsmasq.conf only where another DHCP server hands out the addresses, with
# dhcp-range=tag:%[1]s,NETWORK,proxy. The tag keeps dnsmasq from answering other machines.
`
	biosAndUEFIServices = `pxe-service=tag:%[1]s,tag:!%[1]s.ipxe,x86PC,iPXE,undionly.kpxe
pxe-service=tag:%[1]s,tag:!%[1]s.ipxe,7,iPXE,ipxe.efi
pxe-service=tag:%[1]s,tag:!%[1]s.ipxe,9,iPXE,ipxe.efi
pxe-service=tag:%[1]s,tag:%[1]s.ipxe,x86PC,etcdgen,%[2]s
`
	armUEFIServices = "pxe-service=tag:%[1]s,tag:!%[1]s.ipxe,11,iPXE,ipxe-arm64.efi\n"
)
