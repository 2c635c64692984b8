package certs_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

var (
	seed, _ = hex.DecodeString("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f")
	start   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func newCA(t *testing.T) *certs.CA {
	t.Helper()
	ca, err := certs.NewCA("test CA", start, start.AddDate(10, 0, 0))
	must.Succeed(t, err)
	return ca
}

func request(role certs.Role, name string, hosts ...string) certs.Leaf {
	return certs.Leaf{Role: role, Name: name, Hosts: hosts, NotBefore: start, NotAfter: start.AddDate(1, 0, 0)}
}

func issue(t *testing.T, ca *certs.CA, leaf certs.Leaf) certs.Pair {
	t.Helper()
	pair, err := ca.Issue(seed, leaf)
	must.Succeed(t, err)
	return pair
}

// load also proves that the key belongs to the certificate.
func load(t *testing.T, pair certs.Pair) tls.Certificate {
	t.Helper()
	loaded, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must.Succeed(t, err)
	return loaded
}

// The keys of running clusters exist nowhere but in this derivation. If this test
// fails, the code is wrong, never the values.
func TestKeyDerivationIsPinned(t *testing.T) {
	t.Parallel()
	ca := newCA(t)
	for _, c := range []struct {
		role         certs.Role
		name, scalar string
	}{
		{certs.Server, "etcd-1", "37868e76fce10851771a47b68458f1dfb3cc756caa09e6a0254fa51ab863e0db"},
		{certs.Peer, "etcd-1", "6fd8e621015febd9ada0614e7cd8d3d94f6832afc50a89b7a3c6c96bd1096cf7"},
		{certs.Client, "admin", "abf946653f2a7a9ef058a4b3da2df2ef1ae399f11212b1b5debd4c046ed88916"},
	} {
		scalar, err := load(t, issue(t, ca, request(c.role, c.name))).PrivateKey.(*ecdsa.PrivateKey).Bytes()
		must.Succeed(t, err)
		if got := hex.EncodeToString(scalar); got != c.scalar {
			t.Errorf("%s %s has the key %s, want %s", c.role, c.name, got, c.scalar)
		}
		info := strings.Join([]string{"etcdgen leaf key v1", string(c.role), c.name, "0"}, "\x00")
		independent := testca.OpenSSL(t, "kdf", "-binary", "-keylen", "32", "-kdfopt", "digest:SHA256",
			"-kdfopt", "hexkey:"+hex.EncodeToString(seed), "-kdfopt", "hexinfo:"+hex.EncodeToString([]byte(info)), "HKDF")
		if !bytes.Equal(scalar, independent) {
			t.Errorf("%s %s: openssl derives %x", c.role, c.name, independent)
		}
	}
}

func TestEachRoleHasItsNameAndUsages(t *testing.T) {
	t.Parallel()
	ca := newCA(t)
	roots := x509.NewCertPool()
	roots.AddCert(ca.Certificate())
	for role, want := range map[certs.Role]struct {
		commonName string
		serves     bool
	}{certs.Server: {"etcd:server", true}, certs.Peer: {certs.PeerCommonName, true}, certs.Client: {"a", false}} {
		leaf := load(t, issue(t, ca, request(role, "a", "a.example.com", "10.0.0.1", "fd00::1"))).Leaf
		verifies := func(usage x509.ExtKeyUsage, host string) bool {
			_, err := leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: start, DNSName: host,
				KeyUsages: []x509.ExtKeyUsage{usage}})
			return err == nil
		}
		if leaf.Subject.CommonName != want.commonName || leaf.IsCA {
			t.Errorf("%s: subject %s, CA %t", role, leaf.Subject, leaf.IsCA)
		}
		// etcd's JSON gateway dials its own member with the server certificate.
		if !verifies(x509.ExtKeyUsageClientAuth, "") {
			t.Errorf("%s cannot act as a client", role)
		}
		for _, host := range []string{"a.example.com", "10.0.0.1", "fd00::1"} {
			if verifies(x509.ExtKeyUsageServerAuth, host) != want.serves {
				t.Errorf("%s: serving as %s should be %t", role, host, want.serves)
			}
		}
	}
}

func TestCertificatesThatDifferNeverShareASerial(t *testing.T) {
	t.Parallel()
	ca, base := newCA(t), request(certs.Server, "a", "x")
	earlier, later := base, base
	earlier.NotBefore, later.NotAfter = start.Add(-time.Second), base.NotAfter.Add(time.Second)
	otherSeed, err := ca.Issue(make([]byte, certs.SeedSize), base)
	must.Succeed(t, err)
	pairs := []certs.Pair{otherSeed, issue(t, newCA(t), base)}
	for _, leaf := range []certs.Leaf{base, earlier, later, request(certs.Peer, "a", "x"),
		request(certs.Server, "b", "x"), request(certs.Server, "a", "x", "y")} {
		pairs = append(pairs, issue(t, ca, leaf))
	}
	var serials []string
	for i, pair := range pairs {
		serial := load(t, pair).Leaf.SerialNumber.String()
		if j := slices.Index(serials, serial); j >= 0 {
			t.Errorf("certificates %d and %d share a serial", j, i)
		}
		serials = append(serials, serial)
	}
}

func TestALeafNeverOutlivesItsCA(t *testing.T) {
	t.Parallel()
	ca, leaf := newCA(t), request(certs.Client, "a")
	leaf.NotAfter = start.AddDate(50, 0, 0)
	if got := load(t, issue(t, ca, leaf)).Leaf.NotAfter; !got.Equal(ca.Certificate().NotAfter) {
		t.Errorf("the leaf ends on %s, and its CA on %s", got, ca.Certificate().NotAfter)
	}
}

func TestAnIncompleteRequestIsRefused(t *testing.T) {
	t.Parallel()
	ca := newCA(t)
	for name, leaf := range map[string]certs.Leaf{
		"no name":                      request(certs.Client, ""),
		"a client named like the peer": request(certs.Client, certs.PeerCommonName),
		"an unknown role":              request("root", "a"),
		"no dates":                     {Role: certs.Client, Name: "a"},
	} {
		if _, err := ca.Issue(seed, leaf); err == nil {
			t.Errorf("%s: issued", name)
		}
	}
	if _, err := ca.Issue(seed[1:], request(certs.Client, "a")); err == nil {
		t.Error("issued from a short seed")
	}
}
