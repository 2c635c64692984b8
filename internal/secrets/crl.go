package secrets

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"

	"github.com/cloudflare/cfssl/helpers"
)

// RevocationList is in PEM, with the revoked serial numbers and any others. It is nil if there is none.
// It depends on nothing but those and the oldest CA, since each change to it restarts the members.
func (s *Secrets) RevocationList(others ...string) ([]byte, error) {
	serials := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.RevokedSerials(), others))))
	if len(serials) == 0 {
		return nil, nil
	}
	// etcd looks at the numbers alone, so a CA that was imported without the right to sign a list may sign this one.
	issuer := *s.CAs[0].Certificate()
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	if len(issuer.SubjectKeyId) == 0 {
		issuer.SubjectKeyId = []byte{0}
	}
	list := &x509.RevocationList{
		Number: big.NewInt(int64(len(serials))), ThisUpdate: issuer.NotBefore, NextUpdate: issuer.NotAfter,
	}
	for _, text := range serials {
		serial, _ := new(big.Int).SetString(text, 16) // the secrets file's reader has checked it
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: serial, RevocationTime: issuer.NotBefore})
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
	der, err := x509.CreateRevocationList(nil, list, &issuer, key)
	return pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}), err
}

// SerialsIn reads a [Secrets.RevocationList]. One that is damaged has none.
func SerialsIn(list string) (serials []string) {
	block, _ := pem.Decode([]byte(list))
	if block == nil {
		return nil
	}
	if parsed, err := x509.ParseRevocationList(block.Bytes); err == nil {
		for _, entry := range parsed.RevokedCertificateEntries {
			serials = append(serials, fmt.Sprintf("%X", entry.SerialNumber.Bytes()))
		}
	}
	return serials
}
