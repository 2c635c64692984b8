package secrets

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/yamltext"
)

// IdentityVariable names the environment variable that can be set instead of --identity.
const IdentityVariable = "ETCDGEN_IDENTITY"

const encryptedSuffix = ".age"

// recipientsLine is kept inside the encryption, since an age file does not tell
// who can open it, and a changed list must be noticed.
func recipientsLine(recipients []string) []byte {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(recipients)), "\n")))
	return fmt.Appendf(nil, "# recipients: %x\n", sum)
}

func encrypt(text []byte, to []string) ([]byte, error) {
	recipients := make([]age.Recipient, len(to))
	for i, r := range to {
		var err error
		if recipients[i], err = target.ParseRecipient(r); err != nil {
			return nil, err
		}
	}
	var out bytes.Buffer
	armored := armor.NewWriter(&out) // text survives git and CI variables
	w, err := age.Encrypt(armored, recipients...)
	if err != nil {
		return nil, fmt.Errorf("certs.encryptTo: %w", err)
	}
	_, err = w.Write(append(recipientsLine(to), text...))
	err = errors.Join(err, w.Close(), armored.Close())
	return out.Bytes(), err
}

func isArmored(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte(armor.Header))
}

func isEncrypted(data []byte) bool {
	return isArmored(data) || bytes.HasPrefix(data, []byte("age-encryption.org/"))
}

func decrypt(path string, data []byte, identity string) ([]byte, error) {
	if identity == "" {
		return nil, problem.InFile(path, "the secrets file is encrypted",
			"give your age or SSH private key with --identity FILE or "+IdentityVariable)
	}
	identities, err := ParseIdentity(identity)
	if err != nil {
		return nil, err
	}
	var source io.Reader = bytes.NewReader(data)
	if isArmored(data) {
		source = armor.NewReader(source)
	}
	r, err := age.Decrypt(source, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, problem.InFile(path, "the secrets file is not encrypted to this identity",
			"use the key of a recipient that was in certs.encryptTo at the last render")
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, yamltext.MaxSize+1))
	}
	if err != nil {
		return nil, problem.InFile(path, "the secrets file is damaged: it cannot be decrypted", restoreHint)
	}
	return data, nil
}

// ParseIdentity takes the path of a key file, or the key itself, as CI systems
// hand out secrets. Errors never repeat it, since it may be a mistyped key.
func ParseIdentity(identity string) ([]age.Identity, error) {
	text := []byte(identity)
	if !strings.Contains(identity, "AGE-SECRET-KEY-") && !strings.Contains(identity, "PRIVATE KEY-----") {
		var err error
		if text, err = os.ReadFile(identity); err != nil {
			return nil, problem.New("cannot read the identity file: "+problem.Cause(err),
				"check --identity and "+IdentityVariable)
		}
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(bytes.TrimSpace(text))); err == nil {
		return identities, nil
	}
	key, err := agessh.ParseIdentity(text)
	if _, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		return nil, problem.New("the identity is protected by a passphrase",
			"use a key without one, such as `age-keygen` makes")
	}
	if err != nil {
		return nil, problem.New("the identity is not an age key, nor an Ed25519 or RSA key of SSH",
			"give the private key of one of the recipients in encryptTo")
	}
	return []age.Identity{key}, nil
}
