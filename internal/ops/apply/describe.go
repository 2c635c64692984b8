package apply

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
)

// String lists the steps. Of the files' contents it shows only the settings.
func (p *Plan) String() string {
	var text strings.Builder
	for i, step := range p.Steps {
		fmt.Fprintf(&text, "%d. %s\n", i+1, p.describe(step))
	}
	if len(p.Steps) == 0 {
		text.WriteString("nothing to do\n")
	}
	for _, note := range p.Notes {
		text.WriteString("note: " + note + "\n")
	}
	return text.String()
}

func (p *Plan) describe(step Step) string {
	who := strings.Join(step.Members, ", ")
	switch step.Kind {
	case DeliverCertificates:
		return who + ": deliver new certificates to all at once, since the cluster does not answer"
	case PullImage:
		return who + ": pull " + p.nodes.named(step.Members[0]).Cluster.Etcd.Image
	case SaveSnapshot:
		return "save a snapshot in " + snapshotDir + "/, before the upgrade"
	case WriteHosts:
		return who + ": write " + member.Hosts
	case RemoveMember:
		return who + ": remove from the cluster, and disable etcd on its machine"
	}
	return strings.Join(p.describeUpdate(p.nodes.named(who), step.Update), "\n     ")
}

func (p *Plan) describeUpdate(n *Node, u Update) []string {
	lines := []string{n.Name + ": update, with no restart"}
	switch {
	case u.Restart == Restart && p.report.Leader == n.Name && len(p.report.Serving()) > 1:
		lines[0] = n.Name + ": transfer leadership, update and restart"
	case u.Restart == Restart:
		lines[0] = n.Name + ": update and restart"
	case u.Restart == RestartIfAddressChanges:
		lines[0] += " unless it finds another private address"
	}
	if len(u.Resumed) > 0 {
		lines = append(lines, "finish what an earlier run began")
	}
	var tls []string
	for _, file := range u.Write {
		if isTLS(file) {
			tls = append(tls, path.Base(file.Path))
		} else {
			lines = append(append(lines, "write "+file.Path), n.details(file)...)
		}
	}
	if len(tls) > 0 {
		lines = append(lines, fmt.Sprintf("write %s/{%s}", member.TLSDir, strings.Join(tls, ",")))
	}
	for _, path := range u.Remove {
		lines = append(lines, "remove "+path)
	}
	if u.PeerURL != "" {
		earlier := cmp.Or(p.report.Member(n.Name).PeerURL, n.State.EarlierPeerURL())
		lines = append(lines, fmt.Sprintf("update its peer URL: %s -> %s", earlier, u.PeerURL))
	}
	if u.switchesNetwork() {
		lines = append(lines, "activate the network settings, and log in again")
	}
	return lines
}

func (n *Node) details(file butane.File) []string {
	switch file.Path {
	case member.SSHKeys:
		_, added, removed := n.sshKeysChange()
		return []string{fmt.Sprintf("  keys: %d added, %d removed", len(added), len(removed))}
	case member.EtcdEnv:
		return changedSettings(n.State.Etcd, file)
	case member.MetadataEnv:
		return changedSettings(n.State.Metadata, file)
	case member.ClusterEnv:
		return changedSettings(n.State.Cluster, file)
	}
	return nil
}

func changedSettings(have member.Env, file butane.File) []string {
	want := member.ParseEnv(file.Content)
	all := maps.Clone(want)
	maps.Copy(all, have)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case have[name] == want[name]:
		case name == member.MembersVar:
			lines = append(lines, "  the list of members")
		default:
			const unset = "(not set)"
			lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, cmp.Or(have[name], unset), cmp.Or(want[name], unset)))
		}
	}
	return lines
}
