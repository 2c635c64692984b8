package render

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

func (r *Renderer) installedFile(m spec.Member) butane.File {
	var snippets []string
	for _, s := range m.Snippets {
		snippets = append(snippets, s.Ignition())
	}
	var env member.EnvWriter
	env.Set(member.DataDiskVar, m.DataDisk)
	env.Set(member.ButaneVar, digest(snippets))
	env.SetIf(r.cluster.LiveBoot(), member.LiveBootVar, "true")
	// Until it has the CA, nothing else tells which cluster a member waits for.
	env.SetIf(r.cluster.Certs.Delivery == spec.Push, member.ClusterVar, r.cluster.Name)
	return plainFile(member.InstalledEnv, env.String())
}

func digest(parts []string) string {
	if len(parts) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}
