package planner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/member"
)

// SnapshotDir is beside the cluster file.
const SnapshotDir = "snapshots"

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
	case AcceptCluster:
		return fmt.Sprintf("record %s as the cluster to keep; the members of any other may then be reset",
			p.Options.AcceptCluster)
	case ResetSecrets:
		return "record these secrets as the current ones, although later ones have been in use"
	case TrustCA:
		return who + ": trust the current CA too and restart, one at a time; the cluster serves, but etcdgen " +
			"cannot authenticate"
	case DeliverCertificates:
		n := p.Nodes.Named(step.Members[0])
		lines := []string{
			who + ": deliver new certificates to all at once, with no restart, since etcdgen cannot ask the cluster",
		}
		return strings.Join(append(lines, n.details(member.ServerCert)...), "\n   ")
	case PullImage:
		return who + ": " + p.describePull(p.Nodes.Named(step.Members[0]))
	case SaveSnapshot:
		return "save a snapshot in " + SnapshotDir + "/, since what follows cannot be undone"
	case CancelDowngrade, StartDowngrade, EndDowngrade, AwaitUpload:
		return p.describeDowngrade(step.Kind)
	case ReplaceMember:
		return p.describeReplacement(p.Nodes.Named(who))
	case WriteHosts:
		return who + ": write " + member.Hosts
	case NewKeys:
		return p.describeNewKeys()
	case Revoke, RevokeMembers:
		return p.describeRevocation(step)
	case EndConnections:
		return who + ": restart, one at a time, to end the connections that revoked certificates have open"
	case SwitchToLock:
		return who + ": end the weekly reboot window, once its agent answers; it then reboots for an update " +
			"under the maintenance lock, " + p.describeWindow()
	case SetRights, GrantRights, DisableAuth:
		return p.describeRights(step)
	case EndWatches:
		return who + ": restart, one at a time, if it has open watches, which outlive the right to their keys"
	case InstallAgent:
		return who + ": " + p.describeAgents(step)
	case RemoveAgent:
		return who + ": remove the agent"
	case RemoveMember:
		if p.Report.Member(who).Old {
			return who + ": remove this old member from the cluster"
		}
		return who + ": remove from the cluster, and disable etcd on its machine"
	}
	return strings.Join(p.describeUpdate(p.Nodes.Named(who), step.Update), "\n     ")
}

func (p *Plan) describeNewKeys() string {
	lines := []string{"save new keys in the secrets file"}
	for _, h := range p.Access.NewKeys {
		lines = append(lines, h.String()+" was revoked, and needs new files")
	}
	return strings.Join(lines, "\n     ")
}

func (p *Plan) describeWindow() string {
	if p.Cluster.Updates.Window == (settings.Window{}) {
		return "at any time at which the cluster is healthy"
	}
	return fmt.Sprint("within ", p.Cluster.Updates.Window)
}

func (p *Plan) describeUpdate(n *Node, u Update) []string {
	lines := []string{n.Name + ": update, with no restart"}
	switch {
	case u.Restart == Restart && p.Report.Leader == n.Name && len(p.Report.Serving()) > 1:
		lines[0] = n.Name + ": transfer leadership, update and restart"
	case u.Restart == Restart && !n.State.Active:
		lines[0] = n.Name + ": update, and start etcd, which is stopped"
	case u.Restart == Restart:
		lines[0] = n.Name + ": update and restart"
	case u.Restart == RestartIfAddressChanges:
		lines[0] += " unless it finds another private address"
	}
	if u.LiftHold {
		lines = append(lines, fmt.Sprintf("lift its hold (%s)", n.State.Hold))
	}
	if len(u.Resumed)+len(n.State.PendingUnits) > 0 {
		lines = append(lines, "finish what an earlier run began")
	}
	lines = append(lines, n.describeFiles(u)...)
	for _, unit := range u.Units {
		lines = append(lines, describeUnit(unit, u))
	}
	if u.PeerURL != "" {
		earlier := cmp.Or(p.Report.Member(n.Name).PeerURL, n.State.EarlierPeerURL())
		lines = append(lines, fmt.Sprintf("update its peer URL: %s -> %s", earlier, u.PeerURL))
	}
	if u.SwitchesNetwork() {
		lines = append(lines, "activate the network settings, and log in again")
	}
	return lines
}
