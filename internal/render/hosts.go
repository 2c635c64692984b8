package render

import (
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Flatcar's image for GCP makes /etc/hosts a link to a file of its own, at every boot.
func replacesHosts(c *spec.Cluster) bool { return c.OS == spec.Flatcar && c.Platform == "gcp" }

// SystemHosts are the lines that the system itself needs in an /etc/hosts that etcdgen writes.
func SystemHosts(c *spec.Cluster) string {
	if replacesHosts(c) {
		return member.LocalHosts + "169.254.169.254 metadata metadata.google.internal\n"
	}
	return member.LocalHosts
}

// keepHosts has the file, if one is needed, that keeps the system from replacing etcdgen's or the user's /etc/hosts.
func (r *Renderer) keepHosts(m spec.Member) []butane.File {
	if !replacesHosts(r.cluster) || !r.cluster.Network.HostsFile && m.Added.Entry(member.Hosts) == nil {
		return nil
	}
	return []butane.File{plainFile(member.KeepHostsDropIn, `# The unit's other command would replace /etc/hosts.
[Service]
ExecStart=
ExecStart=-/usr/bin/ln -s /usr/share/gce/google-cloud-sdk.sh /etc/profile.d/
`)}
}
