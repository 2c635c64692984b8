package secrets

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Client is one client's rendered files, with which a command calls etcd in place of the secrets.
type Client struct {
	Name string
	Pair tls.Certificate
	// Password is empty for a client that its certificate names.
	Password string
	// Trusted are the CAs that may have signed a member's certificate, in PEM.
	Trusted []byte
	// Record is what the lock file knows of the certificates that were issued and revoked.
	Record credentials.Record
}

const clientDirHint = "give --credentials a client's directory from the latest render, such as out/NAME/clients/admin"

// OpenClient reads a client's directory, and no secrets. It also gives what [Store.OpenPublic] gives,
// from the directory alone if the lock file is missing or is an earlier release's.
func (st Store) OpenClient(dir string, now time.Time) (*Client, *Secrets, problem.List, error) {
	lock, err := st.readOwnLock()
	if err != nil {
		return nil, nil, nil, err
	}
	client, cas, issuer, err := readClient(dir)
	if err != nil {
		return nil, nil, nil, err
	}
	leaf := client.Pair.Leaf
	s := &Secrets{Cluster: st.Cluster.Name, Phase: Steady, CAs: []*certs.CA{certs.WithoutKey(cas[issuer])}}
	named := slices.IndexFunc(cas, func(ca *x509.Certificate) bool { return certs.Fingerprint(ca) == lock.CA })
	belongs := !lock.exists() || named >= 0
	if lock.Certificates != nil {
		if s, err = st.OpenPublic(); err != nil {
			return nil, nil, nil, err
		}
		if s.ca(certs.Fingerprint(cas[issuer])) != nil {
			// An older CA is in the lock file for as long as the members trust it.
			belongs, cas = true, cas[issuer:]
		} else if named > issuer {
			belongs = false // the rotation has dropped the issuer
		}
	}
	switch end := leaf.NotAfter.Format(time.DateOnly); {
	case !belongs:
		err = problem.InFile(dir, "is from another CA than "+st.LockPath()+" names: another cluster's, or from across a rotation",
			"get the current lock file, and "+clientDirHint)
	case lock.Credentials.RevokedSerials().Has(credentials.SerialOf(leaf.SerialNumber)):
		err = problem.InFile(dir, "the certificate of "+client.Name+" was revoked", clientDirHint)
	case !leaf.NotAfter.After(now):
		err = problem.InFile(dir, "the certificate of "+client.Name+" expired on "+end, clientDirHint+", after `etcdgen certs renew`")
	}
	if err != nil {
		return nil, nil, nil, err
	}
	// In a rotation either may be the first to know of the new CA.
	client.Trusted, client.Record = append(helpers.EncodeCertificatesPEM(cas), s.Bundle()...), lock.Credentials
	return client, s, s.catchUpWith(dir, leaf, now), nil
}

// catchUpWith takes the dates of a certificate that is later than the lock file, and warns of the coming expiry.
func (s *Secrets) catchUpWith(dir string, leaf *x509.Certificate, now time.Time) problem.List {
	if leaf.NotAfter.After(s.NotAfter) {
		s.NotBefore, s.NotAfter = leaf.NotBefore, leaf.NotAfter
	}
	warnings, _ := s.CheckExpiry(now) // they last as long as the certificate, at least
	if leaf.NotAfter.Before(s.NotAfter) && leaf.NotAfter.Sub(now) < noticeFor(s.lifetime()) {
		warnings.Absorb(problem.InFile(dir,
			"is from before a renewal, and expires on "+leaf.NotAfter.Format(time.DateOnly), clientDirHint))
	}
	return warnings
}

// readClient also gives the cluster's CAs, the old before the new, and which of them has issued the client's certificate.
func readClient(dir string) (client *Client, cas []*x509.Certificate, issuer int, err error) {
	read := func(name string) []byte {
		data, readErr := readPEM(filepath.Join(dir, name))
		if readErr != nil {
			err = cmp.Or(err, problem.InFile(filepath.Join(dir, name), problem.Cause(readErr), clientDirHint))
		}
		return data
	}
	cert, key, bundle := read("client.crt"), read("client.key"), certs.Certificates(read("ca.crt"))
	if err != nil {
		return nil, nil, 0, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, nil, 0, problem.InFile(dir, "client.crt and client.key are damaged, or do not belong together", clientDirHint)
	}
	isIssuer := func(ca *x509.Certificate) bool { return pair.Leaf.CheckSignatureFrom(ca) == nil }
	// The file also has the CAs above the cluster's, which certify other servers too.
	for _, ca := range bundle {
		signed := func(other *x509.Certificate) bool { return other != ca && other.CheckSignatureFrom(ca) == nil }
		if isIssuer(ca) || !slices.ContainsFunc(bundle, signed) {
			cas = append(cas, ca)
		}
	}
	if issuer = slices.IndexFunc(cas, isIssuer); issuer < 0 {
		return nil, nil, 0, problem.InFile(dir, "no CA in ca.crt has signed client.crt", clientDirHint)
	}
	client = &Client{Name: pair.Leaf.Subject.CommonName, Pair: pair}
	if client.Name == "" {
		client.Name = strings.Join(pair.Leaf.Subject.OrganizationalUnit, "")
		client.Password = strings.TrimSpace(string(read("password")))
	}
	return client, cas, issuer, err
}

// CheckFullAccess refuses a client of --credentials that the cluster file gives only some keys.
func (st Store) CheckFullAccess() error {
	if st.Client == nil {
		return nil
	}
	if client, err := st.Cluster.Client(st.Client.Name); err != nil || !client.HasLimits() {
		return nil //nolint:nilerr // etcd decides about a client that the file does not list
	}
	return problem.New("the client "+st.Client.Name+" has only some keys, and this takes full access",
		"use the directory of a client with neither read nor write")
}
