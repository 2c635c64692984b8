//go:build linux

package remote

import (
	"crypto/ed25519"
	"crypto/x509"
	"math/big"
	"os"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestALiveMemberLacksAListThatItsNextBootWouldLose(t *testing.T) {
	testca.Need(t)
	m, serials := newMachine(t), credentials.Serials{"01"}
	list := must.Get(x509.CreateRevocationList(nil, &x509.RevocationList{
		Number:                    big.NewInt(1),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: serials[0].Number(), RevocationTime: time.Unix(0, 0)}},
	}, &x509.Certificate{KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{0}}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	m.write(member.InstalledEnv, member.LiveBootVar+"=1\n")
	// Like a full disk, a file in the directory's place fails the copy.
	m.write(member.LiveTLSDir, "")
	s := m.login()
	install := func() error {
		return s.put(t.Context(), m.root+member.RevocationList, 0o644, list, "install_revocation_list")
	}

	if err := install(); err == nil || m.read(member.RevocationList) != string(list) {
		t.Fatalf("want an error, and the list in force all the same; got %v", err)
	}
	if !planner.LacksRevocations(m.inspect(s), serials) {
		t.Error("the next apply would find nothing to do")
	}
	must.Succeed(t, os.Remove(m.root+member.LiveTLSDir))
	must.Succeed(t, install())
	if planner.LacksRevocations(m.inspect(s), serials) || m.read(member.LiveTLSDir+"/revoked.der") != string(list) {
		t.Error("a second try does not settle it")
	}
}
