package download

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// publishedKeys is where a project has its signing keys. If there is a fingerprint, only that primary key counts.
type publishedKeys struct{ url, fingerprint string }

func (c Client) publishedKeys() publishedKeys {
	switch {
	case c.published != nil:
		return *c.published
	case c.OS == spec.Flatcar:
		// The subkeys that sign are replaced every year or two, which is why the key itself is downloaded.
		return publishedKeys{
			"https://www.flatcar.org/security/image-signing-key/Flatcar_Image_Signing_Key.asc",
			"F88CFEDEFF29A5B4D9523864E25D9AED0593B34A",
		}
	}
	// Every Fedora release has a new key, so there is no fingerprint to pin.
	return publishedKeys{url: "https://fedoraproject.org/fedora.gpg"}
}

// A keyring is the keys that may sign a release.
type keyring struct {
	source string
	keys   openpgp.EntityList
}

// currentKeys are those for a new download. They are fetched anew, since one may have been revoked.
func (c Client) currentKeys(ctx context.Context) (*keyring, error) {
	if c.KeyFile != "" {
		return readKeyFile(c.KeyFile, "")
	}
	published := c.publishedKeys()
	text, err := getSmall(ctx, published.url)
	if p, ok := errors.AsType[problem.Problem](err); ok {
		p.Hint = "a mirror is not trusted with the signing keys; if this site is out of reach, name a copy with --signing-key"
		return nil, p
	} else if err != nil {
		return nil, err
	}
	return parseKeys(published.url, text, published.fingerprint)
}

// storedKeys are those for the files that dir has already.
func (c Client) storedKeys(dir string) (*keyring, error) {
	if c.KeyFile != "" {
		return readKeyFile(c.KeyFile, "")
	}
	return readKeyFile(filepath.Join(dir, storedKeysName), c.publishedKeys().fingerprint)
}

const storedKeysName = ".signing-keys"

// storeKeys leaves out the user's own, which a run without them must not trust. It keeps
// those that are no longer published, since they have signed the earlier releases in dir.
func (c Client) storeKeys(dir string, keys *keyring) error {
	if c.KeyFile != "" {
		return nil
	}
	all := slices.Clone(keys.keys)
	if earlier, err := c.storedKeys(dir); err == nil {
		for _, key := range earlier.keys {
			if len(keys.keys.KeysById(key.PrimaryKey.KeyId)) == 0 {
				all = append(all, key)
			}
		}
	}
	var text bytes.Buffer
	for _, key := range all {
		if err := key.Serialize(&text); err != nil {
			return err
		}
	}
	return atomicfile.Write(filepath.Join(dir, storedKeysName), text.Bytes(), 0o644)
}

func readKeyFile(path, fingerprint string) (*keyring, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = readSmall(file)
	}
	if err != nil {
		return nil, problem.InFile(path, problem.Cause(err), "name a file with the operating system's OpenPGP signing keys")
	}
	return parseKeys(path, text, fingerprint)
}

// parseKeys reads both of OpenPGP's forms: Fedora's keys are binary, and Flatcar's armored.
func parseKeys(source string, text []byte, fingerprint string) (*keyring, error) {
	const armor = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	// What cannot be read signs nothing, and no key at all is refused below.
	keys, _ := openpgp.ReadKeyRing(bytes.NewReader(text))
	for _, block := range bytes.Split(text, []byte(armor))[1:] {
		more, _ := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armor), block...)))
		keys = append(keys, more...)
	}
	const hint = "name a file with the operating system's OpenPGP signing keys with --signing-key"
	if len(keys) == 0 {
		return nil, problem.New(source+" holds no OpenPGP public key", hint)
	}
	if fingerprint != "" {
		keys = slices.DeleteFunc(keys, func(key *openpgp.Entity) bool {
			return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint) != fingerprint
		})
		if len(keys) == 0 {
			return nil, problem.New(source+" does not hold the key "+fingerprint, "upgrade etcdgen, or "+hint)
		}
	}
	return &keyring{source, keys}, nil
}

// Why a signature is not good.
var (
	errNoSignature = errors.New("its " + SignatureSuffix + " file is not a detached OpenPGP signature by a key")
	errUnknownKey  = errors.New("it is signed by another key")
	errMismatch    = errors.New("the content is not what was signed")
	errRevoked     = errors.New("the key that signed it has been revoked")
	errExpired     = errors.New("the key that signed it has expired")
)

// checkSigner finds what is wrong with a signature whatever the content, before that is downloaded.
func (k *keyring) checkSigner(signature []byte) error {
	if err := k.verify(bytes.NewReader(nil), signature); !errors.Is(err, errMismatch) {
		return err
	}
	return nil
}

func (k *keyring) verifyFile(path string, signature []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return k.verify(file, signature)
}

func (k *keyring) verify(content io.Reader, signature []byte) error {
	_, err := openpgp.CheckDetachedSignature(k.keys, content, bytes.NewReader(signature), nil)
	_, mismatch := errors.AsType[pgperrors.SignatureError](err)
	_, unreadable := errors.AsType[*os.PathError](err)
	switch {
	case err == nil, unreadable:
		return err
	case errors.Is(err, pgperrors.ErrUnknownIssuer) && len(signature) > 0:
		return errUnknownKey
	case errors.Is(err, pgperrors.ErrKeyRevoked):
		return errRevoked
	case errors.Is(err, pgperrors.ErrKeyExpired), errors.Is(err, pgperrors.ErrSignatureExpired):
		return errExpired
	case mismatch:
		return errMismatch
	}
	return errNoSignature
}
