package spec

import (
	"cmp"
	"crypto"
	"encoding/json"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/leakguard"
)

// A Loader reads cluster files, and knows of the secrets that the command line names. Both may be empty.
type Loader struct {
	SecretsFile string
	// Identity is the path of a private key, or the key itself.
	Identity string
	// NullIsAbsent is for the text of Terraform's yamlencode, which writes each unset optional attribute as null.
	NullIsAbsent bool
	// Discovering accepts a file that lacks what `serve --discover` finds. A member with no MAC cannot be rendered.
	Discovering bool
	// DeliversNothing is for a command that may be run with the cluster file alone. The Butane and the store's CA are
	// left out if they cannot be read, so nothing may be rendered from the result.
	DeliversNothing bool

	skipsButane bool
}

// Guard recognizes what must reach neither a member by way of Butane, nor anyone by way of the boot server.
func (l Loader) Guard(c *Cluster) *leakguard.Guard {
	own := secretsFiles(l.SecretsFile)
	// Through a symbolic link, the cluster's files may be beside the link or beside its target.
	for _, file := range c.Aliases() {
		dir := filepath.Dir(file)
		own = append(own, secretsFiles(filepath.Join(dir, "secrets", c.Name+".yaml"))...)
		own = append(own, outputSecrets(filepath.Join(dir, "out", c.Name))...)
		snapshots := filepath.Join(dir, "snapshots")
		own = append(own, leakguard.Secret{What: "the snapshots", Path: snapshots, Files: filesIn(snapshots, "*.db")})
	}
	own = append(own, l.identity(c))
	if ca := c.Certs.CA; ca != nil {
		own = append(own, leakguard.Secret{What: "the CA's key", Path: c.Input(ca.Key), KeyFiles: []string{c.Input(ca.Cert)}})
	}
	var login authFile
	_ = json.Unmarshal([]byte(c.Etcd.Pull.login), &login) // it is empty if there is none
	registry := leakguard.Secret{What: "the registry login", Path: c.Input(c.Etcd.Pull.Auth)}
	for _, entry := range login.Auths {
		registry.Values = append(registry.Values, entry.Auth, entry.IdentityToken)
	}
	own = append(own, registry)
	if c.Backups != nil {
		store := leakguard.Secret{What: "the store's credentials", Path: c.Input(c.Backups.S3.Credentials)}
		// A pipe can be read only once.
		if info, err := os.Stat(store.Path); err == nil && info.Mode().IsRegular() {
			keys, _ := c.StoreCredentials() // checkStoreCredentials reports the error
			store.Values = []string{keys.SecretKey, keys.SessionToken}
		}
		own = append(own, store)
	}
	return leakguard.New(own)
}

// A butaneFile is one of the user's, and the field that names it.
type butaneFile struct{ field, path string }

func leakMessage(path, what string) string {
	return path + " would put " + what + " on the members and into their user-data"
}

func (r *reader) noteButaneKeys(file butaneFile) {
	if r.butaneKeys == nil {
		r.butaneKeys = map[string]butaneFile{}
	}
	for _, id := range r.guard().PassedKeys() {
		r.butaneKeys[id] = cmp.Or(r.butaneKeys[id], file)
	}
}

// ButaneKeys are the public halves of the private keys in the Butane that only the secrets can tell from the cluster's.
func (c *Cluster) ButaneKeys() []string { return slices.Sorted(maps.Keys(c.butaneKeys)) }

// CheckButaneKeys refuses Butane with the private half of one of these keys. It asks for them only if the Butane has any key.
func (c *Cluster) CheckButaneKeys(issued iter.Seq2[credentials.Holder, crypto.PublicKey]) error {
	if len(c.butaneKeys) == 0 {
		return nil
	}
	for holder, key := range issued {
		if file, found := c.butaneKeys[leakguard.KeyID(key)]; found {
			return c.Problem(file.field, leakMessage(file.path, "a key of "+holder.String()), butane.LeakHint)
		}
	}
	return nil
}

// secretsFiles are all forms of the secrets file at path.
func secretsFiles(path string) (forms []leakguard.Secret) {
	if path == "" {
		return nil
	}
	for _, suffix := range []string{"", ".age", ".previous", ".previous.age"} {
		forms = append(forms, leakguard.Secret{What: "the secrets file", Path: strings.TrimSuffix(path, ".age") + suffix})
	}
	return forms
}

// outputSecrets leaves the rest of the directory to its manifest, since matchbox keeps its assets there.
func outputSecrets(dir string) []leakguard.Secret {
	part := func(what, name string, withKeys ...string) leakguard.Secret {
		path := filepath.Join(dir, name)
		// Keys are not taken from the configs, which also hold those of the user's own Butane.
		return leakguard.Secret{What: what, Path: path, Files: filesIn(path, withKeys...), KeyFiles: filesIn(path, "*/*.key")}
	}
	// A client such as Patroni takes its password in its own config.
	passwords := leakguard.Secret{What: "a client's password"}
	for _, path := range filesIn(dir, "clients/*/password") {
		password, _ := os.ReadFile(path) // what cannot be read cannot have been copied
		passwords.Values = append(passwords.Values, string(password))
	}
	return []leakguard.Secret{
		part("the clients' keys", "clients", "*/*.key", "*/password"),
		passwords,
		part("the clients' keys", "kubernetes", "*/secret.yaml"),
		part("the members' keys", "certs", "*/*.key"),
		part("the members' configs", "members", "*"),
		part("the members' configs", "matchbox/ignition", "*"),
		{What: "the CA's key", KeyFiles: []string{filepath.Join(dir, "ca.crt")}},
	}
}

// identity includes the key of every recipient, since most commands are not given the identity.
func (l Loader) identity(c *Cluster) leakguard.Secret {
	identity := leakguard.Secret{What: "the identity", Keys: strings.Join(c.Certs.EncryptTo, "\n") + "\n"}
	if c.Backups != nil {
		identity.Keys += strings.Join(c.Backups.EncryptTo, "\n") + "\n"
	}
	if strings.Contains(l.Identity, "AGE-SECRET-KEY-") || strings.Contains(l.Identity, "PRIVATE KEY-----") {
		identity.Keys += l.Identity
	} else {
		identity.Path = l.Identity
	}
	return identity
}

func filesIn(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are valid
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
