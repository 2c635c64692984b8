package etcdconfig

import (
	"regexp"
	"strconv"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// ownedOptions are those on which binding, TLS or safe joining depend, with what to use instead.
var ownedOptions = []struct{ pattern, hint string }{
	{`^listen-|^advertise-|^initial-advertise-`, "use network, etcd.clientPort, etcd.peerPort and etcd.metricsPort"},
	{`^(peer|client)-(cert|key|crl|client|auto|trusted|skip)|` +
		`^(cert|key|trusted-ca)-file$|^auto-tls$|^self-signed-|-san-verification$`, "use certs"},
	{`^name$|^initial-cluster|^discovery|^proxy|^(strict-reconfig-check|max-learners|enable-grpc-gateway)$`,
		"delete it; members bootstrap and join the cluster automatically"},
	{`^force-new-cluster$`, "use `etcdgen restore`"},
	{`^log-outputs$`, "delete it; etcd logs to the journal"},
	{`^(data|wal)-dir$`, "use dataDisk"},
	{`^config-file$|^version$`, "delete it, and give each setting here by name"},
}

// fixedOptions are the owned options that have the same value on every member of
// every cluster, because etcdgen sets it or leaves etcd's default. Hardening guides
// ask for many of them, so the file may repeat them.
var fixedOptions = Options{
	"cert-file": member.ServerCert, "key-file": member.ServerKey, "trusted-ca-file": member.CACert,
	"peer-cert-file": member.PeerCert, "peer-key-file": member.PeerKey, "peer-trusted-ca-file": member.CACert,
	"client-cert-auth": "true", "peer-client-cert-auth": "true", "peer-cert-allowed-cn": certs.PeerCommonName,
	"data-dir": member.DataDir, "strict-reconfig-check": "true",

	"auto-tls": "false", "peer-auto-tls": "false", "self-signed-cert-validity": "1",
	"peer-skip-client-san-verification": "false", "experimental-peer-skip-client-san-verification": "false",
	"enable-grpc-gateway": "true", "force-new-cluster": "false", "max-learners": "1", "proxy": "off",
	"log-outputs": "default",
}

// ownSetting is the value that an owned option has on all members, or "" if they differ in it.
func (c *checker) ownSetting(name string) string {
	if len(c.Members) == 1 {
		switch m := c.Members[0]; name {
		case "name":
			return m.Name
		case "advertise-client-urls":
			return m.ClientURL
		case "initial-advertise-peer-urls":
			return m.PeerURL
		}
	}
	return fixedOptions[name]
}

// isOwnSetting reports whether the option only repeats what the members have anyway.
func (c *checker) isOwnSetting(name, text string) bool {
	switch own := c.ownSetting(name); own {
	case "":
		return false
	case "true", "false":
		on, err := scalar.ParseBool(text)
		return err == nil && strconv.FormatBool(on) == own
	case member.DataDir:
		return text == own || text == own+"/"
	default:
		return text == own || name == "log-outputs" && text == "stderr"
	}
}

func (c *checker) checkNotOwned(name string) *scalar.Error {
	for _, owned := range ownedOptions {
		if !regexp.MustCompile(owned.pattern).MatchString(name) {
			continue
		}
		if own := c.ownSetting(name); own != "" {
			return scalar.NewError("etcdgen sets this option itself, to "+own, owned.hint)
		}
		return scalar.NewError("etcdgen sets this option itself", owned.hint)
	}
	return nil
}
