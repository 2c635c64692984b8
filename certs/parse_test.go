package certs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestEveryUsualFormOfACASignsWhatOpenSSLAccepts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	type input func(f *testca.Files) (cert, key []byte)
	plain := func(f *testca.Files) (cert, key []byte) { return testca.Read(t, f.Cert), testca.Read(t, f.Key) }
	for _, c := range []struct {
		name, key string
		input     input
	}{
		{"ECDSA in SEC 1 after its parameters", testca.SEC1, plain},
		{"ECDSA in PKCS 8", testca.PKCS8, plain},
		{"P-521", "ecparam -genkey -noout -name secp521r1", plain},
		{"RSA in PKCS 1", testca.PKCS1, plain},
		{"RSA in PKCS 8", "genrsa 2048", plain},
		{"Ed25519", "genpkey -algorithm ed25519", plain},
		{"a chain", "", func(f *testca.Files) (cert, key []byte) {
			return testca.Read(t, f.Cert, root.Cert), testca.Read(t, f.Key)
		}},
		{"a chain from the root down", "", func(f *testca.Files) (cert, key []byte) {
			return testca.Read(t, root.Cert, f.Cert), testca.Read(t, f.Key)
		}},
		{"one file for both", "", func(f *testca.Files) (cert, key []byte) {
			return testca.Read(t, f.Key, f.Cert), testca.Read(t, f.Key, f.Cert)
		}},
		{"text before the block", "", func(f *testca.Files) (cert, key []byte) {
			return testca.OpenSSL(t, "x509", "-text", "-in", f.Cert), testca.Read(t, f.Key)
		}},
		{"CRLF", "", func(f *testca.Files) (cert, key []byte) {
			cert, key = plain(f)
			return bytes.ReplaceAll(cert, []byte("\n"), []byte("\r\n")), bytes.ReplaceAll(key,
				[]byte("\n"), []byte("\r\n"))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			files := testca.Make(t, dir, "intermediate", testca.Request{Key: c.key, Issuer: root})
			ca, err := certs.ParseCA(c.input(files))
			must.Succeed(t, err)
			stored := ca.PEM()
			if !bytes.Equal(stored.Cert, testca.Read(t, files.Cert)) {
				t.Fatalf("kept another certificate than the intermediate alone:\n%s", stored.Cert)
			}
			again, err := certs.ParseCA(stored.Cert, stored.Key)
			must.Succeed(t, err)

			leaf := certs.Leaf{Role: certs.Server, Name: "a", Hosts: []string{"a.example.com"},
				NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
			pair := issue(t, ca, leaf)
			if !bytes.Equal(pair.Cert, issue(t, again, leaf).Cert) {
				t.Error("the same request gave two certificates")
			}
			path := filepath.Join(dir, "leaf.crt")
			must.Succeed(t, os.WriteFile(path, pair.Cert, 0o600))
			testca.OpenSSL(t, "verify", "-CAfile", root.Cert, "-untrusted", files.Cert,
				"-purpose", "sslserver", "-verify_hostname", "a.example.com", path)
		})
	}
}

func TestAnUnusableCAIsRefusedWithoutRepeatingIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	good := testca.Make(t, dir, "good", testca.Request{})
	cert, key := testca.Read(t, good.Cert), testca.Read(t, good.Key)
	made := func(r testca.Request) certs.Pair {
		f := testca.Make(t, dir, "other", r)
		return certs.Pair{Cert: testca.Read(t, f.Cert), Key: testca.Read(t, f.Key)}
	}
	extended := func(extension string) certs.Pair { return made(testca.Request{Extensions: []string{extension}}) }
	converted := func(args string) certs.Pair {
		return certs.Pair{Cert: cert, Key: testca.OpenSSL(t, append(strings.Fields(args), "-in", good.Key)...)}
	}
	for name, c := range map[string]struct {
		certs.Pair
		want string
	}{
		"a leaf":                    {made(testca.Request{Leaf: true}), "not a CA certificate"},
		"no keyCertSign":            {extended("keyUsage=digitalSignature"), "lacks keyCertSign"},
		"for servers only":          {extended("extendedKeyUsage=serverAuth"), "needs both"},
		"an unknown critical field": {extended("1.2.3.4=critical,ASN1:NULL"), "critical extension"},
		"another key":               {certs.Pair{Cert: cert, Key: made(testca.Request{}).Key}, "does not belong"},
		"two keys":                  {certs.Pair{Cert: cert, Key: slices.Concat(key, key)}, "more than one key"},
		"an encrypted PKCS 8 key":   {converted("pkey -aes128 -passout pass:secret"), "is encrypted"},
		"an encrypted SEC 1 key":    {converted("ec -aes128 -passout pass:secret"), "is encrypted"},
		"a key in DER":              {converted("pkey -outform DER"), "key is missing, or is not in PEM"},
		"a public key":              {converted("pkey -pubout"), "key is missing"},
		"the two swapped":           {certs.Pair{Cert: key, Key: cert}, "certificate is missing"},
		"a key with a wrong byte": {certs.Pair{Cert: cert,
			Key: bytes.Replace(key, []byte("KEY-----\nM"), []byte("KEY-----\nA"), 1)}, "key cannot be read"},
		"a certificate, likewise": {certs.Pair{Cert: bytes.Replace(cert, []byte("-\nM"), []byte("-\nA"), 1),
			Key: key}, "certificate cannot be read"},
		"a short RSA key":            {made(testca.Request{Key: "genrsa 1024"}), "at least 2048 bits"},
		"a curve that TLS won't use": {made(testca.Request{Key: "ecparam -genkey -name secp224r1"}), "ECDSA on P-256"},
		"Ed448":                      {made(testca.Request{Key: "genpkey -algorithm ed448"}), "key cannot be read"},
	} {
		_, err := certs.ParseCA(c.Cert, c.Key)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
			continue
		}
		for line := range strings.Lines(string(c.Key)) {
			if len(line) > 16 && strings.Contains(err.Error(), line[:16]) {
				t.Errorf("%s: the error repeats the key: %v", name, err)
			}
		}
	}
}

func TestANameOutsideTheCAsConstraintsIsRefused(t *testing.T) {
	t.Parallel()
	files := testca.Make(t, t.TempDir(), "narrow",
		testca.Request{Extensions: []string{"nameConstraints=critical,permitted;DNS:example.com"}})
	ca, err := certs.ParseCA(testca.Read(t, files.Cert), testca.Read(t, files.Key))
	must.Succeed(t, err)
	leaf := certs.Leaf{Role: certs.Server, Name: "a", Hosts: []string{"a.example.com"},
		NotBefore: time.Now(), NotAfter: time.Now().AddDate(5, 0, 0)}
	issue(t, ca, leaf)
	leaf.Hosts = append(leaf.Hosts, "localhost")
	if _, err := ca.Issue(seed, leaf); err == nil || !strings.Contains(err.Error(), `"localhost"`) {
		t.Errorf("got %v, want the name that is not permitted", err)
	}
}
