package render

import (
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

// waitingForAddresses is the machine without all that names a member's address. It
// finds its own, and has a placeholder for etcd-member until apply has read them all.
func (r *Renderer) waitingForAddresses(m spec.Member, machine Machine) Machine {
	var env, cluster member.EnvWriter
	cluster.Set(member.WaitingVar, "the addresses of the members are not known here yet")
	env.Set(member.ImageVar, r.cluster.Etcd.Image)
	env.Set(member.RuntimeVar, Runtime(r.cluster.OS))
	env.Set(member.NameVar, m.Name)
	replacements := []butane.File{
		plainFile(member.EtcdEnv, env.String()),
		plainFile(member.ClusterEnv, cluster.String()),
		plainFile(member.Hosts, member.LocalHosts),
		r.script("etcd-member", templates.Read("scripts/etcd-member-placeholder")),
	}
	machine.Files, machine.TLS = slices.Clone(machine.Files), nil
	for _, replacement := range replacements {
		if i := slices.IndexFunc(machine.Files, func(f butane.File) bool { return f.Path == replacement.Path }); i >= 0 {
			machine.Files[i] = replacement
		}
	}
	return machine
}
