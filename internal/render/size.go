package render

import (
	"fmt"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

// userData gives the configs in the first of three sizes that the platform has room for: as written,
// stripped and packed, or the placeholder. Only clouds have a limit, so a member that boots from the
// network, and may have to start with nobody present, always gets the first.
func (r *Renderer) userData(m spec.Member, config butane.Config) (text, ignition butane.Parts, err error) {
	limit := r.platform.UserDataLimit
	text, ignition, err = r.builder.Build(config)
	if err != nil || limit == 0 || ignition.Len() <= limit {
		return text, ignition, err
	}
	// A Butane file is compressed already. Packing one that is far too large would only take time and memory.
	if slices.ContainsFunc(config.Snippets, func(s *butane.Snippet) bool { return r.builder.SnippetSize(s) > 2*limit }) {
		return nil, nil, r.tooLarge(m, ignition.Len(), "and packing would save too little")
	}

	if text, ignition = r.builder.Pack(withStrippedPrograms(config), limit); ignition.Len() <= limit {
		return text, ignition, nil
	}

	if config, err = r.placeholder(m); err != nil {
		return nil, nil, err
	}
	// Where there is no room for the record of the user's Butane, the first apply writes it.
	// But nothing else could tell it etcdgen's SSH keys from those of a config at a URL.
	files, whole := config.Files, m.Delivery().Record(r.cluster.SSHKeys)
	for _, record := range []member.Written{whole, whole.KeysAlone()} {
		config.Files = withRecord(files, record)
		if text, ignition = r.builder.Pack(withStrippedPrograms(config), limit); ignition.Len() <= limit {
			r.usedPlaceholder.Store(true)
			return text, ignition, nil
		}
	}
	return nil, nil, r.tooLarge(m, ignition.Len(), "when packed and without all that apply can deliver")
}

// placeholder is the config of a machine that boots, finds its address and waits for apply to bring the rest.
// It holds no keys, even if the file asks for embedded ones: they would be of no use before that apply.
// So its size does not depend on the secrets, and no renewal, rotation or revocation can fail for want of room.
func (r *Renderer) placeholder(m spec.Member) (butane.Config, error) {
	cluster := *r.cluster
	cluster.Certs.Delivery = spec.Push
	pushing := New(&cluster, r.secrets)
	machine, err := pushing.machine(m, true)
	machine.Files = slices.DeleteFunc(machine.Files, func(f butane.File) bool {
		return f.Path == BinDir(cluster.OS)+"/"+backupScript
	})
	machine.Units = slices.DeleteFunc(slices.Clone(machine.Units), func(u butane.Unit) bool {
		return slices.Contains([]string{member.AgentUnit, "etcd-promote.service", backupService, backupTimer}, u.Name)
	})
	return pushing.config(m, machine), err
}

// Warnings are about the configs that were rendered so far.
func (r *Renderer) Warnings() (warnings problem.List) {
	if r.usedPlaceholder.Load() && r.cluster.Certs.Delivery == spec.Embedded {
		warnings.Add(r.cluster.Problem("certs.delivery",
			fmt.Sprintf("the user-data limit of %d bytes on %s leaves no room for embedded keys, so a new machine "+
				"needs one `etcdgen apply` before it starts etcd", r.platform.UserDataLimit, r.platform.Name),
			"run `etcdgen apply` for each new machine before you replace the next, or make room "+
				`(see "The size of user-data" in docs/configuration.md)`))
	}
	return warnings
}

func (r *Renderer) tooLarge(m spec.Member, size int, how string) error {
	i := slices.IndexFunc(r.cluster.Members, func(other spec.Member) bool { return other.Name == m.Name })
	return r.cluster.Problem(fmt.Sprintf("members[%d]", i),
		fmt.Sprintf("the config of %s is %d bytes, over the user-data limit of %d on %s, %s",
			m.Name, size, r.platform.UserDataLimit, r.platform.Name, how),
		"serve your large Butane files from a URL, and name only a pointer config that fetches them "+
			`with ignition.config.merge (see "The size of user-data" in docs/configuration.md)`)
}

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
		plainFile(member.Hosts, SystemHosts(r.cluster)),
		r.program("etcd-member", templates.Read("scripts/etcd-member-placeholder")))
	return machine
}
