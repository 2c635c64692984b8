package apply

import (
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/render/butane"
)

const (
	hostsPath = "/etc/hosts"
	// localHosts starts the file that render gives.
	localHosts = "127.0.0.1 localhost\n::1 localhost\n"
)

// hostsNow is the /etc/hosts that s is to have while members are on their way:
// the rendered one, but with each member other than moving at the address that
// it still has, and with the names by which the cluster still knows any.
func (s *Subject) hostsNow(all []*Subject, report *health.Report, moving string) string {
	var text strings.Builder
	var names []string
	for line := range strings.Lines(s.Hosts) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
		for _, other := range all {
			if address := other.State.Address(); other.Hostname == name && other.Name != moving && other.State.HasData && address.IsValid() {
				line = address.String() + " " + name + "\n"
			}
		}
		text.WriteString(line)
	}
	for line := range strings.Lines(s.State.Hosts) {
		if fields := strings.Fields(line); len(fields) == 2 && !slices.Contains(names, fields[1]) && inUse(fields[1], all, report) {
			text.WriteString(line)
		}
	}
	return text.String()
}

// inUse errs towards yes while there is a cluster that gives no member list.
func inUse(name string, all []*Subject, report *health.Report) bool {
	if len(report.Voters()) == 0 {
		return slices.ContainsFunc(all, func(s *Subject) bool { return s.State.HasData })
	}
	return slices.ContainsFunc(report.Members, func(m health.Member) bool { return hostOf(m.PeerURL) == name })
}

func hostOf(url string) string {
	host, _ := envfile.HostPort(url)
	return host
}

// dropsHosts reports whether the member has an /etc/hosts of ours that render no longer gives.
func (s *Subject) dropsHosts() bool {
	members, ours := strings.CutPrefix(s.State.Hosts, localHosts)
	usersOwn := slices.ContainsFunc(s.Snippets, func(snippet *butane.Snippet) bool { return strings.Contains(snippet.Ignition(), `"`+hostsPath+`"`) })
	return s.Hosts == "" && ours && !usersOwn &&
		(strings.Contains(members, " "+hostOf(s.State.EarlierPeerURL())+"\n") || strings.Contains(members, " "+s.Name+"."))
}

// hostsDiffer reports whether a run would write the member's /etc/hosts.
func (s *Subject) hostsDiffer(all []*Subject, report *health.Report, prune bool) bool {
	if s.Hosts == "" || s.Hosts == s.State.Hosts {
		return s.dropsHosts()
	}
	// A stray keeps its line for as long as it stays.
	return prune || s.hostsNow(all, report, "") != s.State.Hosts || !strings.HasPrefix(s.State.Hosts, s.Hosts)
}
