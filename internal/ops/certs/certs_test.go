package certs

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudflare/cfssl/helpers"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

var now = time.Now().Add(time.Hour)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func rendered(t *testing.T) (secrets.Store, *project.Result) {
	t.Helper()
	c, err := spec.Parse(filepath.Join(t.TempDir(), "cluster.yaml"),
		[]byte("name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a, ip: 10.0.0.11}]\n"))
	must.Succeed(t, err)
	store := secrets.Store{Cluster: c}
	result, err := project.Render(store, "", now)
	must.Succeed(t, err)
	return store, result
}

func TestExpiredCertificatesAreListedButNotRenderedUntilRenewed(t *testing.T) {
	t.Parallel()
	store, first := rendered(t)
	late := first.Secrets.NotAfter.Add(time.Minute)
	listing, err := List(store, first.Secrets, late)
	must.Succeed(t, err)
	for _, e := range listing.Certificates {
		if leaf := e.Role != roleCA; e.Expired != leaf || leaf && e.DaysLeft != -1 {
			t.Errorf("%+v", e)
		}
	}
	if table := listing.Table(); strings.Count(table, " expired ") != 3 {
		t.Errorf("the table should show three expired leaf certificates:\n%s", table)
	}
	_, err = project.Render(store, "", late)
	wantError(t, err, "certs renew")

	summary, _, err := Renew(store, "", late)
	must.Succeed(t, err)
	check, err := project.Check(store, "", late)
	must.Succeed(t, err)
	if len(check.Changes) > 0 || !strings.Contains(summary, "earlier ones have expired") {
		t.Errorf("%d files are out of date after:\n%s", len(check.Changes), summary)
	}
}

func TestAStepIsNotTakenOverSecretsThatChangedWhileItWasChecked(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	step, err := NextStep(store, now)
	must.Succeed(t, err)
	_, _, err = Renew(store, "", now)
	must.Succeed(t, err)
	_, _, err = step.Take("")
	wantError(t, err, "another run changed the secrets")
}

func TestACAThatMayNotCertifyTheMembersIsRefusedAtTheFirstStep(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	narrow := testca.Make(t, t.TempDir(), "narrow",
		testca.Request{Extensions: []string{"nameConstraints=critical,permitted;DNS:example.com"}})
	store.Cluster.Certs.CA = &spec.CAFiles{Cert: narrow.Cert, Key: narrow.Key}
	_, err := NextStep(store, now)
	wantError(t, err, "name constraints")
}

func TestACAThatTheUserDataHasNoRoomForGivesAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c, err := spec.Parse(filepath.Join(dir, "cluster.yaml"),
		[]byte("name: demo\ndomain: etcd.test\nplatform: aws\ncerts: {delivery: embedded}\nmembers: [{name: a}]\n"))
	must.Succeed(t, err)
	store := secrets.Store{Cluster: c}
	_, err = project.Render(store, "", now)
	must.Succeed(t, err)

	noise := make([]byte, 5000)
	rand.Read(noise)
	padding := "1.2.3.4=DER:" + hex.EncodeToString(noise)
	large := testca.Make(t, dir, "large", testca.Request{Extensions: []string{padding}})
	c.Certs.CA = &spec.CAFiles{Cert: large.Cert, Key: large.Key}
	result, err := must.Get(NextStep(store, now)).commit("")
	must.Succeed(t, err)
	wantError(t, result.Warnings, "needs one `etcdgen apply`")
}

func TestAFailedRenderSaysThatTheSecretsChanged(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	_, _, err := Renew(store, store.Path(), now)
	wantError(t, err, "do not repeat this command")
}

func TestEveryRenewedFileWithAKeyIsPrivate(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	store, first := rendered(t)
	_, _, err := Renew(store, "", now)
	must.Succeed(t, err)
	for _, path := range []string{"clients/admin/client.key", "kubernetes/admin/secret.yaml", "members/a.ign"} {
		info, err := os.Stat(filepath.Join(first.Dir, path))
		must.Succeed(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestOlderSecretsAreNotRotated(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	_, _, err := Renew(store, "", now)
	must.Succeed(t, err, os.Rename(store.Path()+".previous", store.Path()))
	_, err = NextStep(store, now)
	wantError(t, err, "older than")
}

func TestACheckoutFromBeforeANameLeftRendersNoKeyForIt(t *testing.T) {
	t.Parallel()
	for _, leaver := range []credentials.Holder{{Client: "gone"}, {Member: "gone"}} {
		t.Run(leaver.String(), func(t *testing.T) {
			store, _ := rendered(t)
			stale := store
			stale.Cluster = new(*store.Cluster)
			if leaver.Client != "" {
				stale.Cluster.Clients = append(slices.Clip(store.Cluster.Clients), spec.Client{Name: "gone"})
			} else {
				stale.Cluster.Members = append(slices.Clip(store.Cluster.Members), spec.Member{Name: "gone"})
			}
			entry := credentials.Record{{Holder: leaver, Keys: secrets.FirstKeys, Certificates: map[credentials.Serial]credentials.Date{"A1": ""}}}
			must.Succeed(t, store.RecordCredentials(entry.As(credentials.Managed), now))
			old := must.Get(os.ReadFile(store.LockPath()))
			must.Succeed(t, store.RecordCredentials(entry.As(credentials.Revoked), now))
			_, _, err := Renew(store, "", now)
			must.Succeed(t, err)
			renewed := must.Get(NextStep(store, now)).before
			must.Succeed(t, stale.CheckKnowsOfLeavers(renewed), os.WriteFile(store.LockPath(), old, 0o644))
			wantError(t, stale.CheckKnowsOfLeavers(renewed), "has been deleted and revoked")
			_, _, err = Renew(stale, "", now)
			wantError(t, err, "has been deleted and revoked")
			if !must.Get(store.Open()).Equal(renewed) {
				t.Error("the refused renewal changed the secrets")
			}
		})
	}
}

func TestANameThatWasRevokedAfterItLeftCanBeListedAgain(t *testing.T) {
	t.Parallel()
	for _, leaver := range []credentials.Holder{{Client: "gone"}, {Member: "gone"}} {
		store, _ := rendered(t)
		entry := credentials.Entry{Holder: leaver, Keys: secrets.FirstKeys, State: credentials.Managed}
		entry.Certificates = map[credentials.Serial]credentials.Date{"A1": ""}
		must.Succeed(t, store.RecordCredentials(credentials.Record{entry}, now))
		for range 2 {
			_, _, err := Revoke(store, Revocation{Name: "gone"}, "", now)
			must.Succeed(t, err)
		}
		revoked := must.Get(NextStep(store, now)).before
		store.Cluster = new(*store.Cluster)
		store.Cluster.Clients = append(slices.Clip(store.Cluster.Clients), spec.Client{Name: "gone"})
		store.Cluster.Members = append(slices.Clip(store.Cluster.Members), spec.Member{Name: "gone"})
		must.Succeed(t, store.CheckKnowsOfLeavers(revoked))
	}
}

func TestACheckoutOfAnEarlierReleaseRendersNoKeyForAClientThatHasLeft(t *testing.T) {
	t.Parallel()
	const head = "name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a, ip: 10.0.0.11}]\n"
	current, first := rendered(t)
	old := secrets.Store{Cluster: must.Get(spec.Parse(current.Cluster.File, []byte(head+"clients: [{name: web}]\n")))}
	oldLock := fmt.Appendf(nil, "version: 3\ncluster: demo\nca: %s\nclients: {web: %s}\n",
		first.Secrets.Issuer().Fingerprint(), first.Secrets.NotBefore.Format(time.RFC3339))
	must.Succeed(t, os.WriteFile(old.LockPath(), oldLock, 0o644))
	_, _, err := Revoke(current, Revocation{Name: "web"}, "", now)
	must.Succeed(t, err)
	currentLock := must.Get(os.ReadFile(current.LockPath()))

	must.Succeed(t, os.WriteFile(old.LockPath(), oldLock, 0o644))
	const refusal = "the client web has been deleted and revoked"
	wantError(t, must.Get(project.Open(old, now)).CheckNotRevoked(now, credentials.Holder{Client: "web"}), refusal)
	_, err = project.Render(old, t.TempDir(), now)
	wantError(t, err, refusal)

	must.Succeed(t, os.WriteFile(old.LockPath(), currentLock, 0o644))
	must.Get(project.Render(old, "", now))
}

func TestAnUnrecordedClientWithAMembersNameCanBeRevokedByForce(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	_, _, err := Revoke(store, Revocation{Name: "member/b", Force: true}, "", now)
	wantError(t, err, "nothing was revoked")
	_, _, err = Revoke(store, Revocation{Name: "client/a", Force: true}, "", now)
	must.Succeed(t, err)
	if revoked := must.Get(store.Open()).Revoked; len(revoked) != 1 || revoked[0].Client != "a" {
		t.Errorf("revoked: %v", revoked)
	}
}

// A job may push the secrets, and lose its lock file and its output.
func TestTheSecretsAloneTellOfEveryCertificateThatAMembersRevocationReplaced(t *testing.T) {
	t.Parallel()
	store, first := rendered(t)
	lock := must.Get(os.ReadFile(store.LockPath()))
	var replaced credentials.Serials
	revoke := func() {
		for _, name := range []string{"server.crt", "peer.crt"} {
			certificate := must.Get(helpers.ParseCertificatePEM(must.Get(os.ReadFile(filepath.Join(first.Dir, "certs", "a", name)))))
			replaced = append(replaced, credentials.SerialOf(certificate.SerialNumber))
		}
		_, _, err := Revoke(store, Revocation{Name: "a"}, "", now)
		must.Succeed(t, err)
	}
	_, _, err := Renew(store, "", now)
	must.Succeed(t, err)
	revoke()
	revoke()
	must.Succeed(t, os.RemoveAll(first.Dir), os.WriteFile(store.LockPath(), lock, 0o644))

	s := must.Get(store.Open())
	record := must.Get(project.Credentials(store, s, "", now))
	due, _ := record.Surplus(store.Cluster.Holders(), s.KeysOf)
	for i, serial := range replaced {
		if !due.Serials().Has(serial) {
			t.Errorf("apply would not revoke a certificate that revocation %d replaced", i/2+1)
		}
	}
	if len(record.RevokedSerials()) > 0 {
		t.Error("a certificate is revoked while the member may still need it")
	}
}

func TestAClientThatOnlyTheOutputDirectoryRecordsIsListed(t *testing.T) {
	t.Parallel()
	store, first := rendered(t)
	lock, branch := must.Get(os.ReadFile(store.LockPath())), *store.Cluster
	branch.Clients = append(slices.Clone(branch.Clients), spec.Client{Name: "web"})
	must.Get(project.Render(secrets.Store{Cluster: &branch}, "", now))
	must.Succeed(t, os.WriteFile(store.LockPath(), lock, 0o644))
	if deleted := must.Get(List(store, first.Secrets, now)).DeletedClients; !slices.Equal(deleted, []string{"web"}) {
		t.Errorf("the deleted clients with a valid certificate are %q", deleted)
	}
}

func TestOnlyTheStepThatImportsAnIntermediateWarnsOfItsMissingRoot(t *testing.T) {
	t.Parallel()
	store, _ := rendered(t)
	dir := t.TempDir()
	next := testca.Make(t, dir, "next", testca.Request{Issuer: testca.Make(t, dir, "root", testca.Request{})})
	store.Cluster.Certs.CA = &spec.CAFiles{Cert: next.Cert, Key: next.Key}
	for step := 1; step <= 2; step++ {
		_, warnings, err := must.Get(NextStep(store, now)).Take("")
		must.Succeed(t, err)
		if strings.Contains(warnings.Error(), "without its root") != (step == 1) {
			t.Errorf("step %d warns: %v", step, warnings)
		}
	}
}
