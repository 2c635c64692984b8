package spec

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/scalar"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// formatProxy never repeats its input, which may have a password.
func formatProxy(text string) (string, *scalar.Error) {
	u, err := url.Parse(text)
	if err == nil && !hasBadPort(u) {
		u.Host, u.Path = strings.ToLower(u.Host), strings.TrimSuffix(u.Path, "/")
		bare := *u
		bare.User = nil
		const pattern = `^(https?|socks5)://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?$`
		if regexp.MustCompile(pattern).MatchString(bare.String()) {
			return u.String(), nil
		}
	}
	return "", scalar.NewError("is not the URL of a proxy",
		"write one such as http://proxy.example.internal:3128, and percent-encode a login in it")
}

// IsSet reports whether the image arrives in any other way than by a plain pull.
func (p Pull) IsSet() bool { return p.Proxy != "" || p.Auth != "" || p.Archive != "" }

// RegistryLogin is the entry of etcd.pull.auth for the image's registry, as a file of its own.
// It is empty if the field is not set, and an error if the file was not there.
func (c *Cluster) RegistryLogin() (string, error) {
	pull := c.Etcd.Pull
	if pull.Auth != "" && pull.login == "" {
		return "", c.Problem("etcd.pull.auth", c.Input(pull.Auth)+" does not exist", loginHint(c))
	}
	return pull.login, nil
}

func loginHint(c *Cluster) string {
	registry, _, _ := strings.Cut(qualified(c.Etcd.Image), "/")
	return "make it with " + problem.Command([]string{"podman", "login", "--authfile", c.Input(c.Etcd.Pull.Auth), registry})
}

// checkPull only warns of a file that is missing. Neither belongs in a repository, and most commands need neither.
func (r *reader) checkPull() {
	pull := &r.Etcd.Pull
	if !r.IsValid("etcd.pull", "etcd.image") {
		return
	}
	if r.PXE != nil && strings.Contains(pull.Proxy, "@") {
		r.Warn("etcd.pull.proxy", "with pxe, anyone on the boot network can read the proxy's login",
			"use a login that is good for nothing else")
	}
	if pull.Archive != "" {
		r.checkArchive()
	}
	if pull.Auth != "" {
		r.loadLogin()
	}
}

func (r *reader) checkArchive() {
	const field = "etcd.pull.archive"
	pull := r.Etcd.Pull
	info, err := os.Stat(r.Input(pull.Archive))
	switch {
	case pull.Proxy != "" || pull.Auth != "":
		r.Fail(field, "takes the place of a pull, so proxy and auth would have no effect", "keep one or the other")
	case strings.Contains(r.Etcd.Image, "@"):
		r.Fail(field, "cannot hold an image that etcd.image names by digest, since loading it loses the digest",
			"name the image by its tag")
	case err != nil:
		r.Warn(field, "cannot read "+r.Input(pull.Archive)+": "+problem.Cause(err), r.ArchiveHint())
	case info.IsDir():
		r.Fail(field, r.Input(pull.Archive)+" is a directory", r.ArchiveHint())
	}
}

// ArchiveHint says how to make etcd.pull.archive.
func (c *Cluster) ArchiveHint() string {
	return "make it with " + problem.Command([]string{"podman", "save", "-o", c.Input(c.Etcd.Pull.Archive), c.Etcd.Image})
}

// authFile is what podman and docker have in common.
type authFile struct {
	Auths map[string]authEntry `json:"auths"`
}

type authEntry struct {
	Auth          string `json:"auth,omitempty"`
	IdentityToken string `json:"identitytoken,omitempty"`
}

// loadLogin keeps the one login that the image needs. The file may have others, which no member is to get.
func (r *reader) loadLogin() {
	const field = "etcd.pull.auth"
	path := r.Input(r.Etcd.Pull.Auth)
	data, err := yamltext.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.Warn(field, path+" does not exist, so the members cannot be given the login", loginHint(r.Cluster))
		return
	}
	if err != nil {
		r.Fail(field, "cannot read "+path+": "+problem.Cause(err), "paths are relative to this file")
		return
	}
	var file authFile
	// Neither error is repeated, since it may quote the file.
	if data, err = yamltext.Decode(path, data); err != nil || json.Unmarshal(data, &file) != nil {
		r.Fail(field, path+" is not the JSON that podman and docker store their logins in", loginHint(r.Cluster))
		return
	}
	registry, entry := file.entryFor(qualified(r.Etcd.Image))
	if entry == (authEntry{}) {
		r.Fail(field, path+" has no login for "+registry+"; one in a credential helper cannot be used", loginHint(r.Cluster))
		return
	}
	if registry == dockerHub {
		registry = "https://index.docker.io/v1/" // docker knows it by no other name
	}
	text, _ := json.Marshal(authFile{map[string]authEntry{registry: entry}}) // strings cannot fail
	r.Etcd.Pull.login = string(text) + "\n"
}

const dockerHub = "docker.io"

// qualified puts Docker Hub before an image that names no registry.
func qualified(image string) string {
	if first, _, _ := strings.Cut(image, "/"); !strings.ContainsAny(first, ".:") && first != "localhost" {
		return dockerHub + "/" + image
	}
	return image
}

// entryFor takes the most specific entry, as podman does: a key may be a registry, a namespace in one, or a URL.
func (f authFile) entryFor(image string) (registry string, best authEntry) {
	registry, _, _ = strings.Cut(image, "/")
	repository := regexp.MustCompile(`(:[\w.-]+)?(@.*)?$`).ReplaceAllString(image, "")
	bestScope, bestKey := "", ""
	for key, entry := range f.Auths {
		scope := key
		if u, err := url.Parse(key); err == nil && u.Host != "" {
			scope = u.Host
		}
		scope = strings.Replace(scope, "index."+dockerHub, dockerHub, 1)
		isBetter := len(scope) > len(bestScope) || scope == bestScope && key < bestKey
		if strings.HasPrefix(repository+"/", scope+"/") && entry != (authEntry{}) && isBetter {
			best, bestScope, bestKey = entry, scope, key
		}
	}
	return registry, best
}

// WithoutRegistryLogin has a stand-in for the login, which changes only if the field does.
func (c *Cluster) WithoutRegistryLogin() *Cluster {
	without := *c
	without.Etcd.Pull.login = c.Etcd.Pull.Auth
	return &without
}
