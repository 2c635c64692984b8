package render

import (
	"net/url"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func pullScriptPath(os spec.OS) string { return BinDir(os) + "/etcd-pull" }

// PullPaths are the files that etcd.pull may add to a member.
func PullPaths(os spec.OS) []string {
	return []string{pullScriptPath(os), member.ProxyEnv, member.DockerDropIn, member.RegistryLogin}
}

func (r *Renderer) addPull(machine *Machine) {
	c, pull := r.cluster, r.cluster.Etcd.Pull
	if pull.IsSet() {
		machine.Files = append(machine.Files, r.script("etcd-pull"))
	}
	if pull.Proxy != "" {
		machine.Files = append(machine.Files, proxyFile(r.proxyInConfig()))
	}
	if pull.Proxy != "" && c.OS == spec.Flatcar {
		machine.Files = append(machine.Files,
			plainFile(member.DockerDropIn, "[Service]\nEnvironmentFile=-"+member.ProxyEnv+"\n"))
	}
	if pull.Auth != "" && c.LiveBoot() && c.Certs.Delivery == spec.Push {
		machine.Links = append(machine.Links, butane.Link{Path: member.RegistryDir, Target: member.LiveRegistryDir})
	}
}

func proxyFile(proxy string) butane.File {
	var env member.EnvWriter
	env.Set("HTTP_PROXY", proxy)
	env.Set("HTTPS_PROXY", proxy)
	return butane.File{Path: member.ProxyEnv, Mode: 0o600, Content: env.String()}
}

// proxyInConfig lacks the login where that can come with the keys. A live member pulls at each boot, with nobody present.
func (r *Renderer) proxyInConfig() string {
	c := r.cluster
	proxy, err := url.Parse(c.Etcd.Pull.Proxy)
	if err != nil || proxy.User == nil || c.Certs.Delivery == spec.Embedded || c.LiveBoot() {
		return c.Etcd.Pull.Proxy
	}
	proxy.User = nil
	return proxy.String()
}

// loginFiles are delivered like keys.
func (r *Renderer) loginFiles() ([]butane.File, error) {
	login, err := r.cluster.RegistryLogin()
	if login == "" {
		return nil, err
	}
	return []butane.File{{Path: member.RegistryLogin, Mode: 0o600, Content: login}}, nil
}
