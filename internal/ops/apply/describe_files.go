package apply

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
)

// details says what changes in a file, where that is short and no secret.
func (n *Node) details(file butane.File) []string {
	switch file.Path {
	case member.SSHKeys:
		_, added, removed := n.sshKeysChange()
		return slices.Concat(describeSSHKeys("add", added), describeSSHKeys("remove", removed))
	case member.EtcdEnv:
		if n.State.PeerURL() == "" {
			return []string{"  its peer URL is " + n.peerURL()}
		}
		return changedSettings(n.State.Etcd, file)
	case member.MetadataEnv:
		return changedSettings(n.State.Metadata, file)
	case member.ClusterEnv:
		return changedSettings(n.State.Cluster, file)
	case member.CACert:
		return changedCAs(parseCertificates(n.State.CA), parseCertificates(file.Content))
	case member.ServerCert:
		return changedCertificate(n.serverCertificate(), parseCertificates(file.Content)[0])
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
