package secrets

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/atomicfile"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

type keyPair struct{ public, private string }

func newAgeKey(t *testing.T) keyPair {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	must.Succeed(t, err)
	return keyPair{key.Recipient().String(), key.String()}
}

func newSSHKey(t *testing.T, passphrase string) keyPair {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must.Succeed(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	must.Succeed(t, err)
	authorized, err := ssh.NewPublicKey(public)
	must.Succeed(t, err)
	return keyPair{strings.TrimSpace(string(ssh.MarshalAuthorizedKey(authorized))), string(pem.EncodeToMemory(block))}
}

func encryptTo(keys ...keyPair) string {
	var recipients []string
	for _, key := range keys {
		recipients = append(recipients, fmt.Sprintf("%q", key.public))
	}
	return "certs: {encryptTo: [" + strings.Join(recipients, ", ") + "]}"
}

func (st Store) as(key keyPair) Store {
	st.Identity = key.private
	return st
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(contents(t, filepath.Join(dir, "secrets")))); !slices.Equal(got[1:], want) {
		t.Fatalf("secrets/ holds %v, want .gitignore and %v", got, want)
	}
}

func TestEncryptionComesChangesAndGoesAndTheCAStays(t *testing.T) {
	t.Parallel()
	dir, first, second := t.TempDir(), newAgeKey(t), newSSHKey(t, "")
	plain := storeIn(t, dir)
	earlier := kept(t, plain)
	current := renewed(t, plain)
	// What a killed run would leave.
	must.Succeed(t, os.WriteFile(atomicfile.Temp(plain.Path()), testca.Read(t, plain.Path()), 0o600))
	wantBoth := func(st Store) {
		t.Helper()
		wantStored(t, st, current)
		f, err := st.read(previous(st.Path()))
		must.Succeed(t, err)
		if !f.Equal(earlier) {
			t.Fatal("the earlier version was lost")
		}
	}

	on := storeIn(t, dir, encryptTo(first))
	kept(t, on)
	wantFiles(t, dir, "demo.yaml.age", "demo.yaml.previous.age")
	for path, text := range contents(t, dir) {
		for _, secret := range []string{"PRIVATE KEY", base64.StdEncoding.EncodeToString(current.Seed),
			base64.StdEncoding.EncodeToString(earlier.Seed)} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds clear text", path)
			}
		}
	}
	wantBoth(on.as(first))

	before := contents(t, dir)
	kept(t, on.as(first))
	if !maps.Equal(before, contents(t, dir)) {
		t.Error("a render with the same recipients encrypted the file anew")
	}

	changed := storeIn(t, dir, encryptTo(second))
	kept(t, changed.as(first))
	wantBoth(changed.as(second))
	for _, path := range []string{changed.Path(), previous(changed.Path())} {
		_, err := changed.as(first).read(path)
		wantError(t, err, "not encrypted to this identity")
	}

	kept(t, plain.as(second))
	wantFiles(t, dir, "demo.yaml", "demo.yaml.previous")
	wantBoth(plain)
}

func TestAnUpdateOfEncryptedSecretsWritesNoClearText(t *testing.T) {
	t.Parallel()
	dir, key := t.TempDir(), newAgeKey(t)
	st := storeIn(t, dir, encryptTo(key)).as(key)
	kept(t, st)
	wantStored(t, st, renewed(t, st))
	wantFiles(t, dir, "demo.yaml.age", "demo.yaml.previous.age")
	for _, path := range []string{st.Path(), previous(st.Path())} {
		if !isEncrypted(testca.Read(t, path)) {
			t.Errorf("%s is clear text", path)
		}
	}
}

func TestAClearCopyThatDiffersIsNeverDeleted(t *testing.T) {
	t.Parallel()
	key := newAgeKey(t)
	for name, recipients := range map[string][]keyPair{"same recipients": {key},
		"changed recipients": {key, newAgeKey(t)}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := kept(t, storeIn(t, dir, encryptTo(key)))
			must.Succeed(t, s.Renew(day, now))
			text := s.marshal()
			must.Succeed(t, os.WriteFile(storeIn(t, dir).Path(), text, 0o600))
			before := contents(t, dir)
			_, err := storeIn(t, dir, encryptTo(recipients...)).as(key).Keep(s)
			wantError(t, err, "differs from")
			if !maps.Equal(before, contents(t, dir)) {
				t.Error("the files changed")
			}
		})
	}
}

func TestAWrongIdentityIsExplainedAndNeverRepeated(t *testing.T) {
	t.Parallel()
	dir, key := t.TempDir(), newAgeKey(t)
	st := storeIn(t, dir, encryptTo(key))
	s := kept(t, st)
	for identity, want := range map[string]string{
		"":                               IdentityVariable,
		newAgeKey(t).private:             "not encrypted to this identity",
		key.private[:60]:                 "not an age key",
		strings.ToLower(key.private):     "cannot read the identity file",
		newSSHKey(t, "a phrase").private: "passphrase",
	} {
		st.Identity = identity
		if err := wantRefusal(t, st, want); identity != "" && strings.Contains(err.Error(), identity[40:56]) {
			t.Errorf("the error repeats the identity: %v", err)
		}
	}
	st.Identity = filepath.Join(t.TempDir(), "key.txt")
	must.Succeed(t, os.WriteFile(st.Identity, []byte("# from age-keygen\n"+key.private+"\n"), 0o600))
	wantStored(t, st, s)

	must.Succeed(t, os.Truncate(st.Path(), 700))
	_ = wantRefusal(t, st, "damaged")
}

func TestAnOldCheckoutOpensLaterSecretsToNoRemovedRecipient(t *testing.T) {
	t.Parallel()
	own, leaver := newAgeKey(t), newAgeKey(t)
	for name, earlier := range map[string]string{"a longer list": encryptTo(own, leaver), "no encryption": ""} {
		t.Run(name, func(t *testing.T) {
			vault, oldDir, newDir := t.TempDir(), t.TempDir(), t.TempDir()
			checkout := func(dir, list string) Store {
				st := storeIn(t, dir, list).as(own)
				st.File = filepath.Join(vault, "demo.yaml")
				return st
			}
			old, current := checkout(oldDir, earlier), checkout(newDir, encryptTo(own))
			kept(t, old)
			must.Succeed(t, os.WriteFile(current.LockPath(), testca.Read(t, old.LockPath()), 0o644))
			rotated := must.Get(kept(t, current).Rotated(current.Cluster, now))
			must.Succeed(t, current.Replace(must.Get(current.Open()), rotated))

			before := contents(t, vault)
			_, keepErr := old.Keep(rotated)
			_, updateErr := old.Update(func(s *Secrets) error { return s.Renew(day, now) })
			if _, err := old.as(leaver).Open(); err == nil || !maps.Equal(before, contents(t, vault)) {
				t.Fatal("the new CA is open to the leaver")
			}
			wantError(t, keepErr, "get the current cluster file")
			wantError(t, updateErr, "get the current cluster file")

			t.Log("an edit on top of the current list goes through, also by the hint's second way")
			kept(t, checkout(oldDir, encryptTo(own)))
			kept(t, old)
			wantStored(t, old.as(leaver), rotated)
		})
	}
}

func TestSecretsWithYearsOfRevocationsCanBeReadAgain(t *testing.T) {
	t.Parallel()
	own := newAgeKey(t)
	st := storeIn(t, t.TempDir(), encryptTo(own)).as(own)
	kept(t, st)
	at := now
	must.Get(st.Update(func(s *Secrets) error {
		for range 150 {
			at = at.Add(7 * 24 * time.Hour)
			must.Succeed(t, s.Renew(st.Cluster.Certs.Validity, at))
		}
		return nil
	}))
	// Encryption adds a third, so the file passes each size before its text does.
	for round, revoked := range []int{65, 25} {
		s, err := st.Update(func(s *Secrets) error {
			for i := range revoked {
				s.Revoke(credentials.Holder{Client: fmt.Sprint("app-", round, "-", i)}, at)
			}
			return nil
		})
		must.Succeed(t, err)
		wantStored(t, st, s)
	}
}
