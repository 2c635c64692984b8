// Package certs issues the certificates of one etcd cluster.
//
// A leaf's key is derived from a seed and its certificate is signed without
// randomness, so the same CA, seed and request always give the same bytes and
// no leaf has to be stored. The package never reads the clock.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"strings"
	"time"

	"github.com/cloudflare/cfssl/config"
	"github.com/cloudflare/cfssl/helpers"
	"github.com/cloudflare/cfssl/signer"
)

// A CA is a certificate authority with its key.
type CA struct {
	cert *x509.Certificate
	key  crypto.Signer
}

const caSuffix = " etcd CA"

// CAName is the common name of an authority that is made for a cluster. X.509 allows 64 characters.
func CAName(cluster string) string { return fmt.Sprintf("%.56s%s", cluster, caSuffix) }

// IsOfOtherCluster reports whether ca has the [CAName] of a cluster with another name.
func IsOfOtherCluster(ca *x509.Certificate, cluster string) bool {
	return strings.HasSuffix(ca.Subject.CommonName, caSuffix) && ca.Subject.CommonName != CAName(cluster)
}

// NewCA makes a self-signed ECDSA P-256 authority with a random key.
func NewCA(commonName string, notBefore, notAfter time.Time) (*CA, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	profile := &config.SigningProfile{
		Usage:        []string{"cert sign", "crl sign"},
		CAConstraint: config.CAConstraint{IsCA: true, MaxPathLenZero: true},
	}
	// Without a certificate of its own, cfssl signs the request as a root.
	root := &CA{key: key}
	certPEM, err := root.sign(key, pkix.Name{CommonName: commonName}, profile,
		signer.SignRequest{NotBefore: notBefore, NotAfter: notAfter})
	if err != nil {
		return nil, err
	}
	if root.cert, err = helpers.ParseCertificatePEM(certPEM); err != nil {
		return nil, err
	}
	return root, nil
}

// Certificate is the authority's own certificate. Callers must not change it.
func (ca *CA) Certificate() *x509.Certificate { return ca.cert }

// Fingerprint is "sha256:" and the hexadecimal hash of the certificate.
func (ca *CA) Fingerprint() string { return Fingerprint(ca.cert) }

// Fingerprint is [CA.Fingerprint] for any certificate.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// PEM is the authority as [ParseCA] reads it.
func (ca *CA) PEM() Pair {
	return Pair{Cert: helpers.EncodeCertificatePEM(ca.cert), Key: encodeKey(ca.key)}
}

// A Pair is a certificate and its private key, both in PEM.
type Pair struct{ Cert, Key []byte }

func encodeKey(key crypto.Signer) []byte {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		panic(err) // PKCS #8 holds every kind of key that this package makes or accepts
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// WithoutKey is an authority that can be named and trusted, and must not be asked to sign.
func WithoutKey(cert *x509.Certificate) *CA { return &CA{cert: cert} }
