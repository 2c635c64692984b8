package render

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/spec"
)

const (
	// roomyLimit is the smallest user-data limit at which scripts and units keep their comments.
	roomyLimit = 65535
	// tlsAllowance is the room that comments must leave for keys and certificates.
	// A rotation between two RSA-4096 CAs takes about two thirds of it.
	tlsAllowance = 12 << 10
)

// keepsComments reports whether m gets the scripts and units as they are written.
// The secrets play no part, so no renewal or rotation changes a member's scripts.
func (r *Renderer) keepsComments(m spec.Member, commented Machine) bool {
	limit := r.platform.UserDataLimit
	if limit < roomyLimit {
		return limit == 0
	}
	config := r.withoutSecrets(m, r.config(m, commented, true))
	if len(config.TLS) > 0 {
		limit -= tlsAllowance
	}
	return r.builder.Estimate(config) <= limit || len(r.builder.Pack(config, limit)) <= limit
}

// userData is the Ignition config as the platform takes it: plain if that fits,
// and otherwise packed.
//
// Whether a config is accepted depends on the cluster file and the kind of CA,
// and not on the bytes of today's certificates. So one that is accepted once is
// accepted after every renewal, and during and after a rotation to a like CA.
func (r *Renderer) userData(m spec.Member, config butane.Config, plain []byte) ([]byte, error) {
	limit, reserved := r.platform.UserDataLimit, 0
	if len(config.TLS) > 0 {
		reserved = r.rotationSize()
	}
	if limit == 0 || len(plain)+reserved <= limit {
		return plain, nil
	}
	if needed := len(r.builder.Pack(r.withoutSecrets(m, config), limit-reserved)) + reserved; needed > limit {
		return nil, r.tooLarge(m, needed)
	}
	if len(plain) <= limit {
		return plain, nil
	}
	packed := r.builder.Pack(config, limit)
	if len(packed) > limit {
		return nil, r.tooLarge(m, len(packed))
	}
	return packed, nil
}

func (r *Renderer) tooLarge(m spec.Member, size int) error {
	const pointer = "serve your large Butane files from a URL, and name only a pointer config that fetches them " +
		`with ignition.config.merge (see "Size" in docs/render.md)`
	how, hint := "packed", pointer
	if r.cluster.Certs.Delivery == spec.Embedded {
		how = "packed and with room for a CA rotation"
		hint = "set `certs.delivery: push`, which leaves the keys and certificates for `etcdgen apply` to deliver; or " + pointer
	}
	i := slices.IndexFunc(r.cluster.Members, func(other spec.Member) bool { return other.Name == m.Name })
	return r.cluster.Problem(fmt.Sprintf("members[%d]", i),
		fmt.Sprintf("the config of %s is %d bytes, over the user-data limit of %d on %s, when %s",
			m.Name, size, r.platform.UserDataLimit, r.platform.Name, how), hint)
}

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
		certs.Pair{Cert: certificate(r.serverNames(m)...), Key: key}, certs.Pair{Cert: certificate(r.cluster.Host(m)), Key: key})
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
	}
	return size
}

func longestECDSA(bits int) int { return 2*(bits/8+1) + 6 + bits/512 }

// generatedCA is the size of a CA that etcdgen makes for the cluster.
func (r *Renderer) generatedCA() caSize {
	name := min(len(r.cluster.Name), 56)
	return caSize{certificate: 380 + 2*name, inLeaf: 113 + name}
}

// rotationSize bounds what keys and certificates add to a packed config, in the
// middle of a rotation to a CA like the one in use, or to one that etcdgen makes.
func (r *Renderer) rotationSize() int {
	largest := r.generatedCA()
	for _, ca := range r.secrets.CAs {
		size := sizeOf(ca.Certificate())
		largest = caSize{max(largest.certificate, size.certificate), max(largest.inLeaf, size.inLeaf)}
	}
	// A leaf without its names and its CA's part, and its key.
	const leaf, key = 280, 138
	der := 2 * (largest.certificate + largest.inLeaf + leaf + key)
	// gzip undoes PEM's base64, at a small loss for line ends, and the data URL brings it back.
	return der * 4 / 3 * 105 / 100
}
