package apply

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// CheckSecrets fails unless the secrets are those that the lock file and the members
// record, or later ones. Older ones would undo a renewal or a rotation.
func CheckSecrets(store secrets.Store, s *secrets.Secrets, nodes Nodes) error {
	if err := store.CheckFresh(s); err != nil {
		return err
	}
	for _, n := range nodes.reached() {
		if cause := n.hasNewerSecrets(s); cause != "" {
			return problem.InFile(store.Path(), "these secrets are out of date: "+cause,
				"get the current secrets file; only if it is lost, run `etcdgen apply "+store.Cluster.File+
					" --allow-older-secrets`")
		}
	}
	return checkNoDroppedCA(store, s, nodes)
}

// hasNewerSecrets says what shows that the member is ahead of s, if anything does.
func (n *Node) hasNewerSecrets(s *secrets.Secrets) (cause string) {
	record := n.State.Record
	if record.Secrets != "" {
		if s.DescendsFrom(record.Secrets) || s.Cancels(record.Secrets) {
			return ""
		}
		return fmt.Sprintf("%s got other ones from %s on %s", n.Name, record.AppliedBy,
			record.AppliedAt.Format(time.DateOnly))
	}

	// No apply has recorded anything on it, so its certificates must tell.
	leaf, trusted := n.serverCertificate(), parseCertificates(n.State.CA)
	ours := slices.IndexFunc(trusted, s.Issuer().Certificate().Equal)
	switch {
	case leaf == nil:
		return ""
	case leaf.NotBefore.After(s.NotBefore):
		return fmt.Sprintf("%s has a certificate from a later renewal, valid until %s", n.Name,
			leaf.NotAfter.Format(time.DateOnly))
	// A bundle lists the old CA before the new.
	case ours >= 0 && slices.ContainsFunc(trusted[ours+1:], isIssuerOf(leaf)):
		return n.Name + " has a certificate from a later step of the CA rotation"
	}
	return ""
}

// checkNoDroppedCA fails if a member has finished the rotation that s is in the middle of.
// No flag overrides it, since the old CA may have been dropped because its key was stolen.
func checkNoDroppedCA(store secrets.Store, s *secrets.Secrets, nodes Nodes) error {
	if len(s.CAs) < 2 {
		return nil
	}
	for _, n := range nodes.reached() {
		trusted := parseCertificates(n.State.CA)
		if slices.ContainsFunc(trusted, s.Newest().Certificate().Equal) &&
			!slices.ContainsFunc(trusted, s.CAs[0].Certificate().Equal) {
			return problem.InFile(store.Path(),
				"these secrets are out of date: they trust a CA that "+n.Name+
					" has dropped, whose certificates would work again",
				"get the current secrets file; if it is lost, move "+store.LockPath()+
					" away, run `etcdgen certs renew`, finish the rotation with `etcdgen certs rotate`, and "+
					"apply with --allow-older-secrets")
		}
	}
	return nil
}

func isIssuerOf(leaf *x509.Certificate) func(ca *x509.Certificate) bool {
	return func(ca *x509.Certificate) bool { return leaf.CheckSignatureFrom(ca) == nil }
}

// checkNoLostRevocation is for secrets that are about to be exchanged for the current ones.
func checkNoLostRevocation(c *spec.Cluster, s *secrets.Secrets, nodes Nodes) error {
	var errs []error
	for _, r := range s.Revoked {
		// A member's revocation shows in no list until it is in force, so the other secrets have to be looked at.
		if r.Member != "" || !slices.ContainsFunc(nodes, func(n *Node) bool { return n.State.Revocations.All().HasAll(r.Serials) }) {
			errs = append(errs, problem.New("these secrets revoke "+r.String()+", which the current ones may not",
				"once you have those, and unless `etcdgen certs list` shows it as revoked, run "+revokeCommand(c, r.Holder)+" again"))
		}
	}
	return errors.Join(errs...)
}

func revokeCommand(c *spec.Cluster, h credentials.Holder) string {
	return problem.Command([]string{"etcdgen", "certs", "revoke", c.File, h.Name()})
}
