package render

import (
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

// waitingForApply is the machine without its keys and all that names a member's address. It
// finds its own, and has a placeholder for etcd-member until apply brings the rest.
func (r *Renderer) waitingForApply(m spec.Member, machine Machine) Machine {
	reason := "the user-data had no room for etcd's settings and script"
	if r.cluster.FindsAddresses() {
		reason = "the addresses of the members are not known here yet"
	}
	var env, cluster member.EnvWriter
	cluster.Set(member.WaitingVar, reason)
	env.Set(member.ImageVar, r.cluster.Etcd.Image)
	env.Set(member.RuntimeVar, Runtime(r.cluster.OS))
	env.Set(member.NameVar, m.Name)
	machine.TLS = nil
	machine.Files = replaceFiles(machine.Files,
		plainFile(member.EtcdEnv, env.String()),
		plainFile(member.ClusterEnv, cluster.String()),
		plainFile(member.Hosts, member.LocalHosts),
		r.script("etcd-member", templates.Read("scripts/etcd-member-placeholder")))
	return machine
}
