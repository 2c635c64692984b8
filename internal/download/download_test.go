package download

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestMain(m *testing.M) {
	firstPause = time.Millisecond
	os.Exit(m.Run())
}

const (
	name   = "flatcar_production_pxe.vmlinuz"
	remote = "/amd64-usr/4593.2.5/" + name
)

var (
	release = Release{"4593.2.5", "amd64"}
	content = bytes.Repeat([]byte("0123456789"), 10_000)
)

// A bench is a mirror with one file and the project's keys, and a directory to download it to.
type bench struct {
	*mirror.Mirror
	t      *testing.T
	client Client
	path   string
}

func newBench(t *testing.T) *bench {
	m := mirror.New(t)
	m.Publish(remote, content)
	m.Put("/keys", m.Key.Public())
	client := Client{OS: spec.Flatcar, Mirror: m.URL, Logf: t.Logf, published: &publishedKeys{url: m.URL + "/keys"}}
	return &bench{m, t, client, filepath.Join(t.TempDir(), "new", name)}
}

func (b *bench) wantFile() {
	b.t.Helper()
	must.Succeed(b.t, b.client.Fetch(b.t.Context(), release, b.path))
	if !bytes.Equal(must.Get(os.ReadFile(b.path)), content) {
		b.t.Error("the file has another content")
	}
}

func (b *bench) wantRefusal(message string) {
	b.t.Helper()
	if err := b.client.Fetch(b.t.Context(), release, b.path); err == nil || !strings.Contains(err.Error(), message) {
		b.t.Errorf("want an error with %q, got %v", message, err)
	}
	if visible := must.Get(filepath.Glob(filepath.Join(filepath.Dir(b.path), "[^.]*"))); len(visible) > 0 {
		b.t.Errorf("left behind: %q", visible)
	}
}

func (b *bench) write(path string, content []byte) {
	must.Succeed(b.t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o600))
}

// cutAt ignores ranges, and hangs up after n bytes.
func cutAt(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content[:n])
	}
}

func TestWhatIsVerifiedNeedsNoNetworkAgain(t *testing.T) {
	b := newBench(t)
	b.wantFile()
	b.TakeRequests()
	b.wantFile()
	if requests := b.TakeRequests(); len(requests) > 0 {
		t.Errorf("asked for %q", requests)
	}
}

func TestABadDownloadLeavesNoFile(t *testing.T) {
	stranger, old := mirror.NewKey(time.Now()), mirror.NewKey(time.Now().AddDate(-2, 0, 0))
	for name, c := range map[string]struct {
		want  string
		spoil func(*bench)
	}{
		"a changed byte":         {"not what was signed", func(b *bench) { b.Put(remote, append([]byte("x"), content[1:]...)) }},
		"a short file":           {"not what was signed", func(b *bench) { b.Put(remote, content[:50]) }},
		"another key":            {"signed by another key", func(b *bench) { b.Put(remote+".sig", stranger.Sign(content)) }},
		"an empty signature":     {"not a detached", func(b *bench) { b.Put(remote+".sig", []byte{}) }},
		"a page for a signature": {"not a detached", func(b *bench) { b.Put(remote+".sig", []byte("<html>")) }},
		"an endless signature":   {"larger than 4.0 MiB", func(b *bench) { b.Put(remote+".sig", make([]byte, 5<<20)) }},
		"no signature":           {".sig: the server answers 404", func(b *bench) { b.Put(remote+".sig", nil) }},
		"no file":                {"404 Not Found", func(b *bench) { b.Put(remote, nil) }},
		"a cut connection":       {"cut before the end", func(b *bench) { b.Intercept(remote, cutAt(5000)) }},
		"a page for the keys":    {"holds no OpenPGP public key", func(b *bench) { b.Put("/keys", []byte("<html>")) }},
		"no keys":                {"--signing-key", func(b *bench) { b.Put("/keys", nil) }},
		"an endless file": {"larger than 8.0 GiB", func(b *bench) {
			b.Intercept(remote, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9000000000") })
		}},
		"an expired key": {"has expired", func(b *bench) {
			b.Put("/keys", old.Public())
			b.Put(remote+".sig", old.Sign(content))
		}},
		"a revoked subkey": {"has been revoked", func(b *bench) {
			must.Succeed(b.t, b.Key.RevokeSubkey(&b.Key.Subkeys[1], packet.KeySuperseded, "", nil))
			b.Put("/keys", b.Key.Public())
		}},
		"a published key that is not the pinned one": {"signed by another key", func(b *bench) {
			b.client.published.fingerprint = fmt.Sprintf("%X", stranger.PrimaryKey.Fingerprint)
			b.Put("/keys", append(stranger.Public(), b.Key.Public()...))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			c.spoil(b)
			b.wantRefusal(c.want)
		})
	}
}

func TestACutDownloadIsResumed(t *testing.T) {
	b := newBench(t)
	b.Intercept(remote, cutAt(5000))
	b.wantRefusal("goes on where it stopped")
	b.Intercept(remote, nil)
	b.TakeRequests()
	b.wantFile()
	if requests := b.TakeRequests(); !slices.Equal(requests, []string{"/keys", remote + ".sig", remote + " bytes=5000-"}) {
		t.Errorf("asked for %q", requests)
	}
}

func TestAnyEarlierPartLeadsToTheRightFile(t *testing.T) {
	for name, part := range map[string][]byte{
		"damaged": make([]byte, 500), "complete": content, "too long": append(slices.Clone(content), 0),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.write(hidden(b.path, ".partial"), part)
			b.wantFile()
		})
	}
	t.Run("and a server without ranges", func(t *testing.T) {
		b := newBench(t)
		b.write(hidden(b.path, ".partial"), content[:500])
		b.Intercept(remote, cutAt(len(content)))
		b.wantFile()
	})
}

func TestAFileThatIsThereIsVerified(t *testing.T) {
	b := newBench(t)
	b.write(b.path, content)
	b.wantFile()
	if requests := b.TakeRequests(); slices.Contains(requests, remote) {
		t.Errorf("a good file was downloaded again: %q", requests)
	}
	b.write(b.path, []byte("my own kernel"))
	b.wantFile()
	if kept := must.Get(os.ReadFile(hidden(b.path, ".rejected"))); string(kept) != "my own kernel" {
		t.Errorf("the file that was there became %q", kept)
	}
}

// Older releases of Fedora CoreOS publish their kernel under another name.
func TestAFileThatCameWithItsSignatureNeedsOnlyTheKeys(t *testing.T) {
	b := newBench(t)
	b.write(b.path, content)
	b.write(b.path+SignatureSuffix, b.Key.Sign(content))
	b.Put(remote, nil)
	b.Put(remote+SignatureSuffix, nil)
	b.wantFile()
	b.Put("/keys", nil)
	b.wantFile()
}

func TestAFileOutlastsItsKey(t *testing.T) {
	b, old := newBench(t), mirror.NewKey(time.Now().AddDate(-2, 0, 0))
	b.write(b.path, content)
	b.write(b.path+SignatureSuffix, old.Sign(content))
	b.write(filepath.Join(filepath.Dir(b.path), storedKeysName), old.Public())
	b.Put("/keys", nil)
	b.wantFile()
}

// Fedora publishes only the keys of its current releases, and all releases share a directory.
func TestALaterDownloadKeepsTheKeysOfEarlierFiles(t *testing.T) {
	b, next := newBench(t), mirror.NewKey(time.Now().Add(-time.Hour))
	downloadNext := func(suffix string, keys []byte) {
		b.Put("/keys", keys)
		b.Put(remote+suffix, content)
		b.Put(remote+suffix+SignatureSuffix, next.Sign(content))
		must.Succeed(t, b.client.Fetch(t.Context(), release, b.path+suffix))
	}
	b.wantFile()
	downloadNext(".2", next.Public())
	downloadNext(".3", next.Public())
	b.wantFile()

	must.Succeed(t, b.Key.RevokeSubkey(&b.Key.Subkeys[1], packet.KeyCompromised, "", nil))
	downloadNext(".4", append(next.Public(), b.Key.Public()...))
	downloadNext(".5", next.Public())
	if b.client.isVerified(b.path) {
		t.Error("a revocation was forgotten")
	}
}

func TestTwoRunsShareADirectory(t *testing.T) {
	b := newBench(t)
	var runs sync.WaitGroup
	for range 2 {
		runs.Go(b.wantFile)
	}
	runs.Wait()
}

func TestAMirrorsLoginStaysOutOfErrors(t *testing.T) {
	b := newBench(t)
	b.client.Mirror = strings.Replace(b.URL, "//", "//token:hunter2@", 1)
	for _, spoil := range []func(){func() { b.Put(remote, []byte("x")) }, func() { b.Intercept(remote, cutAt(1)) }} {
		spoil()
		if text := fmt.Sprint(b.client.Fetch(t.Context(), release, b.path)); !strings.Contains(text, b.URL+remote) ||
			strings.Contains(text, "hunter2") || strings.Contains(text, "token") {
			t.Error(text)
		}
	}
}

func TestARedirectMayNotLeaveHTTPS(t *testing.T) {
	from := []*http.Request{httptest.NewRequest(http.MethodGet, "https://a.test/", nil)}
	for target, refused := range map[string]bool{"https://b.test/": false, "http://b.test/": true} {
		if err := checkRedirect(httptest.NewRequest(http.MethodGet, target, nil), from); (err != nil) != refused {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestAVersionSaysWhereItIsPublished(t *testing.T) {
	for _, c := range []struct {
		os      spec.OS
		release Release
		want    string
	}{
		{spec.FCOS, Release{"44.20260802.3.1", "amd64"}, fedoraSite + "/prod/streams/stable/builds/44.20260802.3.1/x86_64/f"},
		{spec.FCOS, Release{"44.20260816.2.0", "arm64"}, fedoraSite + "/prod/streams/testing/builds/44.20260816.2.0/aarch64/f"},
		{spec.Flatcar, Release{"4081.3.10", "arm64"}, "https://lts.release.flatcar-linux.net/arm64-usr/4081.3.10/f"},
		{spec.FCOS, Release{"4593.2.5", "amd64"}, ""},
		{spec.Flatcar, Release{"current", "amd64"}, ""},
	} {
		if got, err := (Client{OS: c.os}).url(c.release, "f"); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%v: %q, %v", c.release, got, err)
		}
	}
}

// Both projects sign with GnuPG and RSA, and Flatcar's key is armored.
func TestGnuPGsSignaturesAreRead(t *testing.T) {
	if testing.Short() {
		t.Skip("GnuPG takes seconds to make its keys")
	}
	netlab.Need(t, "gpg", "gpg-agent", "gpgconf")
	home := must.Get(os.MkdirTemp("", "gpg")) // t.TempDir's path can be too long for the agent's socket
	t.Cleanup(func() {
		must.Succeed(t, exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run(), os.RemoveAll(home))
	})
	gpg := func(args ...string) []byte {
		cmd := exec.Command("gpg", append([]string{"--homedir", home, "--batch", "--passphrase", ""}, args...)...)
		cmd.Stdin = bytes.NewReader(content)
		return must.Get(cmd.Output())
	}
	gpg("--quick-generate-key", "first", "ed25519", "sign")
	gpg("--quick-generate-key", "second", "rsa2048", "sign")
	signature := gpg("--local-user", "second", "--detach-sign")
	for _, text := range [][]byte{gpg("--export"), append(gpg("--armor", "--export", "first"), gpg("--armor", "--export", "second")...)} {
		keys := must.Get(parseKeys("keys", text, ""))
		must.Succeed(t, Client{}.storeKeys(home, keys))
		stored := must.Get(Client{}.storedKeys(home))
		must.Succeed(t, stored.verify(bytes.NewReader(content), signature))
		must.Succeed(t, keys.checkSigner(signature), keys.verify(bytes.NewReader(content), signature))
		if err := keys.verify(bytes.NewReader(content[1:]), signature); !errors.Is(err, errMismatch) {
			t.Errorf("other content: %v", err)
		}
		if err := keys.checkSigner(gpg("--sign")); !errors.Is(err, errNoSignature) {
			t.Errorf("a signed message in place of a detached signature: %v", err)
		}
	}
}
