package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// HasLimits reports whether the client may use only some keys.
func (c Client) HasLimits() bool { return len(c.Read)+len(c.Write) > 0 }

// HasLimits reports whether any client has them, and so whether etcd's authentication is to be on.
func (c *Cluster) HasLimits() bool { return slices.ContainsFunc(c.Clients, Client.HasLimits) }

// HasPasswords reports whether any client logs in with one.
func (c *Cluster) HasPasswords() bool {
	return slices.ContainsFunc(c.Clients, func(client Client) bool { return client.Auth == AuthPassword })
}

// Holders are all who get a certificate: the clients, and then the members.
func (c *Cluster) Holders() (holders []credentials.Holder) {
	for _, client := range c.Clients {
		holders = append(holders, credentials.Holder{Client: client.Name})
	}
	for _, m := range c.Members {
		holders = append(holders, credentials.Holder{Member: m.Name})
	}
	return holders
}

// IsClientName reports whether a client could have that name.
func IsClientName(name string) bool { return isLabel(name) }

// MayWrite reports whether one of the client's prefixes covers the key.
func (c Client) MayWrite(key string) bool {
	return slices.ContainsFunc(c.Write, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// k3sPrefix is what k3s lists and writes besides the keys of its kube-apiserver.
const k3sPrefix = "/bootstrap"

const fullAccessHint = "list prefixes, or delete read and write for full access"

// firstWithoutBypass is, for each series, the first release with no known way around etcd's permissions.
var firstWithoutBypass = map[int]etcdconfig.Version{5: {Minor: 5, Patch: 33}, 6: {Minor: 6, Patch: 14}, 7: {Minor: 7, Patch: 1}}

func formatKeyPrefix(text string) (string, *scalar.Error) {
	switch {
	case scalar.HasControl(text):
		return "", scalar.Invalid(text, "a key prefix", "write one such as /registry/, without control characters")
	case strings.HasSuffix(text, "*"):
		return "", scalar.NewError(scalar.Quote(text)+" would cover only keys that have a * there",
			"drop the *: a prefix covers every key that starts with it")
	}
	return text, nil
}

func (r *reader) checkClients() {
	names := firstUses{}
	for i := range r.Clients {
		client, at := &r.Clients[i], item("clients", i)
		r.unique(names, at+".name", client.Name)
		if client.Connect == ConnectLocal {
			if r.Has("network.loopback") && !r.Network.Loopback && r.IsValid("network.loopback") {
				r.Fail(at+".connect", "local needs loopback, but network.loopback is false",
					"set network.loopback to true, or connect by network")
			}
			r.Network.Loopback = true
		}
		r.checkRights(client, at)
	}
	if first := slices.IndexFunc(r.Clients, Client.HasLimits); first >= 0 {
		r.checkLimitsCanHold(item("clients", first))
	}
	admin := Client{Name: Admin, Connect: ConnectNetwork, Auth: AuthCertificate}
	if i := slices.IndexFunc(r.Clients, func(c Client) bool { return c.Name == Admin }); i >= 0 {
		admin = r.Clients[i]
		r.Clients = slices.Delete(r.Clients, i, i+1)
	}
	r.Clients = slices.Insert(r.Clients, 0, admin)
}

func (r *reader) checkRights(client *Client, at string) {
	if !r.IsValid(at+".read", at+".write") {
		return
	}
	for _, field := range []string{at + ".read", at + ".write"} {
		if r.Has(field) && !client.HasLimits() {
			r.Fail(field, "is empty, which could mean no key or every key",
				fullAccessHint)
		}
	}
	r.checkOnePrefixEach(at+".read", client.Read)
	r.checkOnePrefixEach(at+".write", client.Write)
	if i := slices.Index(client.Write, ""); i >= 0 {
		r.Fail(item(at+".write", i), "is empty, and so covers every key", "for full access, delete read and write")
	} else if client.MayWrite(member.AgentKeys) && r.Agent != nil {
		r.Warn(at+".write", "covers "+member.AgentKeys+", where the agents keep their locks", "use longer prefixes")
	}
	if strings.Contains(client.Name, "k3s") && client.HasLimits() && !client.MayWrite(k3sPrefix) {
		r.Warn(at+".write", "does not cover "+k3sPrefix+", without which k3s cannot start", "add that prefix, with no slash at its end")
	}
	if client.Name == Admin && (client.HasLimits() || client.Auth == AuthPassword) {
		r.Fail(at+".name", "etcdgen itself works as admin, with its certificate and full access",
			"give this client another name")
	}
	client.Write = slices.Compact(slices.Sorted(slices.Values(client.Write)))
	client.Read = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(client.Read))), client.MayWrite)
}

func (r *reader) checkOnePrefixEach(field string, prefixes []string) {
	for i, prefix := range prefixes {
		if strings.Contains(prefix, " /") || strings.Contains(prefix, ",/") {
			r.Warn(item(field, i), scalar.Quote(prefix)+" is one prefix", "for several, write a list such as [/a/, /b/]")
		}
	}
}

// checkLimitsCanHold refuses what would let a client around them.
func (r *reader) checkLimitsCanHold(limited string) {
	if i := slices.IndexFunc(r.Clients, func(c Client) bool { return c.Name == "root" }); i >= 0 {
		r.Fail(item("clients", i)+".name", "is etcd's own user, which no limit and no removal can take access from",
			"give this client another name, and then run `etcdgen certs revoke "+r.File+" root`")
	}
	version := r.Etcd.Version
	if fixed := firstWithoutBypass[version.Minor]; r.IsValid("etcd.version", "etcd.image") && version.Compare(fixed) < 0 {
		r.Fail("etcd.version", fmt.Sprintf("etcd %s has known ways around the limits of %s", version, limited),
			fmt.Sprintf("use %s; the fixes came in %s", version.Tested(), fixed))
	}
	if r.Etcd.Join != nil {
		r.Fail("etcd.join", "the old members and their clients would be locked out by the limits of "+limited,
			"finish the move first, and then add read and write")
	}
	if r.NamesOption(etcdconfig.RetentionOption) && !r.Etcd.Options.Compacts() {
		r.Warn(etcdconfig.Field(etcdconfig.RetentionOption), "is off, and a client with limits may not compact the history",
			"delete it, unless a client with full access compacts")
	}
}
