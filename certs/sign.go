package certs

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"math/big"
	"sync"

	"github.com/cloudflare/cfssl/config"
	"github.com/cloudflare/cfssl/log"
	"github.com/cloudflare/cfssl/signer"
	"github.com/cloudflare/cfssl/signer/local"
)

// cfssl logs every signature to stderr unless its global level is raised.
var silenceCFSSL = sync.OnceFunc(func() { log.Level = log.LevelFatal })

// sign has cfssl certify key for subject.
func (ca *CA) sign(
	key crypto.Signer, subject pkix.Name, profile *config.SigningProfile, request signer.SignRequest,
) ([]byte, error) {
	silenceCFSSL()
	csr, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: subject}, repeatable{key})
	if err != nil {
		return nil, err
	}
	request.Request = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}))
	profile.Expiry = request.NotAfter.Sub(request.NotBefore)
	cfssl, err := local.NewSigner(repeatable{ca.key}, ca.cert, signer.DefaultSigAlgo(ca.key),
		&config.Signing{Default: profile})
	if err != nil {
		return nil, err
	}
	return cfssl.Sign(request)
}

// RevocationList is in DER. It depends on nothing but the CA and the serial numbers.
func (ca *CA) RevocationList(serials []*big.Int) ([]byte, error) {
	// etcd looks at the numbers alone, so a CA that was imported without the right to sign a list may sign this one.
	issuer := *ca.cert
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	if len(issuer.SubjectKeyId) == 0 {
		issuer.SubjectKeyId = []byte{0}
	}
	list := &x509.RevocationList{
		Number: big.NewInt(int64(len(serials))), ThisUpdate: issuer.NotBefore, NextUpdate: issuer.NotAfter,
	}
	for _, serial := range serials {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: serial, RevocationTime: issuer.NotBefore})
	}
	return x509.CreateRevocationList(nil, list, &issuer, repeatable{ca.key})
}

// repeatable withholds randomness, which makes ECDSA sign by RFC 6979. RSA with
// PKCS #1 v1.5 and Ed25519 need none.
type repeatable struct{ crypto.Signer }

func (r repeatable) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return r.Signer.Sign(nil, digest, opts)
}
