package download

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// filter returns what a program makes of its input.
func filter(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

// A key is an OpenPGP key that signs with a subkey, as Flatcar's does.
type key struct{ home, fingerprint string }

func newKey(t *testing.T) key {
	t.Helper()
	// t.TempDir's path can be too long for the agent's socket.
	k := key{home: must.Get(os.MkdirTemp("", "gpg"))}
	t.Cleanup(func() {
		filter(t, nil, "gpgconf", "--homedir", k.home, "--kill", "gpg-agent")
		must.Succeed(t, os.RemoveAll(k.home))
	})
	status := k.gpg(t, nil, "--status-fd", "1", "--quick-generate-key", "Test builds", "ed25519", "cert", "never")
	k.fingerprint = string(regexp.MustCompile(`KEY_CREATED P (\w+)`).FindSubmatch(status)[1])
	k.gpg(t, nil, "--quick-add-key", k.fingerprint, "ed25519", "sign", "never")
	return k
}

func (k key) gpg(t *testing.T, input []byte, args ...string) []byte {
	t.Helper()
	return filter(t, input, "gpg", append([]string{"--homedir", k.home, "--batch", "--passphrase", ""}, args...)...)
}

func (k key) sign(t *testing.T, content []byte) []byte {
	t.Helper()
	return k.gpg(t, content, "--detach-sign")
}

func (k key) revokeSubkey(t *testing.T) {
	t.Helper()
	k.gpg(t, []byte("key 1\nrevkey\ny\n1\n\ny\nsave\n"), "--command-fd", "0", "--edit-key", k.fingerprint)
}

// A site serves one system's releases and keys on loopback, laid out as the real hosts are.
type site struct {
	system, url, cache string
	key                key
	// The paths of the current release's files.
	index, download, signature string

	mu       sync.Mutex
	files    map[string][]byte
	requests []string
	// interrupted is a path whose connection closes halfway through the body.
	interrupted string
}

const fcosStream = `{"stream": "stable", "architectures": {"x86_64": {"artifacts": {"qemu": {
	"release": %q, "formats": {"qcow2.xz": {"disk": {"location": %q, "signature": %q}}}}}}}}`

func newSite(t *testing.T, system string, signer key) *site {
	t.Helper()
	// The cache's path has spaces, and is too long for a socket.
	cache := filepath.Join(t.TempDir(), strings.Repeat("long ", 25)+"cache")
	s := &site{system: system, key: signer, cache: cache, files: map[string][]byte{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	s.publishKeys(t, signer)
	s.publish(t, "41.2.0")
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.URL.Path)
	content := s.files[r.URL.Path]
	if content == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	if r.URL.Path == s.interrupted {
		content = content[:len(content)/2]
	}
	_, _ = w.Write(content)
}

func (s *site) get(path string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.files[path])
}

func (s *site) put(path string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = content
}

func (s *site) interrupt(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interrupted = path
}

// takeRequests returns the paths that were requested since it was last called.
func (s *site) takeRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// publishKeys serves a binary keyring for Fedora, and armored keys for Flatcar.
func (s *site) publishKeys(t *testing.T, keys ...key) {
	t.Helper()
	args := []string{"--export"}
	if s.system == "flatcar" {
		args = append(args, "--armor")
	}
	var keyring []byte
	for _, k := range keys {
		keyring = append(keyring, k.gpg(t, nil, args...)...)
	}
	s.put("/keys", keyring)
}

func imageOf(release string) []byte {
	return bytes.Repeat([]byte("QFI\xfb\x00"+release), 1000)
}

// publish makes a release the current one.
func (s *site) publish(t *testing.T, release string) {
	t.Helper()
	content := imageOf(release)
	if s.system == "fcos" {
		content = filter(t, content, "xz", "-0")
		s.index, s.download = "/stable.json", "/builds/fedora-coreos-"+release+"-qemu.x86_64.qcow2.xz"
		s.put(s.index, fmt.Appendf(nil, fcosStream, release, s.url+s.download, s.url+s.download+".sig"))
	} else {
		s.index, s.download = "/current/version.txt", "/"+release+"/flatcar_production_qemu_image.img"
		s.put(s.index, fmt.Appendf(nil, "FLATCAR_BUILD=41\nFLATCAR_VERSION=%s\nFLATCAR_VERSION_ID=%[1]s\n", release))
	}
	s.signature = s.download + ".sig"
	s.put(s.download, content)
	s.put(s.signature, s.key.sign(t, content))
}

// run runs the script with every URL pointing at the site, and with no proxy.
func (s *site) run(t *testing.T) (stdout, stderr string, err error) {
	t.Helper()
	var messages strings.Builder
	cmd := exec.Command(must.Get(filepath.Abs("image")), s.system)
	cmd.Dir, cmd.Stderr = filepath.Dir(s.cache), &messages
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(),
		"ETCDGEN_CACHE=" + filepath.Base(s.cache),
		"ETCDGEN_LAB_FCOS_STREAM=" + s.url + "/stable.json",
		"ETCDGEN_LAB_FCOS_KEYS=" + s.url + "/keys",
		"ETCDGEN_LAB_FLATCAR_RELEASES=" + s.url,
		"ETCDGEN_LAB_FLATCAR_KEYS=" + s.url + "/keys",
		"ETCDGEN_LAB_FLATCAR_FINGERPRINT=" + s.key.fingerprint,
	}
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), messages.String(), err
}
