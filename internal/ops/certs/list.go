package certs

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Listing is the JSON of `certs list --json`. It holds no key.
type Listing struct {
	Cluster      string        `json:"cluster"`
	Phase        secrets.Phase `json:"phase"`
	Certificates []Entry       `json:"certificates"`
	// Earlier are the renewals whose certificates are still valid, but for those that were revoked.
	Earlier []secrets.Renewal `json:"earlier,omitzero"`
	// Unrecorded is true if there may be more of those.
	Unrecorded bool      `json:"unrecorded,omitzero"`
	Revoked    []Revoked `json:"revoked,omitzero"`
	// DeletedClients and DeletedMembers have left the file, and have a certificate that is still valid.
	DeletedClients []string `json:"deletedClients,omitzero"`
	DeletedMembers []string `json:"deletedMembers,omitzero"`
}

// Revoked is all that was revoked of one client or member.
type Revoked struct {
	credentials.Holder
	// Count is how often, and At when `certs revoke` last did.
	Count   int                 `json:"count"`
	At      time.Time           `json:"at,omitzero"`
	Serials credentials.Serials `json:"serials"`
}

// An Entry is one certificate.
type Entry struct {
	// Role is "ca", or the role of a leaf certificate.
	Role      certs.Role `json:"role"`
	Name      string     `json:"name"`
	Hosts     []string   `json:"hosts"`
	Serial    string     `json:"serial"`
	NotBefore time.Time  `json:"notBefore"`
	NotAfter  time.Time  `json:"notAfter"`
	// DaysLeft is rounded down, and so is negative once the certificate has expired.
	DaysLeft int  `json:"daysLeft"`
	Expired  bool `json:"expired"`
	// CA is the fingerprint of the issuing CA, or of the CA itself.
	CA string `json:"ca"`
	// These are a client's. With neither Read nor Write, it has full access.
	Read  []string  `json:"read,omitzero"`
	Write []string  `json:"write,omitzero"`
	Auth  spec.Auth `json:"auth,omitzero"`
}

const roleCA certs.Role = "ca"

// List describes the certificates that a render gives, also expired ones.
func List(store secrets.Store, s *secrets.Secrets, now time.Time) (*Listing, error) {
	c := store.Cluster
	record, err := project.Credentials(store, s, "", now)
	if err != nil {
		return nil, err
	}
	l := &Listing{
		Cluster: c.Name, Phase: s.Phase, Earlier: nilIfEmpty(s.Earlier(now)), Unrecorded: s.HasUnrecorded(),
	}
	l.addRecord(c, s, record.WithoutExpired(now))
	for _, ca := range s.CAs {
		cert := ca.Certificate()
		l.Certificates = append(l.Certificates, describe(roleCA, cert.Subject.CommonName, cert, ca, now))
	}
	leaf := func(role certs.Role, name, certPEM string) Entry {
		return describe(role, name, certs.Certificates(certPEM)[0], s.Issuer(), now)
	}
	renderer := render.New(c, s)
	for _, m := range c.Members {
		machine, err := renderer.Machine(m)
		if err != nil {
			return nil, err
		}
		for _, file := range machine.TLS {
			if role, isCert := strings.CutSuffix(path.Base(file.Path), ".crt"); isCert && certs.Role(role) != roleCA {
				l.Certificates = append(l.Certificates, leaf(certs.Role(role), m.Name, file.Content))
			}
		}
	}
	for _, client := range c.Clients {
		pair, err := s.IssueClient(client)
		if err != nil {
			return nil, err
		}
		entry := leaf(certs.Client, client.Name, string(pair.Cert))
		entry.Read, entry.Write, entry.Auth = nilIfEmpty(client.Read), nilIfEmpty(client.Write), client.Auth
		l.Certificates = append(l.Certificates, entry)
	}
	return l, nil
}

// addRecord adds what is revoked, by `certs revoke` or by apply, and what has left the file and is not.
func (l *Listing) addRecord(c *spec.Cluster, s *secrets.Secrets, record credentials.Record) {
	inFile := c.Holders()
	for _, h := range record.Holders() {
		own := record.Where(func(e credentials.Entry) bool { return e.Holder == h })
		revoked := own.Where(func(e credentials.Entry) bool { return e.State == credentials.Revoked })
		if len(revoked) > 0 {
			r := s.RevocationOf(h)
			l.Revoked = append(l.Revoked, Revoked{h, max(r.Count, 1), r.At, revoked.Serials()})
		}
		switch {
		case len(revoked) == len(own), slices.Contains(inFile, h):
		case h.Client != "":
			l.DeletedClients = append(l.DeletedClients, h.Client)
		default:
			l.DeletedMembers = append(l.DeletedMembers, h.Member)
		}
	}
}

// nilIfEmpty leaves a list out of the JSON.
func nilIfEmpty[T any](list []T) []T { return append([]T(nil), list...) }

func (e Entry) permissions() string {
	var parts []string
	if len(e.Write) > 0 {
		parts = append(parts, fmt.Sprintf("write %q", e.Write))
	}
	if len(e.Read) > 0 {
		parts = append(parts, fmt.Sprintf("read %q", e.Read))
	}
	if len(parts) == 0 && e.Role == certs.Client {
		parts = append(parts, "full access")
	}
	if e.Auth == spec.AuthPassword {
		parts = append(parts, "by password")
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func describe(role certs.Role, name string, cert *x509.Certificate, ca *certs.CA, now time.Time) Entry {
	hosts := append([]string{}, cert.DNSNames...)
	for _, ip := range cert.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	// In seconds, since a Duration cannot reach the year 9999 that some CAs name.
	days := math.Floor(float64(cert.NotAfter.Unix()-now.Unix()) / (24 * 60 * 60))
	return Entry{
		Role: role, Name: name, Hosts: hosts, Serial: string(credentials.SerialOf(cert.SerialNumber)), CA: ca.Fingerprint(),
		NotBefore: cert.NotBefore, NotAfter: cert.NotAfter, DaysLeft: int(days), Expired: !cert.NotAfter.After(now),
	}
}

// Table is the listing for a person.
func (l *Listing) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROLE\tNAME\tEXPIRES\tLEFT\tCA\tPERMISSIONS")
	for _, e := range l.Certificates {
		left := fmt.Sprintf("%dd", e.DaysLeft)
		if e.Expired {
			left = "expired"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.19s\t%s\n", e.Role, e.Name, e.NotAfter.Format(time.DateOnly), left, e.CA,
			e.permissions())
	}
	_ = table.Flush() // a Builder takes everything
	for _, g := range l.Earlier {
		fmt.Fprintf(&text, "still valid until %s, unless revoked: the certificates that began on %s\n",
			g.NotAfter.Format(time.DateOnly), g.NotBefore.Format(time.DateOnly))
	}
	for _, name := range slices.Concat(l.DeletedClients, l.DeletedMembers) {
		fmt.Fprintf(&text, "still valid: the certificate of %s, which is no longer in the file\n", name)
	}
	for _, r := range l.Revoked {
		fmt.Fprintf(&text, "revoked, wherever an apply has reached since: %d certificates of %s\n", len(r.Serials), r.Name())
	}
	if l.Unrecorded {
		fmt.Fprintln(&text, unrecordedWarning().Msg)
	}
	return text.String()
}
