package secrets

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/etcdgen/etcdgen/internal/backup/target"
	"github.com/etcdgen/etcdgen/internal/problem"
)

const (
	encryptedSuffix  = ".age"
	recipientsPrefix = "# recipients: "
)

// recipientsLine is kept inside the encryption, since an age file does not tell
// who can open it, and a changed list must be noticed.
func recipientsLine(recipients []string) []byte {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(recipients)), "\n")))
	return fmt.Appendf(nil, "%s%x\n", recipientsPrefix, sum)
}

// checkListIsCurrent keeps an old checkout from opening later secrets, such as a new CA, to a recipient who was removed.
func (st Store) checkListIsCurrent(f found) error {
	lock, err := st.readLock()
	isBehind := lock.exists() && len(f.Predecessors) > 0 && lock.Secrets != f.Hash() && lock.precedes(f.Secrets)
	if err != nil || !f.hasOtherRecipients || !isBehind {
		return err
	}
	return st.Cluster.Problem("certs.encryptTo",
		"is not the list that the secrets are encrypted to, and they are newer than "+st.LockPath()+"; nothing was changed",
		"get the current cluster file and lock file; if this list is the newer one, first render once with the earlier one")
}

// opened maps the hash of each encrypted file that this run has read or written to its text.
// A command reads the secrets many times, and a plugin may want a touch for each.
var opened sync.Map

func (st Store) encrypt(text []byte) ([]byte, error) {
	to, parse := st.Cluster.Certs.EncryptTo, target.ParseRecipient
	if st.Programs != nil {
		parse = st.Programs.Recipient
	}
	recipients := make([]age.Recipient, len(to))
	for i, r := range to {
		var err error
		if recipients[i], err = parse(r); err != nil {
			return nil, fmt.Errorf("certs.encryptTo: %w", err)
		}
	}
	var out bytes.Buffer
	armored := armor.NewWriter(&out) // text survives git and CI variables
	w, err := age.Encrypt(armored, recipients...)
	if err != nil {
		return nil, fmt.Errorf("certs.encryptTo: %w", err)
	}
	text = append(recipientsLine(to), text...)
	_, err = w.Write(text)
	if err = errors.Join(err, w.Close(), armored.Close()); err == nil {
		opened.Store(sha256.Sum256(out.Bytes()), text)
	}
	return out.Bytes(), err
}

func isArmored(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte(armor.Header))
}

func isEncrypted(data []byte) bool {
	return isArmored(data) || bytes.HasPrefix(data, []byte("age-encryption.org/"))
}

func (st Store) decrypt(path string, data []byte) ([]byte, error) {
	if st.Identity == "" {
		return nil, problem.InFile(path, "the secrets file is encrypted",
			"give your age or SSH private key with --identity FILE or "+IdentityVariable+", or set "+IdentityCommandVariable)
	}
	identities, err := ParseIdentity(st.Identity, st.Programs)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	if text, ok := opened.Load(sum); ok && slices.ContainsFunc(identities, isPlugin) {
		return text.([]byte), nil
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
	if failure, ok := errors.AsType[problem.Problem](err); ok {
		return nil, problem.InFile(path, failure.Msg, failure.Hint)
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, int64(maxStoredSize)))
	}
	if err != nil {
		return nil, problem.InFile(path, "the secrets file is damaged: it cannot be decrypted", restoreHint)
	}
	opened.Store(sum, data)
	return data, nil
}
