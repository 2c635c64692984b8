package apply

import (
	"context"
	"os"
	"slices"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// inspectArchive finds out whether the member needs etcd.pull.archive, and then that it is at hand.
func (n *Node) inspectArchive(ctx context.Context, m *fleet.Machine) error {
	c := n.Cluster
	if c.Etcd.Pull.Archive == "" {
		return nil
	}
	has, err := m.Session.HasArchive(ctx, c.Etcd.Image)
	if n.LacksArchive = !has; err != nil || has {
		return err
	}
	path := c.Input(c.Etcd.Pull.Archive)
	if _, err := os.Stat(path); err != nil {
		return problem.New("needs the archive "+path+": "+problem.Cause(err), c.ArchiveHint())
	}
	return nil
}

func (n *Node) changesImage() bool { return n.Cluster.Etcd.Image != n.State.Earlier[member.ImageVar] }

// changesDockerProxy reports whether docker's daemon has yet to be restarted with other proxy settings.
func (n *Node) changesDockerProxy() bool {
	want := remote.Digest{}
	if file := n.wanted(member.ProxyEnv); file.Path != "" {
		want = remote.DigestOf(file)
	}
	return n.Cluster.OS == spec.Flatcar &&
		(n.Have[member.ProxyEnv] != want || slices.Contains(n.State.Pending, member.ProxyEnv))
}

// needsImageFirst is false for a blank machine whose docker needs its new proxy. It pulls when it restarts.
func (n *Node) needsImageFirst() bool {
	return n.LacksArchive || n.changesImage() && !n.changesDockerProxy()
}

// checkPull refuses to stop a member for an image that may turn out to be out of its reach.
func (n *Node) checkPull() error {
	if n.State.HasData && n.changesImage() && !n.needsImageFirst() && n.Cluster.Etcd.Pull.Archive == "" {
		return n.Cluster.Problem("etcd.pull.proxy",
			"cannot change along with the image on Flatcar, where docker must restart to use another proxy",
			"apply the change of the proxy first, and then the new version or image")
	}
	return nil
}

func (p *Plan) describePull(n *Node) string {
	if archive := n.Cluster.Etcd.Pull.Archive; archive != "" {
		return "upload " + archive + ", and load it as " + n.Cluster.Etcd.Image
	}
	return "pull " + n.Cluster.Etcd.Image
}

func (e *executor) fetchImages(ctx context.Context, step Step) error {
	err := e.onEach(step, "has the image", func(n *Node, m *fleet.Machine) error {
		ctx, cancel := context.WithTimeout(ctx, e.progress.Timeout)
		defer cancel()
		return m.Session.FetchImage(ctx, n.Cluster)
	})
	if err != nil {
		return err
	}
	// The image may be all that a blank machine has been waiting for.
	for _, m := range e.machines.Reached() {
		if n := e.nodes.named(m.Name); n.LacksArchive && !n.State.HasData && n.State.Active && !n.isHeld() {
			e.waitLater(m)
		}
	}
	return nil
}
