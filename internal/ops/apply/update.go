package apply

import (
	"maps"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
)

// An Update is all that will be done to one member.
type Update struct {
	Write  []butane.File
	Remove []string
	Butane ButaneChange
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

// planUpdate compares the member with the render. It needs no memory of earlier
// runs: what one left undone is in the member's own state.
func (n *Node) planUpdate(report *health.Report) Update {
	if n.postponed != nil {
		return n.withoutRestart(n.wholeUpdate(report))
	}
	return n.wholeUpdate(report)
}

func (n *Node) wholeUpdate(report *health.Report) Update {
	seen := report.Member(n.Name)
	u := Update{Write: n.differingFiles(), Remove: n.unwanted(), Resumed: n.State.Pending, LiftHold: n.hasStaleHold(report)}
	if later, switches := n.lockFile(); switches {
		u.Write = slices.DeleteFunc(u.Write, func(file butane.File) bool { return file == later })
	}
	if file, added, removed := n.sshKeysChange(); len(added)+len(removed) > 0 {
		u.Write = append(u.Write, file)
	}
	u.Butane = n.planButane()
	u.Changed = append(n.requirements(slices.Concat(pathsOf(u.Write), u.Remove, u.Butane.Write, u.Butane.Remove, u.Resumed)),
		u.Butane.required...)
	if n.isHeld() && !u.LiftHold || !n.State.Active && !n.shouldStart(report) {
		return u
	}

	// Without the cluster's list, the member's own files tell.
	if n.State.HasData && seen.ID != 0 && seen.PeerURL != n.peerURL() || seen.ID == 0 && n.changesPeerURL() {
		u.PeerURL = n.peerURL()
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

func (n *Node) differingFiles() []butane.File {
	return slices.DeleteFunc(slices.Clone(n.Want), func(file butane.File) bool {
		return n.Have[file.Path] == remote.DigestOf(file)
	})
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
	if (len(u.Resumed) > 0 || n.FoundIP.IsValid()) && n.hasNewListenAddresses() {
		return true
	}
	if !u.touches(member.MetadataEnv) {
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

// hasNewListenAddresses reports whether the metadata script has given a result that etcd does not use yet.
func (n *Node) hasNewListenAddresses() bool { return !maps.Equal(n.State.Listen, n.State.NextListen) }

func (u Update) isEmpty() bool {
	return len(u.Changed) == 0 && u.Butane.isEmpty() && u.Restart == NoRestart && !u.LiftHold
}

// mayStopEtcd reports whether the others must be able to do without the member. Nobody can tell what a user's unit does.
func (u Update) mayStopEtcd() bool { return u.Restart == Restart || len(u.Butane.Units) > 0 }

func (u Update) touches(path string) bool {
	return slices.ContainsFunc(u.Changed, func(file member.ChangedFile) bool { return file.Path == path })
}

func (u Update) switchesNetwork() bool { return u.Changed.Address().SwitchesNetwork() }

// covers reports whether other does nothing that u does not.
func (u Update) covers(other Update) bool {
	return containsAll(u.Write, other.Write) && containsAll(u.Remove, other.Remove) && u.Butane.covers(other.Butane) &&
		other.Restart <= u.Restart && (u.LiftHold || !other.LiftHold) && (other.PeerURL == "" || other.PeerURL == u.PeerURL)
}

func containsAll[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

func pathsOf(files []butane.File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}
