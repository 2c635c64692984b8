package planner

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
)

// shownItems leaves out the directories that only follow what they hold, and etcdgen's copies of originals.
func shownItems(u Update) []delivery.Item {
	return slices.DeleteFunc(slices.Clone(u.Files.Items), func(item delivery.Item) bool {
		return item.IsImplied() || path.Dir(item.Path) == member.OriginalsDir
	})
}

// describeFiles names the paths, and of their contents shows only etcdgen's settings.
func (n *Node) describeFiles(u Update) (lines []string) {
	var tls, tlsDetails []string
	for _, item := range shownItems(u) {
		switch {
		case isOwnTLS(item):
			tls, tlsDetails = append(tls, path.Base(item.Path)), append(tlsDetails, n.details(item.Path)...)
		case item.Owner == member.ByEtcdgen && item.Wanted != nil:
			lines = append(append(lines, n.describeItem(item)), n.details(item.Path)...)
		default:
			lines = append(lines, n.describeItem(item))
		}
	}
	if len(tls) == 1 {
		lines = append(lines, "write "+path.Join(member.TLSDir, tls[0]))
	} else if len(tls) > 1 {
		lines = append(lines, fmt.Sprintf("write %s/{%s}", member.TLSDir, strings.Join(tls, ",")))
	}
	return append(lines, tlsDetails...)
}

func (n *Node) describeItem(item delivery.Item) string {
	found := n.Files.Found[item.Path].Kind
	changes := slices.DeleteFunc(slices.Clone(item.Changes), func(c member.Change) bool { return c.Path != item.Path })
	if len(changes) == 0 {
		return "keep a copy of " + item.Path
	}
	switch last := changes[len(changes)-1]; {
	case last.Action == member.Revert:
		return "undo what an earlier run did to " + item.Path
	case last.Action == member.Remove && found == member.Directory:
		return "remove the directory " + item.Path + " if it is empty"
	case last.Action == member.Remove:
		return "remove " + item.Path
	case last.Action == member.Copy:
		return "bring back the earlier " + item.Path
	case last.Action == member.Edit && last.Read != nil:
		return "change what your Butane appends to " + item.Path
	case last.Action == member.Edit:
		return "set the owner and mode of " + item.Path
	case last.Kind == member.Link:
		return "link " + item.Path + " to " + last.Text()
	case last.Kind == member.Directory:
		return "set up the directory " + item.Path
	}
	return "write " + item.Path
}

func (p *Plan) addFileNotes(n *Node) {
	var waiting, kept []string
	for _, item := range n.items() {
		w := item.Wanted
		switch {
		case w == nil || !w.Deferred || w.Delivered || item.IsImplied():
		case w.Kind != member.Absent && !n.hasAlready(*w):
			waiting = append(waiting, item.Path)
		case w.Kind == member.Absent && n.Files.Found[item.Path].Kind != member.Directory && !slices.Contains(n.users.LeftToIgnition(), item.Path):
			kept = append(kept, item.Path)
		}
		if item.StopsIgnition {
			p.Note("%s had %s before your Butane did; if the system ships it, a reinstall fails without `overwrite: true`", n.Name, item.Path)
		}
	}
	if len(waiting) > 0 {
		p.Note("%s gets %s only with its reinstall", n.Name, strings.Join(waiting, ", "))
	}
	if len(kept) > 0 {
		p.Note("%s keeps %s until its reinstall, since it may need them until then", n.Name, strings.Join(kept, ", "))
	}
	if n.Files.Unrecorded {
		p.Note("%s has no record of the Butane that it booted with, so whatever has left the Butane since stays on it; "+
			"a file that is replaced is set aside in %s", n.Name, member.OriginalsDir)
	}
	if keys := n.fetchedKeys(); len(keys) > 0 {
		p.Note("%s keeps keys that may be from the config which your Butane merges from a URL:\n%s", n.Name,
			strings.Join(describeSSHKeys("keep", keys), "\n"))
	}
}

func (n *Node) hasAlready(w delivery.Wanted) bool {
	found := n.Files.Current(w.Path)
	return found.Kind == w.Kind && found.SHA256 == w.SHA256 && found.Has(w.Attributes)
}

// details says what changes in a file, where that is short and no secret.
func (n *Node) details(path string) []string {
	switch file := n.wanted(path); path {
	case member.SSHKeys:
		_, added, removed := n.sshKeysChange()
		return slices.Concat(describeSSHKeys("add", added), describeSSHKeys("remove", removed))
	case member.EtcdEnv:
		if n.State.PeerURL() == "" {
			return []string{"  its peer URL is " + n.PeerURL()}
		}
		return changedSettings(n.State.Etcd, file)
	case member.MetadataEnv:
		return changedSettings(n.State.Metadata, file)
	case member.ClusterEnv:
		return changedSettings(n.State.Cluster, file)
	case member.CACert:
		return changedCAs(certs.Certificates(n.State.CA), certs.Certificates(file.Content))
	case member.ServerCert:
		return changedCertificate(n.serverCertificate(), certs.Certificates(file.Content)[0])
	}
	return nil
}

func describeSSHKeys(verb string, keys []string) []string {
	lines := make([]string, len(keys))
	for i, text := range keys {
		lines[i] = "  " + verb + " a line that is not a public key"
		if key, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
			lines[i] = fmt.Sprintf("  %s the key %q (%s)", verb, comment, ssh.FingerprintSHA256(key))
		}
	}
	return lines
}

func changedSettings(have member.Env, file butane.File) []string {
	const unset = "(not set)"
	want := member.ParseEnv(file.Content)
	all := maps.Clone(want)
	maps.Copy(all, have)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case have[name] == want[name], name == member.WaitingVar:
		case name == member.MembersVar:
			lines = append(lines, "  the list of members")
		default:
			lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, cmp.Or(have[name], unset), cmp.Or(want[name], unset)))
		}
	}
	return lines
}

func changedCAs(have, want []*x509.Certificate) []string {
	name := func(ca *x509.Certificate) string {
		sum := sha256.Sum256(ca.Raw)
		return fmt.Sprintf("the CA %q (sha256:%x)", ca.Subject.CommonName, sum[:6])
	}
	var lines []string
	for _, ca := range want {
		if !slices.ContainsFunc(have, ca.Equal) {
			lines = append(lines, fmt.Sprintf("  trust %s, valid until %s", name(ca), ca.NotAfter.Format(time.DateOnly)))
		}
	}
	for _, ca := range have {
		if !slices.ContainsFunc(want, ca.Equal) {
			lines = append(lines, fmt.Sprintf("  stop trusting %s; clients with its certificates are then refused",
				name(ca)))
		}
	}
	return lines
}

func changedCertificate(have, want *x509.Certificate) []string {
	until := want.NotAfter.Format(time.DateOnly)
	if have == nil {
		return []string{"  certificates valid until " + until}
	}
	lines := []string{fmt.Sprintf("  certificates valid until: %s -> %s", have.NotAfter.Format(time.DateOnly), until)}
	kept := namesOf(want)
	if lost := slices.DeleteFunc(namesOf(have),
		func(name string) bool { return slices.Contains(kept, name) }); len(lost) > 0 {
		lines = append(lines, "  clients can no longer connect by "+strings.Join(lost, ", "))
	}
	return lines
}

func namesOf(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		names = append(names, address.String())
	}
	return names
}
