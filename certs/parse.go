package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	"github.com/cloudflare/cfssl/helpers/derhelpers"
)

// ParseCA reads an authority from PEM. The key is RSA, ECDSA or Ed25519,
// unencrypted, in PKCS #1, SEC 1 or PKCS #8. Of a chain, only the certificate that
// belongs to the key is kept. Other blocks are skipped, so one file may serve as
// both arguments. No error repeats any part of the input.
func ParseCA(certPEM, keyPEM []byte) (*CA, error) {
	chain := Certificates(certPEM)
	if len(chain) < len(blocks(certPEM, "CERTIFICATE")) {
		return nil, errors.New("the certificate cannot be read")
	}
	if len(chain) == 0 {
		return nil, errors.New("the certificate is missing, or is not in PEM")
	}
	key, err := parseKey(keyPEM)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(chain, func(cert *x509.Certificate) bool {
		public, ok := cert.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	})
	if i < 0 {
		return nil, errors.New("the key does not belong to the certificate")
	}
	if err := checkAuthority(chain[i]); err != nil {
		return nil, err
	}
	return &CA{cert: chain[i], key: key}, nil
}

// Certificates are those in PEM text that can be read. Other blocks, such as keys, are skipped.
func Certificates[Text string | []byte](data Text) []*x509.Certificate {
	var all []*x509.Certificate
	for _, block := range blocks([]byte(data), "CERTIFICATE") {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, cert)
		}
	}
	return all
}

// blocks returns the PEM blocks whose type ends in kind.
func blocks(data []byte, kind string) []*pem.Block {
	var found []*pem.Block
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	return found
}

func parseKey(data []byte) (crypto.Signer, error) {
	keys := blocks(data, "PRIVATE KEY")
	switch {
	case len(keys) == 0:
		return nil, errors.New("the key is missing, or is not in PEM")
	case len(keys) > 1:
		return nil, errors.New("there is more than one key")
	case keys[0].Type == "ENCRYPTED PRIVATE KEY", strings.Contains(keys[0].Headers["Proc-Type"], "ENCRYPTED"):
		return nil, errors.New("the key is encrypted; `openssl pkey -in OLD -out NEW` writes a copy that is not")
	}
	key, err := derhelpers.ParsePrivateKeyDER(keys[0].Bytes)
	if err != nil {
		return nil, errors.New("the key cannot be read")
	}
	switch public := key.Public().(type) {
	case *rsa.PublicKey:
		if public.N.BitLen() >= 2048 {
			return key, nil
		}
	case *ecdsa.PublicKey:
		if public.Params().BitSize >= 256 {
			return key, nil
		}
	case ed25519.PublicKey:
		return key, nil
	}
	return nil, errors.New("the key is neither RSA of at least 2048 bits, ECDSA on P-256, P-384 or P-521, nor Ed25519")
}

// checkAuthority refuses a certificate under which etcd would accept no leaf.
func checkAuthority(cert *x509.Certificate) error {
	allows := func(usage x509.ExtKeyUsage) bool {
		return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 || slices.Contains(cert.ExtKeyUsage, usage)
	}
	switch {
	case !cert.IsCA:
		return errors.New("the certificate is not a CA certificate: it lacks basicConstraints CA:TRUE")
	case cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return errors.New("the CA may not sign certificates: its keyUsage lacks keyCertSign")
	case !allows(x509.ExtKeyUsageServerAuth) || !allows(x509.ExtKeyUsageClientAuth):
		return errors.New("the CA's extendedKeyUsage lacks serverAuth or clientAuth, and etcd needs both")
	case len(cert.UnhandledCriticalExtensions) > 0:
		return errors.New("the CA has a critical extension that etcd does not know")
	}
	return nil
}
