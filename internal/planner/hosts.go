package planner

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
)

// HostsNow is the /etc/hosts that the member is to have while members are on their way:
// the rendered one, but with each member other than moving at the address that
// it still has, and with the names by which the cluster still knows any.
func (n *Node) HostsNow(all Nodes, report *health.Report, moving string) string {
	var text strings.Builder
	var names []string
	for line := range strings.Lines(n.Hosts) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
		for _, other := range all {
			if address := other.State.Address(); other.Hostname == name && other.Name != moving &&
				other.State.HasData && address.IsValid() {
				line = address.String() + " " + name + "\n"
			}
		}
		text.WriteString(line)
	}
	for line := range strings.Lines(n.State.Hosts) {
		if strings.Contains(n.Hosts, "\n"+line) {
			continue // such as a line from the user's Butane
		}
		if fields := strings.Fields(line); len(fields) == 2 && !slices.Contains(names, fields[1]) &&
			inUse(fields[1], all, report) {
			text.WriteString(line)
		}
	}
	return text.String()
}

// inUse errs towards yes while there is a cluster that gives no member list.
func inUse(name string, all Nodes, report *health.Report) bool {
	if len(report.Voters()) == 0 {
		return slices.ContainsFunc(all, func(n *Node) bool { return n.State.HasData })
	}
	return slices.ContainsFunc(report.Members, func(m health.Member) bool { return HostOf(m.PeerURL) == name })
}

func HostOf(url string) string {
	host, _ := member.HostPort(url)
	return host
}

var ownHosts = member.Entry{Path: member.Hosts, Kind: member.File, Owner: member.ByEtcdgen}

// hostsEntry is what the record is to say of /etc/hosts, if the steps for that file have it or have just given it back.
func (n *Node) hostsEntry() (entry member.Entry, isOurs bool) {
	if n.Hosts != "" || n.DropsHosts() {
		return ownHosts, true
	}
	return n.usersHosts(), n.givesHostsBack()
}

func (n *Node) usersHosts() member.Entry {
	if i, exists := slices.BinarySearchFunc(n.users.Entries, member.Hosts, byPath); exists {
		return n.users.Entries[i]
	}
	return member.Entry{Path: member.Hosts, Owner: member.ByEtcdgen}
}

// givesHostsBack reports whether the record has an /etc/hosts of ours that neither render nor a whole file of the user's replaces.
func (n *Node) givesHostsBack() bool {
	kind := n.usersHosts().Kind
	return n.Hosts == "" && (kind == member.Absent || kind == member.Addition) &&
		slices.Contains(n.Files.Record.Entries, member.Created(ownHosts))
}

// PlainHosts is the member's /etc/hosts once it no longer lists the members.
func (n *Node) PlainHosts() string { return render.SystemHosts(n.Cluster) + n.usersHosts().Text() }

// hostsListsMembers reports whether the member's /etc/hosts has the form of ours, apart from what the user appends.
func (n *Node) hostsListsMembers() bool {
	members, ours := strings.CutPrefix(strings.TrimSuffix(n.State.Hosts, n.usersHosts().Text()), member.LocalHosts)
	return ours && (strings.Contains(members, " "+HostOf(n.State.EarlierPeerURL())+"\n") || strings.Contains(members, " "+n.Name+"."))
}

// DropsHosts reports whether the member has an /etc/hosts of ours that render no longer gives.
// The record alone does not tell, since it comes before the file is written.
func (n *Node) DropsHosts() bool { return n.givesHostsBack() && n.hostsListsMembers() }

// hostsDiffer reports whether a run would write the member's /etc/hosts.
func (n *Node) hostsDiffer(all Nodes, report *health.Report, prune bool) bool {
	if n.Hosts == "" || n.Hosts == n.State.Hosts {
		return n.DropsHosts()
	}
	// An unlisted member keeps its line for as long as it stays.
	return prune || n.HostsNow(all, report, "") != n.State.Hosts || !strings.HasPrefix(n.State.Hosts, n.Hosts)
}
