package templates_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/templates"
)

func revocationList(serials credentials.Serials) []byte {
	list := &x509.RevocationList{Number: big.NewInt(1)}
	for _, serial := range serials {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: serial.Number(), RevocationTime: time.Unix(0, 0)})
	}
	issuer := &x509.Certificate{KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{0}}
	return must.Get(x509.CreateRevocationList(nil, list, issuer, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
}

// Only the data disk has a deleted client, and only the config has what certs revoke ended while the member was down.
func TestALiveMemberRefusesWhatItsConfigOrItsDiskHasRevoked(t *testing.T) {
	t.Parallel()
	netlab.NeedLinux(t, "bash", "sync")
	testca.Need(t)
	const short, highBit, long = "01", "F00D", "7F0102030405060708090A0B0C0D0E0F10111213"
	for name, test := range map[string]struct{ config, disk credentials.Serials }{
		"each has its own":    {credentials.Serials{short, long}, credentials.Serials{short, highBit}},
		"the config has none": {nil, credentials.Serials{long}},
		"the disk has none":   {credentials.Serials{long}, nil},
		"the disk's is empty": {credentials.Serials{long}, credentials.Serials{}},
		"nothing was revoked": {nil, credentials.Serials{}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(path string, content []byte) {
				path = filepath.Join(dir, path)
				must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755))
			}
			write("run/etcd-live", []byte(strings.NewReplacer("=/etc/", "="+dir+"/etc/", "=/var/", "="+dir+"/var/",
				"=/run/", "="+dir+"/run/").Replace(templates.Read("scripts/etcd-live"))))
			write("run/etcd-member", []byte("#!/bin/sh\necho started\n"))
			write("etc/etcd/etcd.env", nil)
			write("etc/etcd/tls/peer.key", nil)
			if test.config != nil {
				write("etc/etcd/tls/revoked.der", revocationList(test.config))
			}
			if test.disk != nil {
				write("var/lib/etcd/etcdgen/tls/revoked.der", revocationList(test.disk))
			}
			output, err := exec.CommandContext(t.Context(), "bash", dir+"/run/etcd-live").CombinedOutput()
			if err != nil || string(output) != "started\n" {
				t.Fatalf("got %q and %v", output, err)
			}
			list, want := must.Get(os.ReadFile(dir+"/etc/etcd/tls/revoked.der")), credentials.Union(test.config, test.disk)
			if got, err := credentials.ParseList(list); err != nil || !slices.Equal(got, want) {
				t.Errorf("it refuses %v, want %v: %v", got, want, err)
			}
			//nolint:staticcheck // Older releases of etcd read it so.
			if old, err := x509.ParseCRL(list); err != nil || len(old.TBSCertList.RevokedCertificates) != len(want) {
				t.Errorf("the older parser does not find %d entries: %v", len(want), err)
			}
		})
	}
}
