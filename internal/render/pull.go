package render

import (
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/templates"
)

func pullScriptPath(os spec.OS) string { return BinDir(os) + "/etcd-pull" }

// PullPaths are the files that etcd.pull may add to a member.
func PullPaths(os spec.OS) []string {
	return []string{pullScriptPath(os), member.ProxyEnv, member.DockerDropIn, member.RegistryLogin}
}

func (r *Renderer) addPull(machine *Machine) {
	c, pull := r.cluster, r.cluster.Etcd.Pull
	if pull.IsSet() {
		machine.Files = append(machine.Files, r.script("etcd-pull", templates.Read("scripts/etcd-pull")))
	}
	if pull.Proxy != "" {
		var env member.EnvWriter
		env.Set("HTTP_PROXY", pull.Proxy)
		env.Set("HTTPS_PROXY", pull.Proxy)
		machine.Files = append(machine.Files, butane.File{Path: member.ProxyEnv, Mode: 0o600, Content: env.String()})
	}
	if pull.Proxy != "" && c.OS == spec.Flatcar {
		machine.Files = append(machine.Files,
			plainFile(member.DockerDropIn, "[Service]\nEnvironmentFile=-"+member.ProxyEnv+"\n"))
	}
	if pull.Auth != "" && c.LiveBoot() && c.Certs.Delivery == spec.Push {
		machine.Links = append(machine.Links, butane.Link{Path: member.RegistryDir, Target: member.LiveRegistryDir})
	}
}

// loginFiles are delivered like keys.
func (r *Renderer) loginFiles() ([]butane.File, error) {
	login, err := r.cluster.RegistryLogin()
	if login == "" {
		return nil, err
	}
	return []butane.File{{Path: member.RegistryLogin, Mode: 0o600, Content: login}}, nil
}
