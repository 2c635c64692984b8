// Package testca makes certificates with openssl, as users of certs.ca do.
package testca

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// Commands that write a key, each in another form.
const (
	SEC1  = "ecparam -genkey -name prime256v1" // after a block of EC PARAMETERS
	PKCS1 = "genrsa -traditional 2048"
	PKCS8 = "genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-384"
)

// A Request describes a certificate. The zero value is a root CA.
type Request struct {
	// Key is the openssl command that prints the key; the default is [SEC1].
	Key string
	// Issuer signs the certificate, if it is not to sign itself.
	Issuer *Files
	// Leaf makes a certificate that is no CA.
	Leaf bool
	// NoKeyUsage leaves that extension out, as OpenSSL does by default.
	NoKeyUsage bool
	// Extensions are as -addext takes them.
	Extensions []string
}

// Files are the paths of a certificate and its key.
type Files struct{ Cert, Key string }

// Make writes NAME.crt and NAME.key into dir. The certificate lasts a year.
func Make(t testing.TB, dir, name string, r Request) *Files {
	t.Helper()
	f := &Files{Cert: filepath.Join(dir, name+".crt"), Key: filepath.Join(dir, name+".key")}
	if r.Key == "" {
		r.Key = SEC1
	}
	if err := os.WriteFile(f.Key, OpenSSL(t, strings.Fields(r.Key)...), 0o600); err != nil {
		t.Fatal(err)
	}
	constraints := "basicConstraints=critical,CA:TRUE"
	if r.Leaf {
		constraints = "basicConstraints=CA:FALSE"
	}
	if !r.Leaf && !r.NoKeyUsage && !strings.Contains(strings.Join(r.Extensions, " "), "keyUsage=") {
		r.Extensions = append([]string{"keyUsage=critical,keyCertSign,cRLSign"}, r.Extensions...)
	}
	args := []string{"req", "-x509", "-new", "-config", os.DevNull, "-days", "365", "-subj",
		"/CN=" + name, "-key", f.Key, "-out", f.Cert}
	for _, extension := range append([]string{constraints}, r.Extensions...) {
		args = append(args, "-addext", extension)
	}
	if r.Issuer != nil {
		args = append(args, "-CA", r.Issuer.Cert, "-CAkey", r.Issuer.Key)
	}
	OpenSSL(t, args...)
	return f
}

// Need ends the test as [netlab.Unavailable] does unless openssl is OpenSSL 3 or later.
// Earlier ones lack flags that the tests use, as does the LibreSSL of macOS.
func Need(t testing.TB) {
	t.Helper()
	netlab.Need(t, "openssl")
	version := must.Get(opensslVersion())
	if !bytes.HasPrefix(version, []byte("OpenSSL ")) || bytes.HasPrefix(version, []byte("OpenSSL 1.")) {
		netlab.Unavailable(t, "needs OpenSSL 3, and openssl is "+string(bytes.TrimSpace(version)))
	}
}

var opensslVersion = sync.OnceValues(func() ([]byte, error) { return exec.Command("openssl", "version").Output() })

// OpenSSL runs openssl, and returns its output.
func OpenSSL(t testing.TB, args ...string) []byte {
	t.Helper()
	Need(t)
	var log strings.Builder
	cmd := exec.Command("openssl", args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("openssl %s: %v\n%s%s", strings.Join(args, " "), err, out, &log)
	}
	return out
}

// Read returns the files' contents, one after the other.
func Read(t testing.TB, paths ...string) []byte {
	t.Helper()
	var all []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, data...)
	}
	return all
}
