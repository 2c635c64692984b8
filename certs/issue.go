package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/config"
	"github.com/cloudflare/cfssl/helpers"
	"github.com/cloudflare/cfssl/signer"
)

// A Role is what a certificate is used for.
type Role string

// The roles.
const (
	Server Role = "server"
	Peer   Role = "peer"
	Client Role = "client"
	// PasswordClient has no common name, which etcd's JSON gateway requires while authentication is on.
	PasswordClient Role = "password-client"
)

// PeerCommonName is shared by all peer certificates, so that a new member needs
// no change on the others. No client can have it: a client's name has no colon.
const PeerCommonName = "etcd:peer"

// SeedSize is the length of a seed in bytes.
const SeedSize = 32

// A Leaf is a request for one certificate.
type Leaf struct {
	Role Role
	// Name is the member's or the client's. With Role it selects the key.
	Name string
	// Hosts are DNS names and IP addresses.
	Hosts               []string
	NotBefore, NotAfter time.Time
}

// Issue derives the leaf's key from the seed and signs its certificate, which
// ends no later than the CA's.
func (ca *CA) Issue(seed []byte, leaf Leaf) (Pair, error) {
	if len(seed) != SeedSize || leaf.Name == "" || strings.Contains(leaf.Name, ":") || leaf.NotBefore.IsZero() ||
		leaf.NotAfter.IsZero() {
		return Pair{}, errors.New("a certificate needs a complete seed, both dates and a name without a colon")
	}
	if leaf.NotAfter.After(ca.cert.NotAfter) {
		leaf.NotAfter = ca.cert.NotAfter
	}
	// A server certificate is a client's too: etcd's JSON gateway dials its own member with it.
	subject, usage := pkix.Name{}, []string{"digital signature", "client auth", "server auth"}
	switch leaf.Role {
	case Server:
		subject.CommonName = "etcd:server"
	case Peer:
		subject.CommonName = PeerCommonName
	case Client:
		subject.CommonName, usage = leaf.Name, usage[:2]
	case PasswordClient:
		subject.OrganizationalUnit, usage = []string{leaf.Name}, usage[:2]
	default:
		return Pair{}, fmt.Errorf("unknown role %q", leaf.Role)
	}

	key := deriveKey(seed, leaf.Role, leaf.Name)
	certPEM, err := ca.sign(key, subject,
		&config.SigningProfile{Usage: usage, ClientProvidesSerialNumbers: true},
		signer.SignRequest{Hosts: leaf.Hosts, NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter,
			Serial: ca.serial(key, leaf)})
	if err == nil {
		err = ca.checkConstraints(certPEM)
	}
	if err != nil {
		return Pair{}, err
	}
	return Pair{Cert: certPEM, Key: encodeKey(key)}, nil
}

// Serial is the serial number of the certificate that [CA.Issue] gives, and far quicker to find.
func (ca *CA) Serial(seed []byte, leaf Leaf) *big.Int {
	if leaf.NotAfter.After(ca.cert.NotAfter) {
		leaf.NotAfter = ca.cert.NotAfter
	}
	return ca.serial(deriveKey(seed, leaf.Role, leaf.Name), leaf)
}

// checkConstraints refuses a leaf that etcd would, for a name that the CA may
// not certify. Other CAs are spared the cost.
func (ca *CA) checkConstraints(leafPEM []byte) error {
	nameConstraints := asn1.ObjectIdentifier{2, 5, 29, 30}
	if !slices.ContainsFunc(ca.cert.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(nameConstraints) }) {
		return nil
	}
	leaf, err := helpers.ParseCertificatePEM(leafPEM)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.cert)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: leaf.NotAfter,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok &&
		invalid.Reason == x509.CANotAuthorizedForThisName {
		return fmt.Errorf("the CA's name constraints are too narrow: %s", invalid.Detail)
	}
	return err
}

// PublicKey is that of each certificate which [CA.Issue] gives for that seed, role and name.
func PublicKey(seed []byte, role Role, name string) *ecdsa.PublicKey {
	return &deriveKey(seed, role, name).PublicKey
}

// deriveKey must never change: the keys of running clusters exist nowhere else.
func deriveKey(seed []byte, role Role, name string) *ecdsa.PrivateKey {
	// About one draw in four billion is not a valid P-256 scalar.
	for attempt := 0; ; attempt++ {
		scalar, err := hkdf.Key(sha256.New, seed, nil,
			fmt.Sprintf("etcdgen leaf key v1\x00%s\x00%s\x00%d", role, name, attempt), 32)
		if err != nil {
			panic(err) // HKDF takes any seed of SeedSize
		}
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar); err == nil {
			return key
		}
	}
}

// serial hashes all that the certificate says, so that two that differ never share one.
func (ca *CA) serial(key *ecdsa.PrivateKey, leaf Leaf) *big.Int {
	public, _ := key.PublicKey.Bytes() // fails only for a key that is off the curve
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %x %s %q %q %d %d",
		ca.Fingerprint(), public, leaf.Role, leaf.Name, leaf.Hosts, leaf.NotBefore.Unix(), leaf.NotAfter.Unix()))
	sum[0] = sum[0]&0x3f | 0x40 // positive, and always 16 bytes
	return new(big.Int).SetBytes(sum[:16])
}
