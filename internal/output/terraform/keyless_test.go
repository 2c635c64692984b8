package terraform

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var today = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func rendered(t *testing.T, certs string) (secrets.Store, Query) {
	t.Helper()
	query := Query{Config: filepath.Join(t.TempDir(), "cluster.yaml")}
	text := "{name: a, domain: b.test, platform: aws, certs: {validity: 365d, " + certs + "}, members: [{name: c}]}"
	must.Succeed(t, os.WriteFile(query.Config, []byte(text), 0o600))
	store := secrets.Store{Cluster: must.Get(spec.Load(query.Config))}
	must.Get(project.Render(store, "", today))
	return store, query
}

func wantError(t *testing.T, query Query, want string) {
	t.Helper()
	if _, err := Answer(query, secrets.Store{}, today); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTheResultIsTheSameWithoutTheSecretsThroughARotation(t *testing.T) {
	store, query := rendered(t, "")
	for step := range 4 {
		for _, now := range []time.Time{today, today.AddDate(0, 11, 0)} {
			want := must.Get(Answer(query, secrets.Store{}, now))
			must.Succeed(t, os.Rename(store.Path(), store.Path()+".away"))
			got, err := Answer(query, secrets.Store{}, now)
			if err != nil || !maps.Equal(got, want) {
				t.Errorf("at step %d: %v, with the warnings %q and not %q", step, err, got["warnings"], want["warnings"])
			}
			must.Succeed(t, os.Rename(store.Path()+".away", store.Path()))
		}
		must.Get(store.Update(func(s *secrets.Secrets) error {
			*s = *must.Get(s.Rotated(store.Cluster, today))
			return nil
		}))
	}
}

func TestWhatHoldsAKeyStillNeedsTheSecrets(t *testing.T) {
	store, query := rendered(t, "")
	must.Succeed(t, os.Remove(store.Path()))
	query.Client = spec.Admin
	wantError(t, query, "the secrets file is missing")
	if _, err := project.Render(store, "", today); err == nil {
		t.Error("a render made a second CA")
	}

	store, query = rendered(t, "delivery: embedded")
	must.Succeed(t, os.Remove(store.Path()))
	wantError(t, query, "the secrets file is missing")
}

func TestEncryptedSecretsNeedNoIdentity(t *testing.T) {
	identity := must.Get(age.GenerateX25519Identity())
	query := Query{Config: filepath.Join(t.TempDir(), "cluster.yaml")}
	text := "{name: a, domain: b.test, platform: aws, certs: {encryptTo: " + identity.Recipient().String() + "}, members: [{name: c}]}"
	must.Succeed(t, os.WriteFile(query.Config, []byte(text), 0o600))
	result := must.Get(project.Render(secrets.Store{Cluster: must.Get(spec.Load(query.Config)), Identity: identity.String()}, "", today))
	if got := must.Get(Answer(query, secrets.Store{}, today)); got["ca_cert"] != string(result.Secrets.ClientBundle()) {
		t.Errorf("ca_cert is %q", got["ca_cert"])
	}
}

func TestALockFileWithAnotherCAsCertificateOrNoneIsRefusedUntilARender(t *testing.T) {
	other, _ := rendered(t, "")
	_, foreign, _ := strings.Cut(string(must.Get(os.ReadFile(other.LockPath()))), "\ncertificates:")
	for ending, want := range map[string]string{"\ncertificates:" + foreign: "not those of the CA", "\n": "`etcdgen render` once"} {
		store, query := rendered(t, "")
		start, _, _ := strings.Cut(string(must.Get(os.ReadFile(store.LockPath()))), "\ncertificates:")
		must.Succeed(t, os.WriteFile(store.LockPath(), []byte(start+ending), 0o600), os.Rename(store.Path(), store.Path()+".away"))
		wantError(t, query, want)
		must.Succeed(t, os.Rename(store.Path()+".away", store.Path()))
		must.Get(project.Render(store, "", today))
		must.Succeed(t, os.Remove(store.Path()))
		must.Get(Answer(query, secrets.Store{}, today))
	}
}

func TestANullInConfigYAMLIsAnAbsentValue(t *testing.T) {
	store, query := rendered(t, "")
	t.Chdir(filepath.Dir(store.Cluster.File))
	want := must.Get(Answer(query, secrets.Store{}, today))
	const start = "{name: a, domain: b.test, platform: aws, certs: {validity: 365d, ca: null}, "
	query = Query{ConfigYAML: start + "backups: null, etcd: {options: {snapshot-count: null}}, members: [{name: c, ip: null}]}"}
	if got := must.Get(Answer(query, secrets.Store{}, today)); !maps.Equal(got, want) {
		t.Error("the nulls changed the result")
	}
	// The client would have full access.
	wantError(t, Query{ConfigYAML: start + "members: [{name: c}], clients: [{name: d, read: null}]}"}, "has no value")
	wantError(t, Query{ConfigYAML: start + "members: [{name: null}]}"}, "is required")
}

func TestWhatFormat6StoredGivesTheSameResultWithoutTheSecrets(t *testing.T) {
	dir, day := t.TempDir(), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	must.Succeed(t, os.CopyFS(dir, os.DirFS("../../../testdata/format-6/certificates")))
	query := Query{Config: filepath.Join(dir, "cluster.yaml")}
	want := must.Get(Answer(query, secrets.Store{}, day))
	must.Succeed(t, os.RemoveAll(filepath.Join(dir, "secrets")))
	if got := must.Get(Answer(query, secrets.Store{}, day)); !maps.Equal(got, want) || got["ca_cert"] == "" {
		t.Errorf("the CA is %q, with the warnings %q", got["ca_cert"], got["warnings"])
	}
}

func TestTheUsersOwnKeyInALockFileOfFormat7NeedsNoSecrets(t *testing.T) {
	dir, day := t.TempDir(), time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)
	must.Succeed(t, os.CopyFS(dir, os.DirFS("../../../testdata/format-7/butane-keys")))
	query, lock := Query{Config: filepath.Join(dir, "cluster.yaml")}, filepath.Join(dir, "cluster.lock")
	must.Get(Answer(query, secrets.Store{}, day))

	without := regexp.MustCompile(`butaneKeys:\n.*\n`).ReplaceAll(must.Get(os.ReadFile(lock)), nil)
	must.Succeed(t, os.WriteFile(lock, without, 0o600))
	if _, err := Answer(query, secrets.Store{}, day); err == nil {
		t.Error("a key that is on no record is taken too")
	}
}
