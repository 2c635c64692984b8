// Package mirror is a download site on loopback, whose files are signed with a key of its own.
package mirror

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A Key signs with a subkey, as Flatcar's does.
type Key struct {
	*openpgp.Entity
	config *packet.Config
}

// NewKey makes a key that signs at the time made, and is valid for a year from then.
func NewKey(made time.Time) Key {
	config := &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: 365 * 24 * 3600, Time: func() time.Time { return made },
	}
	key := Key{must.Get(openpgp.NewEntity("Test builds", "", "", config)), config}
	must.Get(0, key.AddSigningSubkey(config))
	return key
}

// Sign returns a detached signature.
func (k Key) Sign(content []byte) []byte {
	var signature bytes.Buffer
	must.Get(0, openpgp.DetachSign(&signature, k.Entity, bytes.NewReader(content), k.config))
	return signature.Bytes()
}

// Public is the public key in binary form.
func (k Key) Public() []byte {
	var text bytes.Buffer
	must.Get(0, k.Serialize(&text))
	return text.Bytes()
}

// A Mirror serves until its test ends.
type Mirror struct {
	URL string
	Key Key
	// KeyFile holds the public key.
	KeyFile string

	mu       sync.Mutex
	files    map[string][]byte
	faults   map[string]http.HandlerFunc
	requests []string
}

// New starts a mirror with no files.
func New(t testing.TB) *Mirror {
	m := &Mirror{
		Key: NewKey(time.Now().Add(-time.Hour)), KeyFile: filepath.Join(t.TempDir(), "keys.gpg"),
		files: map[string][]byte{}, faults: map[string]http.HandlerFunc{},
	}
	must.Succeed(t, os.WriteFile(m.KeyFile, m.Key.Public(), 0o600))
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Publish serves content at path, and its signature beside it.
func (m *Mirror) Publish(path string, content []byte) {
	m.Put(path, content)
	m.Put(path+".sig", m.Key.Sign(content))
}

// Put serves content at path, or nothing if it is nil.
func (m *Mirror) Put(path string, content []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = content
}

// Intercept has handler answer the requests for path, until it is called with nil.
func (m *Mirror) Intercept(path string, handler http.HandlerFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults[path] = handler
}

// TakeRequests returns the paths, each with its range, that were asked for since it was last called.
func (m *Mirror) TakeRequests() (requests []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	requests, m.requests = m.requests, nil
	return requests
}

func (m *Mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests = append(m.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Range")))
	content, fault := m.files[r.URL.Path], m.faults[r.URL.Path]
	m.mu.Unlock()
	switch {
	case fault != nil:
		fault(w, r)
	case content == nil:
		http.NotFound(w, r)
	default:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
