package secrets

import (
	"crypto"
	"crypto/x509"
	"math/big"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/internal/credentials"
)

// RevocationList is in DER. It depends on nothing but the serial numbers and the oldest CA.
func (s *Secrets) RevocationList(serials credentials.Serials) ([]byte, error) {
	// etcd looks at the numbers alone, so a CA that was imported without the right to sign a list may sign this one.
	issuer := *s.CAs[0].Certificate()
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	if len(issuer.SubjectKeyId) == 0 {
		issuer.SubjectKeyId = []byte{0}
	}
	list := &x509.RevocationList{
		Number: big.NewInt(int64(len(serials))), ThisUpdate: issuer.NotBefore, NextUpdate: issuer.NotAfter,
	}
	for _, serial := range serials {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: serial.Number(), RevocationTime: issuer.NotBefore})
	}
	pair, err := s.CAs[0].PEM()
	var key crypto.Signer
	if err == nil {
		key, err = helpers.ParsePrivateKeyPEM(pair.Key)
	}
	if err != nil {
		return nil, err
	}
	// Without randomness, ECDSA signs by RFC 6979.
	return x509.CreateRevocationList(nil, list, &issuer, key)
}
