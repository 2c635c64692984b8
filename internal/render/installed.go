package render

import (
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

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
