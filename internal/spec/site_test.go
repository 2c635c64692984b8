package spec

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestADomainThatDNSDoesNotServe(t *testing.T) {
	const three = "name: demo\nsshKeys: " + clustertest.SSHKey +
		"\nmembers: [{name: a, ip: 10.0.0.1}, {name: b, ip: 10.0.0.2}, {name: c, ip: 10.0.0.3%s}]\n%s"
	for more, want := range map[string][]string{
		"domain: corp.LOCAL.":                            {"domain: systemd-resolved keeps .local"},
		"domain: local":                                  {"multicast"},
		"domain: etcd.invalid":                           {".invalid"},
		"domain: local.example.com":                      nil,
		"domain: corp.local\nnetwork: {hostsFile: true}": nil,
		"domain: corp.local\nnetwork: {advertise: ip}":   nil,
	} {
		t.Run(more, func(t *testing.T) { wantEach(t, warningsOf(t, fmt.Sprintf(three, "", more)), want...) })
	}
	wantEach(t, warningsOf(t, fmt.Sprintf(three, ", hostname: c.local", "domain: etcd.test")), "members[2].hostname")
	wantEach(t, problemsOf(t, fmt.Sprintf(three, "", "domain: etcd.localhost")), "always mean loopback")
}

func TestAPlatformWithoutAnImage(t *testing.T) {
	for more, want := range map[string][]string{
		"os: flatcar\nplatform: vultr":   {"iPXE"},
		"os: flatcar\nplatform: upcloud": {"UpCloud"},
		"os: flatcar\nplatform: akamai":  nil,
		"platform: akamai":               {"use os: flatcar"},
		"platform: vultr":                nil,
	} {
		t.Run(more, func(t *testing.T) { wantEach(t, warningsOf(t, quiet+more), want...) })
	}
}

func TestAKeyThatCannotLogIn(t *testing.T) {
	line := func(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }
	ofBits := func(n uint) *big.Int { return new(big.Int).SetBit(big.NewInt(1), int(n-1), 1) }
	rsaOf := func(bits uint) string {
		return line(must.Get(ssh.NewPublicKey(&rsa.PublicKey{N: ofBits(bits), E: 65537})))
	}
	dsa := must.Get(ssh.ParsePublicKey(ssh.Marshal(struct {
		Name       string
		P, Q, G, Y *big.Int
	}{"ssh-dss", ofBits(1024), ofBits(160), big.NewInt(2), big.NewInt(3)})))
	signer := must.Get(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	certificate := &ssh.Certificate{Key: signer.PublicKey(), CertType: ssh.UserCert}
	must.Succeed(t, certificate.SignCert(rand.Reader, signer))

	const good = clustertest.SSHKey
	for key, want := range map[string]string{
		line(certificate):             "is an SSH certificate",
		line(dsa):                     "is a DSA key",
		rsaOf(1024):                   "needs 2048",
		"host.example.com " + good:    "no option of authorized_keys",
		"from=10.0.0.1 " + good:       "double quotes",
		`principals="ops" ` + good:    "without cert-authority",
		`command="/bin/true" ` + good: "forced command",
	} {
		t.Run(want, func(t *testing.T) {
			wantEach(t, warningsOf(t, head+members+fmt.Sprintf("sshKeys: [%q]", key)), want, "none of these keys")
			wantEach(t, warningsOf(t, head+members+fmt.Sprintf("sshKeys: [%q, %[1]q, %q]", good, key)), "sshKeys[2]")
		})
	}
	for _, key := range []string{rsaOf(2048), `cert-authority,principals="ops" ` + good,
		`restrict,from="10.0.0.0/8,::1",no-X11-forwarding ` + good} {
		wantEach(t, warningsOf(t, head+members+fmt.Sprintf("sshKeys: [%q]", key)))
	}
}
