package health

import (
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Revoked is all that every member is to refuse: what the checkout records, and what any machine refuses already.
func Revoked(record credentials.Record, machines map[string]observed.State) credentials.Serials {
	revoked := record.RevokedSerials()
	for _, machine := range machines {
		revoked = credentials.Union(revoked, machine.Revocations.All())
	}
	return revoked
}

// addRevocationWarnings names each credential that still works although it should not, and each member where it does.
func (a *assessment) addRevocationWarnings() {
	s, run := a.evidence.Secrets, "; run "+a.Hint("apply")
	revoked := Revoked(a.evidence.Credentials, a.evidence.Machines)
	for _, m := range a.cluster.Members {
		machine, inspected := a.evidence.Machines[m.Name]
		switch list := machine.Revocations; {
		case !inspected || !machine.HasData:
		case list.RefusesEveryone():
			a.warn("%s refuses every new connection, since its revocation list is missing or damaged%s", m.Name, run)
		case len(revoked) == 0:
		case !list.Checked || !list.Listed.HasAll(revoked):
			a.warn("%s may accept certificates that were revoked%s", m.Name, run)
		case list.OutdatedConnections:
			a.warn("%s may still have open connections with certificates that were revoked%s", m.Name, run)
		}
	}
	// Secrets that are out of date would take the keys of a later revocation for surplus ones.
	if s == nil || a.staleSecrets() != "" {
		return
	}
	due, undecided := a.evidence.Credentials.WithRevoked(revoked).Surplus(a.cluster.Holders(), s.KeysOf)
	for _, h := range due.Holders() {
		// One that the cluster lists is a fault already.
		if seen := a.Member(h.Member); h.Client != "" || seen.InFile || seen.Name == "" {
			a.warn("%s has certificates that this checkout no longer gives it, and they still work%s", h, run)
		}
	}
	for _, h := range undecided.Holders() {
		a.warn("%s has left the file, and its certificates still work; list it again, or run %s", h,
			a.Hint("certs revoke", h.Name()))
	}
}
