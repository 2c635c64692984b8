// Package cloud stands in for each platform's metadata service, for machines that are emulated.
//
// It has the pages that the scripts of package metadata read, and asks for the
// same tokens and headers as the platform. It has no user-data and no credentials.
package cloud

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"slices"
)

// A Machine is what the platform knows of one instance.
type Machine struct {
	// Interfaces are in the machine's order.
	Interfaces []Interface
}

// An Interface is one network card.
type Interface struct {
	// MAC is in lower case, with colons.
	MAC     string
	Private bool
	// DHCP is false if the machine has to set the addresses itself.
	DHCP bool
	// Addresses has at most one of each family, with the length of its subnet.
	Addresses []netip.Prefix
}

// A Layout is how a platform connects an instance.
type Layout struct {
	// PublicFirst is true if a public interface comes before the private one, which is otherwise the first.
	PublicFirst bool
	// DHCP is true if the private network has it.
	DHCP bool
}

// A service answers one request from a machine.
type service func(http.ResponseWriter, *http.Request, Machine)

var platforms = map[string]struct {
	Layout
	service
}{
	"akamai":       {Layout{PublicFirst: true}, akamai},
	"aws":          {Layout{DHCP: true}, aws},
	"azure":        {Layout{DHCP: true}, azure},
	"digitalocean": {Layout{PublicFirst: true}, digitalOcean},
	"gcp":          {Layout{DHCP: true}, gcp},
	"hetzner":      {Layout{PublicFirst: true, DHCP: true}, hetzner},
	"openstack":    {Layout{DHCP: true}, openStack},
	"oracle":       {Layout{DHCP: true}, oracle},
	"scaleway":     {Layout{PublicFirst: true, DHCP: true}, scaleway},
	"upcloud":      {Layout{PublicFirst: true, DHCP: true}, upCloud},
	"vultr":        {Layout{PublicFirst: true}, vultr},
}

// LayoutOf returns false for a platform that is not a cloud.
func LayoutOf(platform string) (Layout, bool) {
	p, ok := platforms[platform]
	return p.Layout, ok
}

// Handler is the platform's service. It tells each caller of its own machine, and hangs up on one that has none.
func Handler(platform string, machineAt func(caller netip.Addr) (Machine, bool)) http.Handler {
	p, ok := platforms[platform]
	if !ok {
		return http.NotFoundHandler()
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := netip.ParseAddrPort(r.RemoteAddr)
		machine, known := machineAt(caller.Addr().Unmap())
		if !known {
			panic(http.ErrAbortHandler)
		}
		p.service(w, r, machine)
	})
}

func (m Machine) private() []Interface {
	return slices.DeleteFunc(slices.Clone(m.Interfaces), func(i Interface) bool { return !i.Private })
}

func (i Interface) kind() string {
	if i.Private {
		return "private"
	}
	return "public"
}

// ipv4 and ipv6 are invalid if the interface has no such address.
func (i Interface) ipv4() netip.Prefix { return i.address(netip.Addr.Is4) }
func (i Interface) ipv6() netip.Prefix { return i.address(netip.Addr.Is6) }

func (i Interface) address(isFamily func(netip.Addr) bool) netip.Prefix {
	for _, address := range i.Addresses {
		if isFamily(address.Addr()) {
			return address
		}
	}
	return netip.Prefix{}
}

func netmask(address netip.Prefix) string {
	if !address.IsValid() {
		return ""
	}
	return net.IP(net.CIDRMask(address.Bits(), address.Addr().BitLen())).String()
}

// pages maps a path to its body.
type pages map[string]string

// addAddress adds a page unless the address is invalid.
func (p pages) addAddress(path string, address netip.Prefix) {
	if address.IsValid() {
		p[path] = address.Addr().String()
	}
}

func (p pages) serve(w http.ResponseWriter, r *http.Request) {
	body, found := p[r.URL.Path]
	if !found || r.Method != http.MethodGet {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write([]byte(body))
}

func (p pages) serveWithHeader(w http.ResponseWriter, r *http.Request, name, value string) {
	if r.Header.Get(name) != value {
		http.Error(w, "the header "+name+" is missing or wrong", http.StatusUnauthorized)
		return
	}
	p.serve(w, r)
}

func (p pages) serveWithToken(w http.ResponseWriter, r *http.Request, path, lifetimeHeader, tokenHeader string) {
	const token = "emulated"
	switch {
	case r.URL.Path != path:
		p.serveWithHeader(w, r, tokenHeader, token)
	case r.Method != http.MethodPut || r.Header.Get(lifetimeHeader) == "":
		http.Error(w, "a token needs PUT and the header "+lifetimeHeader, http.StatusBadRequest)
	default:
		_, _ = w.Write([]byte(token))
	}
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the replies hold only strings, numbers and addresses
	}
	return string(text)
}
