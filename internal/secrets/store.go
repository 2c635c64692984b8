package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Store is where one cluster's secrets are kept.
type Store struct {
	Cluster *spec.Cluster
	// File replaces secrets/<name>.yaml. It may be named with or without ".age".
	File string
	// Identity opens an encrypted file: the path of a private key, the key itself, or what [IdentityFromEnvironment] gives.
	Identity string
	// Programs may be nil, where neither a plugin nor the identity command is to be run.
	Programs Programs
	// Client is set for a command that works from a client's directory. Its secrets then have no keys.
	Client *Client
}

// Loader reads a cluster file so that its Butane takes in none of these secrets.
func (st Store) Loader() spec.Loader { return spec.Loader{SecretsFile: st.File, Identity: st.Identity} }

// ErrNone is in the error of [Store.Open] for a cluster that has never had secrets.
var ErrNone = errors.New("the cluster has no secrets yet")

func (st Store) plainPath() string {
	if st.File != "" {
		return strings.TrimSuffix(st.File, encryptedSuffix)
	}
	return st.secretsBeside(st.home())
}

// Path is where the secrets are to be stored, going by certs.encryptTo.
func (st Store) Path() string {
	if st.fromPipe() {
		return st.File
	}
	if st.encrypts() {
		return st.plainPath() + encryptedSuffix
	}
	return st.plainPath()
}

// otherPath is where they were before encryption was turned on or off.
func (st Store) otherPath() string {
	if st.fromPipe() {
		return st.File
	}
	if st.encrypts() {
		return st.plainPath()
	}
	return st.plainPath() + encryptedSuffix
}

func (st Store) encrypts() bool { return len(st.Cluster.Certs.EncryptTo) > 0 }

// Open reads the secrets, and checks that they belong to the lock file's cluster.
// Whether they are the current ones is for [Store.CheckFresh] to say.
func (st Store) Open() (*Secrets, error) {
	found, err := st.find()
	if err != nil {
		return nil, err
	}
	return found.Secrets, nil
}

// found is secrets as they were on disk.
type found struct {
	*Secrets
	// asWanted is true if they are at Path, and encrypted as the cluster file says.
	asWanted bool
	// hasOtherRecipients is true if etcdgen has encrypted them to another list than the cluster file's.
	hasOtherRecipients bool
}

func (st Store) find() (found, error) {
	// The lock file is read first because it is written last.
	lock, err := st.readOwnLock()
	if err != nil {
		return found{}, err
	}
	name := st.Cluster.Name

	var f found
	var path string
	// Path comes twice, since another run may be moving the file there.
	for _, path = range []string{st.Path(), st.otherPath(), st.Path()} {
		if f, err = st.read(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err := st.checkNoTwin(lock, f.Secrets); err != nil {
		return found{}, err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && !lock.exists():
		return f, fmt.Errorf("%s: %w\n  hint: make them with `etcdgen render %s`", st.Path(), ErrNone, st.Cluster.File)
	case errors.Is(err, fs.ErrNotExist):
		return f, problem.InFile(st.Path(),
			fmt.Sprintf("the secrets file is missing, but %s says that the cluster has a CA", st.LockPath()),
			fmt.Sprintf("put the file back, or name it with --secrets; to start a new cluster instead, delete %s",
				st.LockPath()))
	case err != nil:
		return f, err
	case f.Cluster != name:
		return f, problem.InFile(path, "these secrets belong to another cluster than "+name,
			"name this cluster's own file with --secrets")
	case !lock.belongsTo(f.Secrets):
		return f, problem.InFile(path, "the secrets file holds another CA than "+st.LockPath()+" names",
			fmt.Sprintf("get the current version of both files; if these secrets are the right ones, delete %s",
				st.LockPath()))
	}
	// Secrets that were stored without their CA's root get it here, and keep it from their next change on.
	f.addParentsFrom(st.Cluster)
	f.hasPrevious = exists(previous(path))
	return f, nil
}

func (st Store) read(path string) (found, error) {
	data, err := readSecretsFile(path)
	if target, linkErr := os.Readlink(path); linkErr == nil && errors.Is(err, fs.ErrNotExist) {
		return found{}, problem.InFile(path, "is a link to "+target+", which does not exist",
			"put the secrets file there, or delete the link")
	}
	if err != nil {
		return found{}, err
	}
	encrypted := isEncrypted(data)
	if encrypted {
		if data, err = st.decrypt(path, data); err != nil {
			return found{}, err
		}
	}
	if len(data) == 0 && isPipe(path) {
		return found{}, problem.InFile(path, "the pipe gave no secrets", "look at the errors of the command that writes to it")
	}
	s, err := parse(path, data)
	hasFilesList := bytes.HasPrefix(data, recipientsLine(st.Cluster.Certs.EncryptTo))
	return found{
		Secrets:            s,
		asWanted:           path == st.Path() && encrypted == st.encrypts() && (!encrypted || hasFilesList),
		hasOtherRecipients: encrypted && !hasFilesList && bytes.HasPrefix(data, []byte(recipientsPrefix)),
	}, err
}

// RecordedCA is the fingerprint of the CA that the lock file names, if any, and
// whether the cluster has had secrets at all. It reads no secrets.
func (st Store) RecordedCA() (fingerprint string, hasSecrets bool) {
	lock, err := st.readLock()
	return lock.CA, err != nil || lock.exists() || exists(st.Path()) || exists(st.otherPath())
}
