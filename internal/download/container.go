package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Digest names content by its hash, as in sha256:HEX.
type Digest string

// DigestOf hashes content.
func DigestOf(content []byte) Digest {
	return Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(content)))
}

// IsValid reports whether the digest is well formed, and so can go into a path or a URL.
func (d Digest) IsValid() bool {
	text, ok := strings.CutPrefix(string(d), "sha256:")
	sum, err := hex.DecodeString(text)
	return ok && err == nil && len(sum) == sha256.Size
}

// The media types of OCI images, and of Docker's.
const (
	OCIManifest    = "application/vnd.oci.image.manifest.v1+json"
	ociIndex       = "application/vnd.oci.image.index.v1+json"
	ociConfig      = "application/vnd.oci.image.config.v1+json"
	ociLayer       = "application/vnd.oci.image.layer.v1.tar"
	dockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
	dockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
)

// A Manifest lists the parts of an image or, in an index, the image of each platform.
type Manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
	Manifests     []descriptor `json:"manifests,omitzero"`
}

type descriptor struct {
	MediaType string   `json:"mediaType"`
	Digest    Digest   `json:"digest"`
	Size      int64    `json:"size"`
	Platform  platform `json:"platform,omitzero"`
}

type platform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
}

// Containers is a directory of container images, with each part in a file that is named after its digest.
type Containers struct {
	Dir string
	// Arch is that of the images, amd64 or arm64.
	Arch string
	Logf func(format string, args ...any)

	// transport replaces the default one in tests.
	transport http.RoundTripper
}

// Path is where a part with a valid digest is kept.
func (c Containers) Path(d Digest) string {
	return filepath.Join(c.Dir, strings.Replace(string(d), ":", "-", 1))
}

// Pull returns the digest of the image's manifest, once the directory has all of its parts. It needs no
// network for an image that it has pulled before. Each part is verified against the manifest, which
// is trusted for coming from the image's own registry over HTTPS, or is verified against the name's digest.
func (c Containers) Pull(ctx context.Context, image string) (Digest, error) {
	record := filepath.Join(c.Dir, fmt.Sprintf("name-%x", sha256.Sum256([]byte(c.Arch+" "+image))))
	if known, err := os.ReadFile(record); err == nil && c.isComplete(Digest(known)) {
		return Digest(known), nil
	}
	unlock, err := lock(ctx, c.Dir)
	if err != nil {
		return "", err
	}
	defer unlock()

	host, repository, reference := splitImage(image)
	base := "https://" + host + "/v2/" + repository
	from := fetcher{&anonymous{base: cmp.Or(c.transport, http.DefaultTransport), host: host}, c.Logf}
	text, manifest, err := from.manifest(ctx, base, reference)
	if err == nil && len(manifest.Manifests) > 0 {
		i := slices.IndexFunc(manifest.Manifests, func(d descriptor) bool { return d.Platform == platform{"linux", c.Arch} })
		if i < 0 {
			return "", problem.New(image+" has no build for linux/"+c.Arch, "name an image that has one")
		}
		text, manifest, err = from.manifest(ctx, base, string(manifest.Manifests[i].Digest))
	}
	if err != nil {
		return "", err
	}
	parts := manifest.parts()
	for i, part := range parts {
		name := fmt.Sprintf("%s, part %d of %d", image, i+1, len(parts))
		if err := c.pullPart(ctx, from, base+"/blobs/"+string(part.Digest), name, part.Digest); err != nil {
			return "", err
		}
	}
	digest, err := c.keepManifest(image, text, manifest)
	if err != nil {
		return "", err
	}
	if err := atomicfile.Write(record, []byte(digest), 0o644); err != nil {
		return "", cannotWrite(record, err)
	}
	c.Logf("%s: the digests are good", image)
	return digest, nil
}

func (m Manifest) parts() []descriptor { return append([]descriptor{m.Config}, m.Layers...) }

func (c Containers) has(d Digest) bool {
	_, err := os.Stat(c.Path(d))
	return d.IsValid() && err == nil
}

func (c Containers) isComplete(d Digest) bool {
	text, _ := os.ReadFile(c.Path(d)) // the digest tells
	var manifest Manifest
	return DigestOf(text) == d && json.Unmarshal(text, &manifest) == nil &&
		!slices.ContainsFunc(manifest.parts(), func(part descriptor) bool { return !c.has(part.Digest) })
}

// A ProcessorError is that of an image which the guests cannot run.
type ProcessorError struct{ error }

func (e ProcessorError) Unwrap() error { return e.error }

// keepManifest stores the manifest of an image whose parts are there, unless the image is for another processor.
func (c Containers) keepManifest(source string, text []byte, manifest Manifest) (Digest, error) {
	var config platform
	if file, err := os.Open(c.Path(manifest.Config.Digest)); err == nil {
		defer file.Close()
		_ = json.NewDecoder(io.LimitReader(file, maxSmall)).Decode(&config) // anything else is for no platform
	}
	if config != (platform{"linux", c.Arch}) {
		cause := fmt.Sprintf("%s is for %q, and the guests are linux/%s", source, config.OS+"/"+config.Architecture, c.Arch)
		return "", ProcessorError{problem.New(cause, "name an image for this machine's processor")}
	}
	digest := DigestOf(text)
	if err := atomicfile.Write(c.Path(digest), text, 0o644); err != nil {
		return "", cannotWrite(c.Path(digest), err)
	}
	return digest, nil
}

func (c Containers) pullPart(ctx context.Context, from fetcher, address, name string, want Digest) error {
	if c.has(want) {
		return nil
	}
	partial := hidden(c.Path(want), ".partial")
	if err := from.getLarge(ctx, address, name, partial); err != nil {
		return err
	}
	file, err := os.Open(partial)
	if err != nil {
		return err
	}
	got, _, err := hashCopy(io.Discard, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if got != want {
		return errors.Join(wrongDigest(address), os.Remove(partial))
	}
	return os.Rename(partial, c.Path(want))
}

func hashCopy(to io.Writer, from io.Reader) (Digest, int64, error) {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, hash), from)
	return Digest(fmt.Sprintf("sha256:%x", hash.Sum(nil))), size, err
}

func wrongDigest(address string) error {
	return problem.New(address+" does not have the content that its digest names", "try again, and check the registry")
}

func (f fetcher) manifest(ctx context.Context, base, reference string) (text []byte, manifest Manifest, err error) {
	address := base + "/manifests/" + url.PathEscape(reference)
	if text, err = f.getSmall(ctx, address); err != nil {
		return nil, manifest, err
	}
	// No tag has a colon.
	if strings.Contains(reference, ":") && DigestOf(text) != Digest(reference) {
		return nil, manifest, wrongDigest(address)
	}
	err = json.Unmarshal(text, &manifest)
	listed := manifest.Manifests
	if len(listed) == 0 {
		listed = manifest.parts()
	}
	if err != nil || slices.ContainsFunc(listed, func(d descriptor) bool { return !d.Digest.IsValid() }) {
		return nil, manifest, problem.New(address+" is not the manifest of a container image", "check the image's name")
	}
	return text, manifest, nil
}

// splitImage reads a name as docker does. The reference is a digest, or else a tag.
func splitImage(image string) (host, repository, reference string) {
	name, digest, _ := strings.Cut(image, "@")
	host, repository, _ = strings.Cut(name, "/")
	if !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, repository = "docker.io", name
	}
	if host == "docker.io" {
		host = "registry-1.docker.io"
	}
	repository, tag, _ := strings.Cut(repository, ":")
	return host, repository, cmp.Or(digest, tag, "latest")
}

// anonymous gets the token that most registries ask for even of those who do not log in.
type anonymous struct {
	base        http.RoundTripper
	host, token string
}

func (a *anonymous) RoundTrip(request *http.Request) (*http.Response, error) {
	// The parts are often at another host, which must not get the token.
	if request.URL.Host != a.host {
		return a.base.RoundTrip(request)
	}
	response, err := a.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	challenge := url.Values{}
	for _, match := range regexp.MustCompile(`(realm|service|scope)="([^"]*)"`).
		FindAllStringSubmatch(response.Header.Get("WWW-Authenticate"), -1) {
		challenge.Set(match[1], match[2])
	}
	realm, err := url.Parse(challenge.Get("realm"))
	if err != nil || realm.Scheme != "https" {
		return response, nil //nolint:nilerr // the registry wants a login, as its status says
	}
	challenge.Del("realm")
	realm.RawQuery = challenge.Encode()
	var grant struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	// Without a token the registry refuses again, and that is the error to show.
	text, _ := fetcher{transport: a.base}.getSmall(request.Context(), realm.String())
	_ = json.Unmarshal(text, &grant)
	_ = response.Body.Close()
	a.token = cmp.Or(grant.Token, grant.AccessToken)
	return a.send(request)
}

func (a *anonymous) send(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept", strings.Join([]string{OCIManifest, ociIndex, dockerManifest, dockerIndex, "*/*"}, ", "))
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	return a.base.RoundTrip(request)
}
