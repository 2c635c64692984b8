// Package download tests the script that fetches real images for the lab.
package download

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

var systems = []string{"fcos", "flatcar"}

func needPrograms(t *testing.T) {
	t.Helper()
	netlab.NeedLinux(t, "bash", "curl", "gpg", "gpg-agent", "gpgconf", "jq", "realpath", "sync", "xz")
}

// wantImage runs the script, which must print the path of the release's image.
func wantImage(t *testing.T, s *site, release string) {
	t.Helper()
	path, stderr, err := s.run(t)
	if err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	if !filepath.IsAbs(path) {
		t.Fatalf("the lab needs an absolute path, got %q", path)
	}
	if !bytes.Equal(must.Get(os.ReadFile(path)), imageOf(release)) {
		t.Errorf("%s is not the image of %s", path, release)
	}
}

// wantRefusal runs the script, which must fail and leave the cache as it was.
func wantRefusal(t *testing.T, s *site, message string) {
	t.Helper()
	before := cached(s)
	stdout, stderr, err := s.run(t)
	if err == nil || stdout != "" || !strings.Contains(stderr, message) {
		t.Errorf("want a failure with %q, got %v\nstdout: %s\nstderr: %s", message, err, stdout, stderr)
	}
	if after := cached(s); !slices.Equal(before, after) {
		t.Errorf("the cache went from %q to %q", before, after)
	}
}

func cached(s *site) []string {
	return must.Get(filepath.Glob(filepath.Join(s.cache, "*")))
}

func TestEachReleaseIsDownloadedOnce(t *testing.T) {
	needPrograms(t)
	signer := newKey(t)
	for _, system := range systems {
		t.Run(system, func(t *testing.T) {
			s := newSite(t, system, signer)
			wantImage(t, s, "41.2.0")
			if files := cached(s); len(files) != 1 {
				t.Errorf("the cache holds more than the image: %q", files)
			}

			s.takeRequests()
			wantImage(t, s, "41.2.0")
			if requests := s.takeRequests(); !slices.Equal(requests, []string{s.index}) {
				t.Errorf("with the image in the cache, the script requested %q", requests)
			}

			// The older image is no answer to a failed download, which can be tried again.
			s.publish(t, "42.0.1")
			s.interrupt(s.download)
			wantRefusal(t, s, "cannot download "+s.url+s.download)
			s.interrupt("")
			wantImage(t, s, "42.0.1")
		})
	}
}

func TestABadDownloadLeavesNothingInTheCache(t *testing.T) {
	needPrograms(t)
	signer, stranger := newKey(t), newKey(t)
	const noGoodSignature, noRelease = "has no good signature", "does not name a release"
	cases := []struct {
		name    string
		spoil   func(t *testing.T, s *site)
		message string
	}{
		{"a changed byte", func(_ *testing.T, s *site) {
			content := s.get(s.download)
			content[len(content)/2] ^= 1
			s.put(s.download, content)
		}, noGoodSignature},
		{"a truncated file", func(_ *testing.T, s *site) {
			s.put(s.download, s.get(s.download)[:50])
		}, noGoodSignature},
		{"a signature by an unknown key", func(t *testing.T, s *site) {
			s.put(s.signature, stranger.sign(t, s.get(s.download)))
		}, noGoodSignature},
		{"a signed message in place of a detached signature", func(t *testing.T, s *site) {
			s.put(s.signature, signer.gpg(t, []byte("other content"), "--sign"))
		}, noGoodSignature},
		{"an empty signature", func(_ *testing.T, s *site) { s.put(s.signature, []byte{}) }, noGoodSignature},
		{"no signature", func(_ *testing.T, s *site) { s.put(s.signature, nil) }, "cannot download"},
		{"a web page for keys", func(_ *testing.T, s *site) {
			s.put("/keys", []byte("<html>"))
		}, "cannot read the signing keys"},
		{"a web page for an index", func(_ *testing.T, s *site) { s.put(s.index, []byte("<html>")) }, noRelease},
		{"a path for a release", func(t *testing.T, s *site) { s.publish(t, "1.0/../../2.0") }, noRelease},
	}
	for _, system := range systems {
		for _, c := range cases {
			t.Run(system+"/"+c.name, func(t *testing.T) {
				s := newSite(t, system, signer)
				c.spoil(t, s)
				wantRefusal(t, s, c.message)
			})
		}
	}

	t.Run("fcos/a signed archive that ends early", func(t *testing.T) {
		s := newSite(t, "fcos", signer)
		archive := s.get(s.download)
		archive = archive[:len(archive)-10]
		s.put(s.download, archive)
		s.put(s.signature, signer.sign(t, archive))
		wantRefusal(t, s, "cannot unpack")
	})
}

func TestAnotherPublishedKeyCountsOnlyForFedora(t *testing.T) {
	needPrograms(t)
	first, second := newKey(t), newKey(t)
	signedBySecond := func(system string) *site {
		s := newSite(t, system, first)
		s.publishKeys(t, first, second)
		s.put(s.signature, second.sign(t, s.get(s.download)))
		return s
	}
	wantImage(t, signedBySecond("fcos"), "41.2.0")
	wantRefusal(t, signedBySecond("flatcar"), second.fingerprint+", not by the pinned key "+first.fingerprint)
}

// Flatcar's published key includes subkeys that it has revoked.
func TestARevokedSubkeyIsRefused(t *testing.T) {
	needPrograms(t)
	s := newSite(t, "flatcar", newKey(t))
	s.key.revokeSubkey(t)
	s.publishKeys(t, s.key)
	wantRefusal(t, s, "has no good signature")
}
