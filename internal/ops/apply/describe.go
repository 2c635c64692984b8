package apply

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/envfile"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/render/butane"
)

// String lists the steps. Of the files it shows only the three that hold settings.
func (p *Plan) String() string {
	var text strings.Builder
	for i, step := range p.Steps {
		fmt.Fprintf(&text, "%d. %s\n", i+1, strings.Join(p.describe(step), "\n     "))
	}
	if len(p.Steps) == 0 {
		text.WriteString("nothing to do\n")
	}
	for _, note := range p.Notes {
		text.WriteString("note: " + note + "\n")
	}
	return text.String()
}

func (p *Plan) describe(step Step) []string {
	who := strings.Join(step.Members, ", ")
	switch step.Kind {
	case Revive:
		return []string{who + ": deliver new certificates to all at once, since the cluster does not answer"}
	case Pull:
		return []string{who + ": pull " + find(p.subjects, step.Members[0]).Cluster.Etcd.Image}
	case Snapshot:
		return []string{"save a snapshot in " + snapshotDir + "/, before the upgrade"}
	case Hosts:
		return []string{who + ": write " + hostsPath}
	case Remove:
		return []string{who + ": remove from the cluster, and disable etcd on its machine"}
	}
	return find(p.subjects, who).describe(step.Change, p.report.Member(who).PeerURL, p.report.Leader == who && len(p.report.Serving()) > 1)
}

func (s *Subject) describe(c Change, peerURL string, leads bool) []string {
	lines := []string{s.Name + ": update, with no restart"}
	switch {
	case c.Restart && leads:
		lines[0] = s.Name + ": hand over the leadership, update and restart"
	case c.Restart:
		lines[0] = s.Name + ": update and restart"
	}
	if len(c.Pending) > 0 {
		lines = append(lines, "finish what an earlier run began")
	}
	var tls []string
	for _, file := range c.Write {
		if isTLS(file.Path) {
			tls = append(tls, path.Base(file.Path))
		} else {
			lines = append(append(lines, "write "+file.Path), s.details(file)...)
		}
	}
	if len(tls) > 0 {
		lines = append(lines, fmt.Sprintf("write %s/{%s}", render.TLSDir, strings.Join(tls, ",")))
	}
	for _, path := range c.Remove {
		lines = append(lines, "remove "+path)
	}
	if c.PeerURL != "" {
		lines = append(lines, fmt.Sprintf("tell the cluster: %s -> %s", peerURL, c.PeerURL))
	}
	if c.Network {
		lines = append(lines, "activate the network settings, and log in again")
	}
	return lines
}

func (s *Subject) details(file butane.File) []string {
	if file.Path == sshKeysPath {
		_, added, removed := s.keysChange()
		return []string{fmt.Sprintf("  keys: %d added, %d removed", added, removed)}
	}
	have, shown := map[string]envfile.Env{render.EtcdEnv: s.State.Etcd, render.MetadataEnv: s.State.Metadata, render.ClusterEnv: s.State.Cluster}[file.Path]
	if !shown {
		return nil
	}
	want := envfile.Parse(file.Content)
	all := maps.Clone(want)
	maps.Copy(all, have)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case have[name] == want[name]:
		case name == "MEMBERS":
			lines = append(lines, "  the list of members")
		default:
			lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, cmp.Or(have[name], "(not set)"), cmp.Or(want[name], "(not set)")))
		}
	}
	return lines
}
