package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

const (
	// roomyLimit is the smallest user-data limit at which scripts and units keep their comments.
	roomyLimit = 65535
	// tlsAllowance is the room for keys and certificates that a form must leave.
	// It covers a rotation between RSA-4096 CAs with long names and many extensions.
	tlsAllowance = 8 << 10
)

// formOf is the most readable form of the scripts and units that m has room for.
// The secrets play no part, so no renewal or rotation changes a member's scripts.
func (r *Renderer) formOf(m spec.Member, machine Machine) form {
	limit := r.platform.UserDataLimit
	fits := func(f form) bool {
		config, room := r.withoutSecrets(m, r.config(m, r.inForm(machine, f), f)), limit
		if len(config.TLS) > 0 {
			room -= tlsAllowance
		}
		return r.builder.Estimate(config) <= room || len(r.builder.Pack(config, room)) <= room
	}
	switch _, hopeless := r.hopelessSize(m); {
	case hopeless:
		return shortened
	case limit == 0, limit >= roomyLimit && fits(commented):
		return commented
	case fits(stripped):
		return stripped
	}
	return shortened
}

// hopelessSize finds a Butane file that is so far over the platform's limit that packing need not be tried.
// It is compressed already, so packing saves next to nothing of it.
func (r *Renderer) hopelessSize(m spec.Member) (size int, hopeless bool) {
	limit := r.platform.UserDataLimit
	if limit == 0 {
		return 0, false
	}
	for _, s := range m.FromButane.Rest {
		own := r.builder.SnippetSize(s)
		size, hopeless = size+own, hopeless || own > 2*limit
	}
	return size, hopeless
}

// withPlaceholderIfNeeded is the last resort with push delivery: the config leaves
// etcd-member to the apply that the member has to wait for anyway.
func (r *Renderer) withPlaceholderIfNeeded(config butane.Config) butane.Config {
	limit := r.platform.UserDataLimit
	if len(r.builder.Pack(config, limit)) <= limit {
		return config
	}
	return withFile(config, r.script("etcd-member", strip(templates.Read("scripts/etcd-member-placeholder"), "\t")))
}

// withoutUnusedCode takes the code for adoption and for authentication out of a shortened machine that
// has no room for it, unless the file uses it. As with the form, the secrets play no part.
func (r *Renderer) withoutUnusedCode(m spec.Member, machine Machine) Machine {
	if _, hopeless := r.hopelessSize(m); hopeless || r.cluster.Certs.Delivery != spec.Embedded {
		return machine
	}
	config := r.withoutSecrets(m, r.config(m, machine, shortened))
	room := r.platform.UserDataLimit - r.rotationSize(nil)
	if len(r.builder.Pack(config, room)) > room {
		machine.Files = r.withReducedScript(butane.Config{Files: machine.Files}, "etcd-member",
			templates.Read("scripts/etcd-member"), r.unusedCode()).Files
	}
	return machine
}

func (r *Renderer) unusedCode() map[string]string {
	functions := map[string]string{}
	if r.cluster.Etcd.Join == nil {
		functions["ask_old_cluster"] = "ask_old_cluster() { :; }"
	}
	if r.cluster.Etcd.Join == nil && !r.cluster.HasLimits() {
		functions["etcdctl_api"] = `etcdctl_api() { echo '{"message":"run etcdgen apply"}'; }`
		functions["etcdctl_member"], functions["own_entry"] = "", "own_entry() { :; }"
	}
	return functions
}

// lastResorts are what a config that does not fit goes without, in order. Each leaves something for apply to deliver.
func (r *Renderer) lastResorts(f form) (steps []func(butane.Config) butane.Config) {
	embedded := r.cluster.Certs.Delivery == spec.Embedded && !r.cluster.FindsAddresses()
	if f == shortened && embedded {
		steps = append(steps, r.withoutTuning)
	}
	if f == shortened && r.platform.Name == "openstack" {
		steps = append(steps, r.withoutAddressSetup)
	}
	// Want of room must never keep a certificate from being revoked.
	if len(r.secrets.RevokedSerials()) > 0 && embedded {
		steps = append(steps, withoutRevocationList, r.withoutTuning)
	}
	if f == shortened && embedded {
		steps = append(steps, r.withoutRevocationCheck)
	}
	// Such a member starts only once apply has brought its keys, and all its settings with them.
	if f == shortened && !embedded && !r.cluster.FindsAddresses() {
		steps = append(steps, withoutRevocationSettings, withoutAgentUnit)
	}
	return steps
}

func isRevocationList(file butane.File) bool { return file.Path == member.RevocationList }

func withoutRevocationList(config butane.Config) butane.Config {
	config.TLS = slices.DeleteFunc(slices.Clone(config.TLS), isRevocationList)
	return config
}

// withoutTuning drops the code that raises etcd's priority, that refines the pause after
// a failed join, and that the config has no use for.
func (r *Renderer) withoutTuning(config butane.Config) butane.Config {
	return r.withReducedScript(config, "etcd-member", templates.Read("scripts/etcd-member"), r.untunedCode())
}

func (r *Renderer) untunedCode() map[string]string {
	functions := r.unusedCode()
	// Ignition has written them.
	functions["wait_for_certificates"] = "wait_for_certificates() { :; }"
	functions["raise_priority"] = "raise_priority() { :; }"
	functions["next_delay"] = "next_delay() { echo 60; }"
	functions["failure_cause"] = "failure_cause() { cat $run_dir/errors; }"
	return functions
}

// withoutRevocationCheck keeps a config that filled the user-data before etcd always read a list.
// It has none by then, and the apply that brings the script in full restarts etcd with the check.
func (r *Renderer) withoutRevocationCheck(config butane.Config) butane.Config {
	functions := r.untunedCode()
	functions["require_revocation_list"] = "require_revocation_list() { :; }"
	return withoutRevocationSettings(r.withReducedScript(config, "etcd-member", templates.Read("scripts/etcd-member"), functions))
}

func withoutRevocationSettings(config butane.Config) butane.Config {
	env := config.Files[slices.IndexFunc(config.Files, func(f butane.File) bool { return f.Path == member.EtcdEnv })]
	for _, name := range []string{member.ClientCRLVar, member.PeerCRLVar} {
		env.Content = strings.Replace(env.Content, name+"="+member.RevocationList+"\n", "", 1)
	}
	return withFile(config, env)
}

func withoutAgentUnit(config butane.Config) butane.Config {
	config.Units = slices.DeleteFunc(slices.Clone(config.Units), func(u butane.Unit) bool { return u.Name == member.AgentUnit })
	return config
}

// withoutAddressSetup comes after the others on OpenStack, where few machines have a port
// without DHCP. The code that sets such a port's address is left for apply to deliver.
func (r *Renderer) withoutAddressSetup(config butane.Config) butane.Config {
	return r.withReducedScript(config, "etcd-metadata", r.platform.Script(), map[string]string{
		"configure_interface":     "configure_interface() { :; }",
		"set_mtu":                 "",
		"set_address":             "",
		"set_with_ip":             "",
		"set_with_networkmanager": "",
		"set_with_networkd":       "",
	})
}

// withReducedScript replaces a script with its shortened source, in which some functions have other definitions.
func (r *Renderer) withReducedScript(config butane.Config, name, source string, functions map[string]string) butane.Config {
	return withFile(config, r.script(name, r.reduce(scriptInForm{replaceFunctions(source, functions), shortened})))
}

// withFile replaces the file that has the same path.
func withFile(config butane.Config, file butane.File) butane.Config {
	config.Files = slices.Clone(config.Files)
	config.Files[slices.IndexFunc(config.Files, func(f butane.File) bool { return f.Path == file.Path })] = file
	return config
}

// userData is the Ignition config as the platform takes it: plain if that fits,
// and otherwise packed.
//
// Whether a config is accepted depends on the cluster file and the kind of CA,
// and not on the bytes of today's certificates. So one that is accepted once is
// accepted after every renewal, and in every step of a rotation.
func (r *Renderer) userData(m spec.Member, config butane.Config, plain butane.Parts) (butane.Parts, error) {
	limit, reserved := r.platform.UserDataLimit, 0
	if len(config.TLS) > 0 {
		reserved = r.rotationSize(r.secrets.CAs)
	}
	if limit == 0 || plain.Len()+reserved <= limit {
		return plain, nil
	}
	if needed := len(r.builder.Pack(r.withoutSecrets(m, config), limit-reserved)) + reserved; needed > limit {
		return nil, r.tooLarge(m, needed)
	}
	if plain.Len() <= limit {
		return plain, nil
	}
	packed := r.builder.Pack(config, limit)
	if len(packed) > limit {
		return nil, r.tooLarge(m, len(packed))
	}
	return butane.Parts{packed}, nil
}

func (r *Renderer) tooLarge(m spec.Member, size int) error {
	const pointer = "serve your large Butane files from a URL, and name only a pointer config that fetches them " +
		`with ignition.config.merge (see "Size" in docs/render.md)`
	how, hint := "packed", pointer
	_, hopeless := r.hopelessSize(m)
	keysMatter := r.cluster.Certs.Delivery == spec.Embedded && !hopeless
	if hopeless {
		how = "only its Butane files are counted"
	} else if keysMatter {
		how = "packed and with room for a CA rotation"
		hint = "set `certs.delivery: push`, which leaves the keys and certificates for `etcdgen apply` to " +
			"deliver; or " + pointer
	}
	if keysMatter && len(r.secrets.CAs) > 1 {
		hint = "rotate to a smaller CA, such as one with an ECDSA P-256 key; or " + hint
	}
	i := slices.IndexFunc(r.cluster.Members, func(other spec.Member) bool { return other.Name == m.Name })
	return r.cluster.Problem(fmt.Sprintf("members[%d]", i),
		fmt.Sprintf("the config of %s is %d bytes, over the user-data limit of %d on %s, when %s",
			m.Name, size, r.platform.UserDataLimit, r.platform.Name, how), hint)
}
