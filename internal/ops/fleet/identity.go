package fleet

import (
	"fmt"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// wrongMachine is a login that led to a machine that is some other member.
type wrongMachine struct{ error }

// identify fails unless the machine at host is that member of that cluster.
func identify(c *spec.Cluster, s *secrets.Secrets, m spec.Member, state observed.State, host string) error {
	wrong := func(what, hint string) error {
		return wrongMachine{problem.New(fmt.Sprintf("%s leads to %s; nothing was changed", host, what), hint)}
	}
	const checkHost = "check the member's DNS record, ip and sshHost, and your ssh config"
	// The record is on the data disk, so it also tells after a reinstall from user-data with an earlier CA.
	recorded := state.Record.Secrets
	ours := state.SharesCA(s.Bundle()) || recorded != "" && s.DescendsFrom(recorded)
	_, notInFile := c.Member(state.Name())
	switch {
	case state.Name() == "":
		return problem.New(host+" leads to a machine that was not set up as a member, or is still being installed",
			"boot it from the member's config; "+checkHost)
	// A member whose name has left the file, and which a new name leads to, is being renamed.
	case state.Name() != m.Name && (notInFile == nil || !ours):
		return wrong("the machine of "+state.Name(), checkHost)
	case ours:
		return nil
	case state.Installed[member.ClusterVar] != "" && state.Installed[member.ClusterVar] != c.Name:
		return wrong("a member of the cluster "+state.Installed[member.ClusterVar], checkHost)
	case recorded != "" && state.HasData:
		return wrong("a member with another CA, and with secrets that are not this checkout's or earlier ones",
			"get the current secrets file; if you have it, "+checkHost)
	// One without data, at the member's own URL, has booted from a config older than the CA.
	case state.CA != "" && (state.HasData || state.PeerURL() != c.PeerURL(m)):
		return wrong("a member that trusts another CA",
			checkHost+"; if it is the right machine, delete /etc/etcd/tls/ca.crt on it")
	}
	return nil
}
