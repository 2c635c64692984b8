package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// etcdEnv holds what etcd reads only when it starts.
func (r *Renderer) etcdEnv(m spec.Member) string {
	c := r.cluster
	var env member.EnvWriter
	env.Set(member.ImageVar, c.Etcd.Image)
	env.SetIf(c.LiveBoot(), "VERSION", c.Etcd.Version.String()) // for etcd-live, since an image may have no tag
	env.Set(member.RuntimeVar, Runtime(c.OS))
	env.Set(member.NameVar, m.Name)
	env.Set("ETCD_DATA_DIR", member.DataDir)
	env.Set("ETCD_ADVERTISE_CLIENT_URLS", c.ClientURL(m))
	env.Set(member.PeerURLVar, c.PeerURL(m))
	for _, side := range []struct{ prefix, pair string }{{"ETCD_", "server"}, {"ETCD_PEER_", "peer"}} {
		env.Set(side.prefix+"CERT_FILE", member.TLSDir+"/"+side.pair+".crt")
		env.Set(side.prefix+"KEY_FILE", member.TLSDir+"/"+side.pair+".key")
		env.Set(side.prefix+"TRUSTED_CA_FILE", member.TLSDir+"/ca.crt")
		env.Set(side.prefix+"CLIENT_CERT_AUTH", "true")
	}
	env.Set(member.ClientCRLVar, member.RevocationList)
	env.Set(member.PeerCRLVar, member.RevocationList)
	env.Set(member.PeerNamesVar, strings.Join(c.PeerNames(), ","))
	env.Set("ETCD_STRICT_RECONFIG_CHECK", "true")
	for _, name := range slices.Sorted(maps.Keys(c.Etcd.Options)) {
		env.Set("ETCD_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")), c.Etcd.Options[name])
	}
	return env.String()
}

// ClusterEnv holds what matters only to a member without data, so that a new
// member restarts nobody. It is the one file that depends on whether a member may found a cluster.
func ClusterEnv(c *spec.Cluster) butane.File {
	members := make([]string, len(c.Members))
	for i, m := range c.Members {
		members[i] = m.Name + "=" + c.PeerURL(m)
	}
	var env member.EnvWriter
	env.Set(member.MembersVar, strings.Join(members, ","))
	env.Set(member.BootstrapVar, strconv.FormatBool(c.Etcd.Bootstrap))
	if join := c.Etcd.Join; join != nil {
		env.Set("JOIN", strings.Join(join.Endpoints, ","))
	}
	env.SetIf(c.LiveBoot() && c.Etcd.VersionNamed, "UPGRADES_FROM",
		c.Etcd.Version.OldestToUpgradeFrom().String())
	env.SetIf(c.Etcd.Pull.IsSet(), member.PullVar, pullScriptPath(c.OS))
	env.SetIf(c.Etcd.Pull.Archive != "", member.ArchiveVar, "true")
	return plainFile(member.ClusterEnv, env.String())
}

func (r *Renderer) metadataEnv(m spec.Member) string {
	c := r.cluster
	var env member.EnvWriter
	env.Set("METADATA_URL", r.platform.BaseURL)
	env.SetIf(c.Network.CIDR.IsValid(), "PRIVATE_CIDR", c.Network.CIDR.String())
	env.Set("PRIVATE_INTERFACE", m.Interface)
	env.SetIf(m.IP.IsValid(), member.DeclaredIPVar, m.IP.String())
	env.Set(member.ClientPortVar, strconv.Itoa(c.Etcd.ClientPort))
	env.Set(member.PeerPortVar, strconv.Itoa(c.Etcd.PeerPort))
	env.SetIf(c.Etcd.MetricsPort != 0, member.MetricsPortVar, strconv.Itoa(c.Etcd.MetricsPort))
	if c.Agent != nil {
		env.Set(member.AgentPortVar, strconv.Itoa(c.Agent.MetricsPort))
	}
	env.SetIf(c.Network.Loopback, member.LoopbackVar, "true")
	env.SetIf(c.Network.Firewall, "FIREWALL", "true")
	return env.String()
}

func (r *Renderer) installedFile(m spec.Member) butane.File {
	var env member.EnvWriter
	env.Set(member.DataDiskVar, m.DataDisk)
	env.Set(member.ButaneVar, butane.Digest(m.Snippets))
	env.Set(member.KernelArgumentsVar, strings.Join(r.cluster.KernelArguments, " "))
	env.SetIf(r.cluster.LiveBoot(), member.LiveBootVar, "true")
	// Until it has the CA, nothing else tells which cluster a member waits for.
	env.SetIf(r.cluster.Certs.Delivery == spec.Push, member.ClusterVar, r.cluster.Name)
	return plainFile(member.InstalledEnv, env.String())
}
