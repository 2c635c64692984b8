package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
)

// backupSignature is a line of etcdgen's etcd-backup.service in every release.
const backupSignature = "Description=Save a snapshot of etcd"

func (n *Node) readOwned(ctx context.Context, m *fleet.Machine) error {
	if err := n.readOwnedList(ctx, m); err != nil {
		return err
	}
	// The system's own file comes back at this path when etcdgen's is removed, so the list cannot tell.
	timeConfig := n.Cluster.TimeConfig()
	n.Owned = slices.DeleteFunc(slices.Clone(n.Owned), func(path string) bool { return path == timeConfig })
	ours, err := m.Session.HasLine(ctx, timeConfig, member.TimeSignature)
	if ours {
		n.Owned = append(n.Owned, timeConfig)
	}
	return err
}

// readOwnedList takes the member's list of the files that etcdgen wrote. A machine has
// none until its first apply. Ignition wrote its files then, and the optional ones
// are etcdgen's only if they are recognisable as such.
func (n *Node) readOwnedList(ctx context.Context, m *fleet.Machine) error {
	if n.Owned = n.State.Owned; n.Owned != nil {
		return nil
	}
	optional := slices.Concat(member.NetworkManagerFiles(), member.NetworkdFiles(), render.PullPaths(n.Cluster.OS),
		[]string{member.UnitDir + member.AgentUnit})
	hasOurBackups, err := m.Session.HasLine(ctx, member.UnitDir+"etcd-backup.service", backupSignature)
	if hasOurBackups {
		optional = append(optional, render.BackupPaths(n.Cluster.OS)...)
	}
	n.Owned = slices.DeleteFunc(optional, n.isInUsersButane)
	return err
}

func (n *Node) isInUsersButane(path string) bool {
	name := strings.TrimPrefix(path, member.UnitDir)
	return slices.ContainsFunc(n.Snippets, func(snippet *butane.Snippet) bool {
		outline := string(snippet.Outline())
		return strings.Contains(outline, `"`+path+`"`) || strings.Contains(outline, `"`+name+`"`)
	})
}

// unwanted are the files of etcdgen's that the machine has and the render does not.
// Units come first, so that they are stopped while their scripts still exist.
func (n *Node) unwanted() []string {
	var units, others []string
	for _, path := range n.Owned {
		if _, present := n.Have[path]; !present || n.wanted(path).Path != "" || n.isUsers(path) {
			continue
		}
		if strings.HasPrefix(path, member.UnitDir) {
			units = append(units, path)
		} else {
			others = append(others, path)
		}
	}
	return append(units, others...)
}

// checkOwnership fails if turning backups on would replace the user's own job of that name.
func (n *Node) checkOwnership() error {
	for _, path := range render.BackupPaths(n.Cluster.OS) {
		if _, present := n.Have[path]; present && n.wanted(path).Path != "" && !slices.Contains(n.Owned, path) &&
			!n.wasUsers(path) {
			return problem.New(n.Name+" has a file "+path+" that etcdgen did not write, and backups would replace it",
				"rename that file on the member, or leave backups out")
		}
	}
	return nil
}

// writeOwned lists all that etcdgen has written or is about to write. It runs before
// the files are written and again after others are removed, so a run that is cut off
// leaves no file of etcdgen's off the list.
func (n *Node) writeOwned(ctx context.Context, m *fleet.Machine) error {
	owned := slices.Concat(pathsOf(n.Want), n.unwanted(),
		slices.DeleteFunc(slices.Clone(n.State.Pending), func(path string) bool {
			return !slices.Contains(n.Owned, path) // a rollback may bring it back
		}))
	slices.Sort(owned)
	if owned = slices.Compact(owned); slices.Equal(owned, n.State.Owned) {
		return nil
	}
	if err := m.Session.WriteOwnedFiles(ctx, owned); err != nil {
		return err
	}
	n.Owned, n.State.Owned, m.State.Owned = owned, owned, owned
	return nil
}

// isUsers reports whether the user's Butane has the path, or had it and etcdgen does not take it over.
func (n *Node) isUsers(path string) bool {
	if n.butane.delivery == nil || n.isRendered(path) {
		return false
	}
	return n.butane.delivery.Has(path) || n.wasUsers(path)
}

func (n *Node) wasUsers(path string) bool {
	return n.butane.stored != nil && slices.Contains(n.butane.stored.Paths, path)
}
