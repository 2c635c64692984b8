package render

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// withoutSecrets reduces the TLS files to what the cluster file decides: their
// PEM frames, and the names in the certificates. [Renderer.rotationSize] is the rest.
func (r *Renderer) withoutSecrets(m spec.Member, config butane.Config) butane.Config {
	if r.cluster.Certs.Delivery != spec.Embedded {
		return config
	}
	certificate := func(names ...string) []byte {
		var encoded []byte
		for _, name := range names {
			if ip, err := netip.ParseAddr(name); err == nil {
				name = string(ip.AsSlice())
			}
			encoded = append(append(encoded, 0x82, byte(len(name))), name...) // as DER has them
		}
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded})
	}
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY"})
	config.TLS = tlsFiles(slices.Concat(certificate(), certificate()),
		certs.Pair{Cert: certificate(r.serverNames(m)...), Key: key},
		certs.Pair{Cert: certificate(r.cluster.Host(m)), Key: key})
	return config
}

// A caSize is the most bytes of DER that a CA of some kind takes.
type caSize struct {
	// certificate is the CA's own, and inLeaf is what it adds to each that it signs.
	certificate, inLeaf int
}

// sizeOf counts a serial number and an ECDSA signature at their longest, since they vary by chance.
func sizeOf(ca *x509.Certificate) caSize {
	const longestSerial, envelope = 21, 28
	ownSignature := len(ca.Signature)
	switch ca.SignatureAlgorithm {
	case x509.ECDSAWithSHA1, x509.ECDSAWithSHA256, x509.ECDSAWithSHA384, x509.ECDSAWithSHA512:
		// The curve is that of the CA's issuer, which is not at hand.
		for _, bits := range []int{521, 384, 256} {
			if len(ca.Signature) <= longestECDSA(bits) {
				ownSignature = longestECDSA(bits)
			}
		}
	}
	size := caSize{
		certificate: len(ca.RawTBSCertificate) - (ca.SerialNumber.BitLen()/8 + 1) + longestSerial + ownSignature + envelope,
		inLeaf:      len(ca.RawSubject) + len(ca.SubjectKeyId),
	}
	switch key := ca.PublicKey.(type) {
	case *rsa.PublicKey:
		size.inLeaf += key.Size()
	case *ecdsa.PublicKey:
		size.inLeaf += longestECDSA(key.Params().BitSize)
	case ed25519.PublicKey:
		size.inLeaf += ed25519.SignatureSize
	}
	return size
}

func longestECDSA(bits int) int { return 2*(bits/8+1) + 6 + bits/512 }

// generatedCA is the size of a CA that etcdgen makes for the cluster.
func (r *Renderer) generatedCA() caSize {
	name := min(len(r.cluster.Name), 56)
	return caSize{certificate: 380 + 2*name, inLeaf: 113 + name}
}

// rotationSize bounds what keys and certificates add to a packed config in the
// middle of a rotation: the one under way, or else one to a CA that etcdgen makes.
// It never grows after the first step.
func (r *Renderer) rotationSize(cas []*certs.CA) int {
	const (
		// What a leaf and its key come to, without its names and its CA's part.
		leafAndKey = 305
		// What gzip saves on two CAs that etcdgen made for one cluster.
		alike = 120
	)
	generated := r.generatedCA()
	sizes := [2]caSize{generated, generated}
	for i, ca := range cas {
		sizes[i] = sizeOf(ca.Certificate())
	}
	der := max(sizes[0].certificate, generated.certificate) + max(sizes[1].certificate, generated.certificate) +
		2*(leafAndKey+max(sizes[0].inLeaf, sizes[1].inLeaf, generated.inLeaf))
	if sizes == [2]caSize{generated, generated} {
		der -= alike
	}
	// gzip undoes PEM's base64, at a loss for the line ends, and the data URL brings it back.
	return der * 142 / 100
}
