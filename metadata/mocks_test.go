package metadata_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// mocks serve each platform's documented protocol for a machine with the given
// private interfaces. They refuse a request without its token or header, and
// their replies hold the misleading addresses and the secrets that real ones do.
var mocks = map[string]func(private []nic) http.Handler{
	"vultr": func(private []nic) http.Handler {
		return vultr(each(private, func(_ int, n nic) string {
			return fmt.Sprintf(`,{"mac":%q,"network-type":"private","networkid":"net1",
				"ipv4":{"address":%q,"netmask":%q,"gateway":"","additional":[]},"ipv6":{"additional":[]}}`,
				n.mac, n.ip(), n.netmask())
		}, ""))
	},

	"aws": func(private []nic) http.Handler {
		const macs = "/latest/meta-data/network/interfaces/macs/"
		data := pages{macs: each(private, func(_ int, n nic) string { return n.mac + "/" }, "\n")}
		for i, n := range private {
			list := "local-ipv4"
			if n.address.Addr().Is6() {
				list = "ipv6"
			}
			data[macs+n.mac+"/"+list+"s"] = n.ip()
			if i == 0 {
				data["/latest/meta-data/"+list] = n.ip()
			}
		}
		return withToken("/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "X-aws-ec2-metadata-token", data)
	},

	"gcp": func(private []nic) http.Handler {
		data := pages{}
		for i, n := range private {
			path := fmt.Sprintf("/computeMetadata/v1/instance/network-interfaces/%d", i)
			if n.address.Addr().Is6() {
				data[path+"/ipv6s"] = n.address.Addr().StringExpanded() + "\n"
			} else {
				data[path+"/ip"] = n.ip()
			}
		}
		return withHeader("Metadata-Flavor", "Google", data)
	},

	"azure": func(private []nic) http.Handler {
		list := each(private, func(_ int, n nic) string {
			used, unused := n.families("ipv4", "ipv6")
			return fmt.Sprintf(`{%q:{"ipAddress":[{"privateIpAddress":%q,"publicIpAddress":%q}]},`+
				`%q:{"ipAddress":[]},"macAddress":%q}`,
				used, n.ip(), public.ip(), unused, strings.ToUpper(strings.ReplaceAll(n.mac, ":", "")))
		}, ",")
		return withHeader("Metadata", "true",
			pages{"/metadata/instance/network/interface?api-version=2021-12-13&format=json": "[" + list + "]"})
	},

	"digitalocean": func(private []nic) http.Handler {
		list := each(private, func(_ int, n nic) string {
			return fmt.Sprintf(`{"mac":%q,"type":"private",`+
				`"ipv4":{"ip_address":%q,"netmask":%q,"gateway":"10.20.0.1"}}`, n.mac, n.ip(), n.netmask())
		}, ",")
		if list != "" {
			list = `,"private":[` + list + `]`
		}
		return pages{"/metadata/v1.json": fmt.Sprintf(`{"user_data":%q,"interfaces":{"public":[{"mac":%q,"type":"public",
			"ipv4":{"ip_address":%q},"anchor_ipv4":{"ip_address":"10.17.0.5","netmask":"255.255.0.0"}}]%s}}`,
			secret, public.mac, public.ip(), list)}
	},

	"hetzner": func(private []nic) http.Handler {
		list := ""
		for i, n := range private { // last first
			list = fmt.Sprintf("- ip: %s\n  alias_ips:\n  - 10.20.0.99\n  interface_num: %d\n"+
				"  mac_address: %s\n  network_name: %s\n  subnet: %s\n  gateway: 10.20.0.1\n",
				n.ip(), i+1, n.mac, secret, n.address.Masked()) + list
		}
		if list == "" {
			list = "[]\n"
		}
		return pages{"/hetzner/v1/metadata/private-networks": list}
	},

	"openstack": func(private []nic) http.Handler {
		links := each(private, func(i int, n nic) string {
			return fmt.Sprintf(`{"id":"tap%d","type":"ovs","ethernet_mac_address":%q}`, i, n.mac)
		}, ",")
		return pages{
			"/latest/meta-data/local-ipv4": each(private[:min(1, len(private))],
				func(_ int, n nic) string { return n.ip() }, ""),
			"/openstack/2018-08-27/network_data.json": `{"links":[` + links + `],"networks":[],"services":[]}`,
		}
	},

	"scaleway": func(private []nic) http.Handler {
		list := each(private,
			func(_ int, n nic) string { return fmt.Sprintf(`{"mac_address":%q,"private_network_id":"pn"}`, n.mac) }, ",")
		return pages{"/conf?format=json": fmt.Sprintf(`{"tags":[%q],"private_ip":"10.64.0.5","private_nics":[%s]}`,
			secret, list)}
	},

	"akamai": func(private []nic) http.Handler {
		return akamai("", each(private, func(_ int, n nic) string {
			return fmt.Sprintf(`,{"purpose":"vlan","label":%q,"ipam_address":%q}`, secret, n.address)
		}, ""))
	},

	"oracle": func(private []nic) http.Handler {
		list := each(private, func(_ int, n nic) string {
			address := fmt.Sprintf(`"privateIp":%q,"subnetCidrBlock":%q`, n.ip(), n.address.Masked())
			if n.address.Addr().Is6() {
				address = fmt.Sprintf(`"privateIp":"10.99.0.5","subnetCidrBlock":"10.99.0.0/24","ipv6Addresses":[%q]`,
					n.address.Addr().StringExpanded())
			}
			return fmt.Sprintf(`{"vnicId":%q,"macAddr":%q,%s}`, secret, strings.ToUpper(n.mac), address)
		}, ",")
		return withHeader("Authorization", "Bearer Oracle", pages{"/opc/v2/vnics/": "[" + list + "]"})
	},

	"upcloud": func(private []nic) http.Handler { return upcloud(private, false) },
}

func vultr(morePrivate string) http.Handler {
	return pages{"/v1.json": fmt.Sprintf(`{"user-data":%q,"interfaces":[{"mac":%q,"network-type":"public",
		"ipv4":{"address":%q,"netmask":"255.255.255.0","gateway":"192.0.2.1"}}%s]}`, secret,
		public.mac, public.ip(), morePrivate)}
}

func akamai(sharedPrivate, moreInterfaces string) http.Handler {
	network := pages{"/v1/network": fmt.Sprintf(`{"ipv4":{"public":["%s/32"],"private":[%s]},
		"interfaces":[{"purpose":"public","label":null,"ipam_address":null}%s]}`, public.ip(),
		sharedPrivate, moreInterfaces)}
	return withToken("/v1/token", "Metadata-Token-Expiry-Seconds", "Metadata-Token",
		withHeader("Accept", "application/json", network))
}

func upcloud(private []nic, dhcp bool) http.Handler {
	list := each(private, func(_ int, n nic) string {
		family, _ := n.families("IPv4", "IPv6")
		return fmt.Sprintf(`,{"type":"private","mac":%q,`+
			`"ip_addresses":[{"address":%q,"family":%q,"dhcp":%t,"floating":false,"network":%q},
			{"address":"10.20.0.99","family":"IPv4","dhcp":false,"floating":true,"network":"10.20.0.99/32"}]}`,
			n.mac, n.ip(), family, dhcp, n.address.Masked())
	}, "")
	return pages{"/metadata/v1.json": fmt.Sprintf(`{"user_data":%q,`+
		`"network":{"interfaces":[{"type":"utility","mac":"56:00:00:00:00:ff",
		"ip_addresses":[{"address":"10.6.3.27","family":"IPv4","dhcp":true,"network":"10.6.0.0/22"}]}%s]}}`,
		secret, list)}
}

// pages maps a path and query to a body.
type pages map[string]string

func (p pages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := p[r.URL.RequestURI()]
	if !ok || r.Method != http.MethodGet {
		http.NotFound(w, r)
		return
	}
	_, _ = io.WriteString(w, body)
}

func always(status int, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

func withHeader(name, value string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(name) != value {
			http.Error(w, secret, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func withToken(path, lifetimeHeader, tokenHeader string, next http.Handler) http.Handler {
	const token = "AQAE" + secret + "=="
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != path:
			withHeader(tokenHeader, token, next).ServeHTTP(w, r)
		case r.Method != http.MethodPut || r.Header.Get(lifetimeHeader) == "" ||
			r.Header.Get("Accept") == "application/json":
			http.Error(w, secret, http.StatusBadRequest)
		default:
			_, _ = io.WriteString(w, token)
		}
	})
}

func each(nics []nic, format func(int, nic) string, separator string) string {
	parts := make([]string, len(nics))
	for i, n := range nics {
		parts[i] = format(i, n)
	}
	return strings.Join(parts, separator)
}

func (n nic) netmask() string { return net.IP(net.CIDRMask(n.address.Bits(), 32)).String() }

// families returns the word for n's address family, then the other.
func (n nic) families(four, six string) (own, other string) {
	if n.address.Addr().Is6() {
		return six, four
	}
	return four, six
}
