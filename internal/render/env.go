package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// envFile builds an EnvironmentFile that systemd and a shell read alike.
type envFile struct{ strings.Builder }

var envEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// set skips an empty value.
func (e *envFile) set(name, value string) {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@[]"
	if value == "" {
		return
	}
	if strings.Trim(value, bare) != "" {
		value = `"` + envEscaper.Replace(value) + `"`
	}
	e.WriteString(name + "=" + value + "\n")
}

func (e *envFile) setIf(condition bool, name, value string) {
	if condition {
		e.set(name, value)
	}
}

// etcdEnv holds what etcd reads only when it starts.
func (r *Renderer) etcdEnv(m spec.Member) string {
	c := r.cluster
	var env envFile
	env.set("IMAGE", c.Etcd.Image)
	env.set("RUNTIME", Runtime(c.OS))
	env.set("ETCD_NAME", m.Name)
	env.set("ETCD_DATA_DIR", DataDir)
	env.set("ETCD_ADVERTISE_CLIENT_URLS", c.ClientURL(m))
	env.set("ETCD_INITIAL_ADVERTISE_PEER_URLS", c.PeerURL(m))
	for _, side := range []struct{ prefix, pair string }{{"ETCD_", "server"}, {"ETCD_PEER_", "peer"}} {
		env.set(side.prefix+"CERT_FILE", TLSDir+"/"+side.pair+".crt")
		env.set(side.prefix+"KEY_FILE", TLSDir+"/"+side.pair+".key")
		env.set(side.prefix+"TRUSTED_CA_FILE", TLSDir+"/ca.crt")
		env.set(side.prefix+"CLIENT_CERT_AUTH", "true")
	}
	env.set("ETCD_PEER_CERT_ALLOWED_CN", certs.PeerCommonName)
	env.set("ETCD_STRICT_RECONFIG_CHECK", "true")
	for _, name := range slices.Sorted(maps.Keys(c.Etcd.Options)) {
		env.set("ETCD_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")), c.Etcd.Options[name])
	}
	return env.String()
}

// clusterEnv holds what matters only to a member without data, so that a new
// member restarts nobody.
func (r *Renderer) clusterEnv() string {
	members := make([]string, len(r.cluster.Members))
	for i, m := range r.cluster.Members {
		members[i] = m.Name + "=" + r.cluster.PeerURL(m)
	}
	var env envFile
	env.set("MEMBERS", strings.Join(members, ","))
	env.set("BOOTSTRAP", strconv.FormatBool(r.cluster.Etcd.Bootstrap))
	return env.String()
}

func (r *Renderer) metadataEnv(m spec.Member) string {
	c := r.cluster
	var env envFile
	env.set("METADATA_URL", r.platform.BaseURL)
	env.setIf(c.Network.CIDR.IsValid(), "PRIVATE_CIDR", c.Network.CIDR.String())
	env.set("PRIVATE_INTERFACE", m.Interface)
	env.setIf(m.IP.IsValid(), "DECLARED_IP", m.IP.String())
	env.set("CLIENT_PORT", strconv.Itoa(c.Etcd.ClientPort))
	env.set("PEER_PORT", strconv.Itoa(c.Etcd.PeerPort))
	env.setIf(c.Etcd.MetricsPort != 0, "METRICS_PORT", strconv.Itoa(c.Etcd.MetricsPort))
	env.setIf(c.Network.Loopback, "LOOPBACK", "true")
	env.setIf(c.Network.Firewall, "FIREWALL", "true")
	return env.String()
}
