package planner

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (n *Node) changesImage() bool { return n.Cluster.Etcd.Image != n.State.Earlier[member.ImageVar] }

// changesDockerProxy reports whether docker's daemon has yet to be restarted with other proxy settings.
func (n *Node) changesDockerProxy() bool {
	file := n.wanted(member.ProxyEnv)
	differs := file.Path != "" && !n.has(file) || file.Path == "" && n.Files.Current(member.ProxyEnv).Kind != member.Absent
	return n.Cluster.OS == spec.Flatcar && (differs || slices.Contains(n.State.Pending, member.ProxyEnv))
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
