package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// Access is who has been given credentials, as the lock file, the secrets and the members record it.
type Access struct {
	// Record has the file's clients and members as managed.
	Record credentials.Record
	// Refused are the serial numbers that any record or list has revoked.
	Refused credentials.Serials
	// NewKeys are in the file, and their earlier keys were revoked.
	NewKeys []credentials.Holder
	// Secrets are those to deliver, with any new keys.
	Secrets *secrets.Secrets
	Now     time.Time
	// newClients have not been in any file that was applied.
	newClients []string

	cluster *spec.Cluster
}

// NewAccess adds what the file gives now to the records. Where that was revoked, the secrets become others.
func NewAccess(
	c *spec.Cluster, s *secrets.Secrets, record credentials.Record, listed credentials.Serials, now time.Time,
) *Access {
	a := &Access{cluster: c, Secrets: s, Now: now, Refused: credentials.Union(listed, record.RevokedSerials())}
	current := render.New(c, s).Credentials(now)
	record = s.WithNewKeysOfLeavers(credentials.Merge(record, current), c.Holders(), now)
	a.Record = s.WithLateCertificates(record.WithRevoked(a.Refused), now)
	if a.Secrets, a.NewKeys = s.WithNewKeys(a.Record, c.Holders(), now); len(a.NewKeys) > 0 {
		current = render.New(c, a.Secrets).Credentials(now)
	}
	for i, entry := range current {
		current[i].Password = a.passwordDigest(entry.Client)
	}
	a.Record = credentials.Merge(a.Record, current.As(credentials.Managed)).WithoutExpired(now)
	a.Refused = credentials.Union(a.Refused, a.Record.RevokedSerials(), a.Secrets.RevokedSerials())
	return a
}

// passwordDigest gives nothing away, since a password has 256 random bits. It is empty for a member.
func (a *Access) passwordDigest(name string) string {
	if client, err := a.cluster.Client(name); err != nil {
		return ""
	} else if client.Auth != spec.AuthPassword {
		return credentials.NoPassword
	}
	return member.Hash(a.Secrets.Password(name))[:16]
}

// CheckPasswords takes the members' record. It refuses to lock out a client whose keys stay,
// as secrets would that have finished a rotation without knowing of its password.
func (a *Access) CheckPasswords(applied credentials.Record) error {
	for _, e := range applied {
		now := a.passwordDigest(e.Client)
		if digests := []string{e.Password, now}; e.Password == now || e.Keys != a.Secrets.KeysOf(e.Holder) ||
			slices.Contains(digests, "") || slices.Contains(digests, credentials.NoPassword) {
			continue
		}
		return problem.New("these secrets give "+e.String()+" another password than it has; nothing was changed",
			"to give it a new one on purpose, run "+revokeCommand(a.cluster, e.Holder)+", and hand out its new files")
	}
	return nil
}

// Add takes in another record, which may have revoked more.
func (a *Access) Add(record credentials.Record) {
	more := NewAccess(a.cluster, a.Secrets, credentials.Merge(a.Record, record), a.Refused, a.Now)
	a.Record, a.Refused, a.Secrets, a.NewKeys = more.Record, more.Refused, more.Secrets, append(a.NewKeys, more.NewKeys...)
}

// NoteNewClients takes the members' record.
func (a *Access) NoteNewClients(applied credentials.Record) {
	for _, client := range a.cluster.Clients {
		h := credentials.Holder{Client: client.Name}
		if applied.StateOf(credentials.Entry{Holder: h, Keys: a.Secrets.KeysOf(h)}) != credentials.Managed &&
			!client.HasLimits() && client.Name != spec.Admin {
			a.newClients = append(a.newClients, client.Name)
		}
	}
}

// certificatesOn are the server's and the peer's.
func certificatesOn(state observed.State) map[credentials.Serial]credentials.Date {
	found := map[credentials.Serial]credentials.Date{}
	for _, certificate := range certs.Certificates(state.ServerCert + state.PeerCert) {
		found[credentials.SerialOf(certificate.SerialNumber)] = credentials.DateOf(certificate.NotAfter)
	}
	return found
}

// AddMachine records the certificates that a machine has from before there were records.
func (a *Access) AddMachine(state observed.State) {
	a.addNamesOn(state)
	h := credentials.Holder{Member: state.Name()}
	// Earlier releases gave members no other keys than their first.
	entry := credentials.Entry{Holder: h, Keys: secrets.FirstKeys, State: credentials.Managed, Certificates: certificatesOn(state)}
	if a.Record.StateOf(entry) == credentials.Revoked {
		entry.Keys = a.Secrets.KeysOf(h)
	}
	// Halfway through a rename they are on record under its other name, and revoking the one must not end the other.
	known := a.Record.Serials()
	maps.DeleteFunc(entry.Certificates, func(serial credentials.Serial, _ credentials.Date) bool { return known.Has(serial) })
	// It is a member, or about to be one, so it is not in use without the cluster's knowledge.
	own := a.Record.Where(func(e credentials.Entry) bool { return e.Holder == h }).As(credentials.Managed)
	a.Record = credentials.Merge(a.Record, own, credentials.Record{entry}).WithoutExpired(a.Now)
	a.Refused = credentials.Union(a.Refused, state.Revocations.All())
}

// CertificatesOfLeaver are those of a member that is about to be removed, as the record, the file and its machine
// have them. state is zero for a machine out of reach.
func CertificatesOfLeaver(
	c *spec.Cluster, s *secrets.Secrets, record credentials.Record, leaving health.Member, state observed.State, now time.Time,
) credentials.Record {
	isOwn := func(e credentials.Entry) bool {
		return Unlisted{Member: leaving}.owns(e) || leaving.InFile && e.Member == leaving.Name
	}
	a := &Access{cluster: c, Secrets: s, Now: now, Record: record}
	if c.Certs.Delivery == spec.Embedded {
		a.Record = credentials.Merge(record, render.New(c, s).Credentials(now))
	}
	a.AddMachine(state)
	own := a.Record.Where(isOwn)
	return credentials.Merge(own, own.As(credentials.Managed))
}

// AddClients records those of which only etcd's users tell.
func (a *Access) AddClients(names []string) {
	for _, name := range names {
		if !a.Record.Has(credentials.Holder{Client: name}) {
			a.Record = credentials.Merge(a.Record, credentials.Record{a.Secrets.EveryCertificateOf(name, a.Now)})
		}
	}
}

// Surplus is [credentials.Record.Surplus] for the file.
func (a *Access) Surplus() (due, undecided credentials.Record) {
	return a.Record.Surplus(a.cluster.Holders(), a.Secrets.KeysOf)
}

// Revoke also covers each certificate that the secrets can have given those holders, whether or not it is on record.
func (a *Access) Revoke(entries credentials.Record) {
	a.Record = a.Secrets.WithLateCertificates(credentials.Merge(a.Record, entries.As(credentials.Revoked)), a.Now)
	a.Refused = credentials.Union(a.Refused, a.Record.RevokedSerials())
}
