package render

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// InstalledEnv is the path of [Machine.Installed].
const InstalledEnv = "/etc/etcd/installed.env"

func (r *Renderer) installedFile(m spec.Member) butane.File {
	var snippets []string
	for _, s := range m.Snippets {
		snippets = append(snippets, s.Ignition())
	}
	var env envFile
	env.set("DATA_DISK", m.DataDisk)
	env.set("BUTANE", digest(snippets))
	env.setIf(r.cluster.LiveBoot(), "LIVE_BOOT", "true")
	// Until it has the CA, nothing else tells which cluster a member waits for.
	env.setIf(r.cluster.Certs.Delivery == spec.Push, "CLUSTER", r.cluster.Name)
	return plainFile(InstalledEnv, env.String())
}

func digest(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}
