package spec

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// Host is the name or address that m advertises. For an address that has not been found it
// is a name that never resolves: m stays on the member list, and none founds a cluster without it.
func (c *Cluster) Host(m Member) string {
	switch {
	case c.Network.Advertise != AdvertiseIP:
		return m.Hostname
	case m.Address().IsValid():
		return m.Address().String()
	}
	return m.Name + ".invalid"
}

// HasURLs is false for a member that advertises an address which has not been found.
func (c *Cluster) HasURLs(m Member) bool {
	return c.Network.Advertise != AdvertiseIP || m.Address().IsValid()
}

// URL is an https URL, with an IPv6 host in brackets.
func URL(host string, port int) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// PeerURL is where other members reach m.
func (c *Cluster) PeerURL(m Member) string { return URL(c.Host(m), c.Etcd.PeerPort) }

// ClientURL is where clients reach m.
func (c *Cluster) ClientURL(m Member) string { return URL(c.Host(m), c.Etcd.ClientPort) }

// Endpoints are the client URLs of the members that have one.
func (c *Cluster) Endpoints() []string {
	urls := []string{}
	for _, m := range c.Members {
		if c.HasURLs(m) {
			urls = append(urls, c.ClientURL(m))
		}
	}
	return urls
}

// IPv6 reports whether the private network is known to be IPv6.
func (c *Cluster) IPv6() bool {
	return c.Network.CIDR.Addr().Is6() ||
		slices.ContainsFunc(c.Members, func(m Member) bool { return m.Address().Is6() })
}

// LiveBoot reports whether members run from memory and keep only their data disk.
func (c *Cluster) LiveBoot() bool {
	return c.PXE != nil && !slices.ContainsFunc(c.Members, func(m Member) bool { return c.InstallDisk(m) != "" })
}

// Member finds a member by name, in any letter case.
func (c *Cluster) Member(name string) (Member, error) {
	return find(c.Members, func(m Member) string { return m.Name }, "member", name, c.File)
}

// Client finds a client by name, in any letter case.
func (c *Cluster) Client(name string) (Client, error) {
	return find(c.Clients, func(cl Client) string { return cl.Name }, "client", name, c.File)
}

func find[T any](items []T, nameOf func(T) string, kind, name, file string) (T, error) {
	names := make([]string, len(items))
	for i, item := range items {
		if names[i] = nameOf(item); strings.EqualFold(names[i], name) {
			return item, nil
		}
	}
	var none T
	return none, problem.InFile(file, fmt.Sprintf("no %s is named %s", kind, scalar.Quote(name)), scalar.Suggest(name, names))
}

// Problem places an error at a field such as "members[2].ip", or at the nearest
// enclosing field that the file has.
func (c *Cluster) Problem(field, msg, hint string) problem.Problem {
	at := field
	for !c.Has(at) && at != "" {
		at = parent(at)
	}
	return problem.Problem{Pos: c.positions[at], Field: field, Msg: msg, Hint: hint}
}

// Has reports whether the file itself gives the field.
func (c *Cluster) Has(field string) bool {
	_, ok := c.positions[field]
	return ok
}

func parent(field string) string {
	return field[:max(strings.LastIndexAny(field, ".["), 0)]
}

func child(field, name string) string {
	return strings.TrimPrefix(field+"."+name, ".")
}

func item(field string, i int) string {
	return field + "[" + strconv.Itoa(i) + "]"
}

// NamesOption reports whether the file itself sets an option, rather than leave it to a default.
func (c *Cluster) NamesOption(name string) bool { return c.Has(etcdconfig.Field(name)) }

// ImageFollowsVersion reports whether a tag chooses the image's release. A digest overrules the tag beside it.
func (e Etcd) ImageFollowsVersion() bool {
	return imageTag.MatchString(e.Image) && !strings.Contains(e.Image, "@")
}

// SSHHost is where ssh is to look for m first.
func (c *Cluster) SSHHost(m Member) string {
	// The names in the members' /etc/hosts need not be known here.
	if m.SSHHost == "" && c.Network.NeedsAddresses() && m.IP.IsValid() {
		return m.IP.String()
	}
	// Not a found address: only the name still leads to the member once its machine is replaced.
	return cmp.Or(m.SSHHost, m.Hostname, m.Name)
}

// Args are these settings as arguments of ssh.
func (s SSH) Args() (args []string) {
	if s.Config != "" {
		args = append(args, "-F", s.Config)
	}
	if s.User != "" {
		args = append(args, "-l", s.User)
	}
	if s.Jump != "" {
		args = append(args, "-J", s.Jump)
	}
	return args
}
