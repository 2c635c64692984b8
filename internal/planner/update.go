package planner

import (
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// An Update is all that will be done to one member.
type Update struct {
	Files delivery.Batch
	// Units are the user's.
	Units []member.UnitChange
	// Kept are the units, and the paths of links and directories, that must outlast the disabling of a unit.
	Kept []string
	// Resumed are the paths that an unfinished run has changed.
	Resumed []string
	// Changed is all of those paths, with what each requires.
	Changed member.ChangedFiles
	// PeerURL is set if the cluster must be told a new one.
	PeerURL string
	// LiftHold frees a member that a failed or interrupted command has left on hold.
	LiftHold bool
	Restart  RestartPolicy
}

// A RestartPolicy says whether an update restarts its member.
type RestartPolicy int

// The policies, from the mildest.
const (
	NoRestart RestartPolicy = iota
	// RestartIfAddressChanges is for an address that only the machine can find out.
	RestartIfAddressChanges
	Restart
)

// Update compares the member with the render. It needs no memory of earlier
// runs: what one left undone is in the member's own state.
func (n *Node) Update(report *health.Report) Update {
	if n.postponed != nil {
		return n.withoutRestart(n.wholeUpdate(report))
	}
	return n.wholeUpdate(report)
}

func (n *Node) wholeUpdate(report *health.Report) Update {
	seen := report.Member(n.Name)
	u := n.filesUpdate(n.isDue, true)
	u.LiftHold = n.hasStaleHold(report)
	if n.IsHeld() && !u.LiftHold || !n.State.Active && !n.shouldStart(report) {
		return u
	}

	// Without the cluster's list, the member's own files tell.
	if n.State.HasData && seen.ID != 0 && seen.PeerURL != n.PeerURL() || seen.ID == 0 && n.ChangesPeerURL() {
		u.PeerURL = n.PeerURL()
	}
	replacesHostsLink := n.Hosts != "" && n.State.HostsLinked
	switch required := u.Changed.Restart(); {
	case required == member.RestartAlways, required == member.RestartWithoutData && !n.State.HasData,
		replacesHostsLink, u.PeerURL != "", n.willListenElsewhere(u), n.shouldStart(report):
		u.Restart = Restart
	case u.Changed.Address() == member.FindAddress:
		u.Restart = RestartIfAddressChanges
	}
	return u
}

// hasStaleHold reports whether the member can be freed with no risk to any data: the
// cluster serves, and the member is part of it or has nothing of its own.
func (n *Node) hasStaleHold(report *health.Report) bool {
	seen := report.Member(n.Name)
	switch hold := n.State.Hold; {
	case hold == "" || !report.Quorum:
		return false
	case seen.State == health.Voter || seen.State == health.Learner:
		return true
	case hold.IsRestore():
		return !n.State.HasData
	case hold == member.HeldForReset || hold == member.HeldWithoutReason:
		return !n.State.HasData || seen.ID != 0
	}
	return false
}

// shouldStart reports whether etcd is stopped, and not because the cluster has removed it.
func (n *Node) shouldStart(report *health.Report) bool {
	wasRemoved := n.State.HasData && report.Quorum && report.Member(n.Name).ID == 0
	return !n.State.Active && !wasRemoved
}

// willListenElsewhere reports whether the new files are known to give other
// addresses or ports than the running etcd is bound to.
func (n *Node) willListenElsewhere(u Update) bool {
	if (len(u.Resumed) > 0 || n.FoundIP.IsValid()) && n.HasNewListenAddresses() {
		return true
	}
	if !u.Touches(member.MetadataEnv) {
		return false
	}
	address, cidr := n.State.Address(), n.Cluster.Network.CIDR
	if !address.IsValid() || n.IP.IsValid() && n.IP != address || cidr.IsValid() && !cidr.Contains(address) {
		return true
	}
	want := member.ParseEnv(n.wanted(member.MetadataEnv).Content)
	ports := []string{member.ClientPortVar, member.PeerPortVar, member.MetricsPortVar, member.LoopbackVar}
	return slices.ContainsFunc(ports, func(name string) bool { return want[name] != n.State.Metadata[name] })
}

// HasNewListenAddresses reports whether the metadata script has given a result that etcd does not use yet.
func (n *Node) HasNewListenAddresses() bool { return !maps.Equal(n.State.Listen, n.State.NextListen) }

func (u Update) isEmpty() bool {
	return len(u.Changed)+len(u.Units) == 0 && u.Restart == NoRestart && !u.LiftHold
}

func (u Update) paths() (paths []string) {
	for _, item := range u.Files.Items {
		paths = append(paths, item.Path)
	}
	return paths
}

// ChangesUsersFiles reports whether the update does what etcdgen cannot foresee the effect of.
func (u Update) ChangesUsersFiles() bool {
	return len(u.Units) > 0 || slices.ContainsFunc(u.Files.Items, isUsersChange)
}

// ChangesCertificates reports whether it writes any of etcd's own certificates or keys.
func (u Update) ChangesCertificates() bool { return slices.ContainsFunc(u.Files.Items, isOwnTLS) }

// MayStopEtcd reports whether the others must be able to do without the member. Nobody can tell what a user's unit does.
func (u Update) MayStopEtcd() bool { return u.Restart == Restart || len(u.Units) > 0 }

// Touches reports whether the path is among those that are changed or resumed.
func (u Update) Touches(path string) bool {
	return slices.ContainsFunc(u.Changed, func(file member.ChangedFile) bool { return file.Path == path })
}

// SwitchesNetwork reports whether the update may cut the login.
func (u Update) SwitchesNetwork() bool { return u.Changed.Address().SwitchesNetwork() }

// Covers reports whether other does nothing that u does not.
func (u Update) Covers(other Update) bool {
	return u.Files.Covers(other.Files) && containsAll(u.Units, other.Units) &&
		other.Restart <= u.Restart && (u.LiftHold || !other.LiftHold) && (other.PeerURL == "" || other.PeerURL == u.PeerURL)
}

func containsAll[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
