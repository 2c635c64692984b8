package secrets

import (
	"bytes"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

const withApp = "clients: [{name: app, auth: password}]"

var app = credentials.Holder{Client: "app"}

// reread is a copy that has only what the file stores.
func reread(s *Secrets) *Secrets { return must.Get(parse("secrets", s.marshal())) }

func appEntry(s *Secrets) credentials.Record {
	return credentials.Record{s.ClientEntry(spec.Client{Name: "app", Auth: spec.AuthPassword})}
}

func TestNoEarlierFileGivesWhatFollowsARevocation(t *testing.T) {
	t.Parallel()
	before := generated(t, storeIn(t, t.TempDir()))
	ours, stolen, m := reread(before), reread(before), credentials.Holder{Member: "a"}
	ours.Revoke(app, now)
	ours.Revoke(m, now)
	stolen.Revoke(app, now)
	stolen.Revoke(m, now)
	gives := func(s *Secrets) []string {
		return []string{
			s.Password("app"), string(must.Get(s.IssueClient(spec.Client{Name: "app"})).Key),
			string(must.Get(s.IssueMember(certs.Peer, "a")).Key), s.KeysOf(app),
		}
	}
	for i, got := range gives(ours) {
		if got == gives(before)[i] || got == gives(stolen)[i] || got != gives(reread(ours))[i] {
			t.Errorf("credential %d follows from the earlier file, or is not stored", i)
		}
	}
	if ours.Password("other") != before.Password("other") || ours.KeysOf(credentials.Holder{Client: "a"}) != FirstKeys {
		t.Error("another client's credentials have changed")
	}
}

func TestARotationKeepsPasswordsAndTheOldFileGivesNoLaterOne(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir(), withApp)
	old := generated(t, st)
	s := old
	for step := range 6 {
		if s = reread(must.Get(s.Rotated(st.Cluster, now))); s.Password("app") != old.Password("app") {
			t.Fatalf("step %d changes the password", step+1)
		}
		if step >= 2 && s.Password("later") == old.Password("later") {
			t.Fatalf("after step %d the old file gives a new client's password", step+1)
		}
	}
	s.Revoke(app, now)
	if bytes.Contains(s.marshal(), []byte(old.Password("app"))) || s.Password("app") == old.Password("app") {
		t.Error("the kept password outlasts a revocation")
	}
}

func TestANameThatReturnsGetsNewKeys(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir(), withApp)
	s := kept(t, st)
	first, hash := appEntry(s), s.Hash()
	must.Succeed(t, st.RecordCredentials(first.As(credentials.Revoked), now))

	next, renamed := s.WithNewKeys(must.Get(st.Credentials(s, now)), st.Cluster.Holders(), now)
	if !slices.Equal(renamed, []credentials.Holder{app}) || s.Hash() != hash || next.Password("app") == s.Password("app") {
		t.Fatalf("%v got new keys, the password stayed, or the earlier secrets changed", renamed)
	}
	must.Succeed(t, st.Replace(s, next))
	stored := must.Get(st.Open())
	record := must.Get(st.Credentials(stored, now))
	if refused := record.RevokedSerials(); !refused.HasAll(first.Serials()) || refused.HasAll(appEntry(stored).Serials()) {
		t.Errorf("the revoked are %v", refused)
	}
	if again, _ := stored.WithNewKeys(record, st.Cluster.Holders(), now); again != stored {
		t.Error("it gets new keys once more")
	}
	wantError(t, st.Replace(s, next), "another run changed the secrets")
}

func TestARevocationCoversARenewalWhoseFileWasLost(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir(), withApp)
	s := kept(t, st)
	lost := reread(s)
	must.Succeed(t, lost.Renew(st.Cluster.Certs.Validity, now), st.RecordCredentials(appEntry(lost), now))
	s.Revoke(app, now)
	if serials := appEntry(lost).Serials(); s.RevokedSerials().HasAll(serials) ||
		!must.Get(st.Credentials(s, now)).RevokedSerials().HasAll(serials) {
		t.Error("the lock file should tell of that certificate, and only it")
	}
}

// copyOf copies the cluster file under another name.
func copyOf(t *testing.T, st Store, name string) Store {
	text := "name: demo\ndomain: etcd.example.internal\nplatform: vultr\nmembers: [{name: b}]\n"
	must.Succeed(t, os.WriteFile(st.Cluster.Path(name), []byte(text), 0o600))
	return Store{Cluster: must.Get(spec.Load(st.Cluster.Path(name)))}
}

func TestACopyOfTheClusterFileGetsNoKeysOfTheOriginal(t *testing.T) {
	t.Parallel()
	original := copyOf(t, storeIn(t, t.TempDir()), "cluster.yaml")
	s, twin := kept(t, original), copyOf(t, original, "staging.yaml")
	_ = wantRefusal(t, twin, "is also the name in", "cluster.yaml")

	lock := testca.Read(t, original.LockPath())
	must.Succeed(t, os.WriteFile(twin.LockPath(), lock, 0o600))
	_ = wantRefusal(t, twin, "is also the name in", "cluster.yaml")
	wantStored(t, original, s)

	// An earlier release allowed it, and both clusters may run.
	must.Succeed(t, os.WriteFile(twin.LockPath(), []byte("version: 1\ncluster: demo\nca: "+s.Issuer().Fingerprint()), 0o600))
	wantStored(t, twin, s)
	wantError(t, twin.TwinWarnings(s), "have access to both")

	// Without the original, it is a file that was renamed.
	must.Succeed(t, os.Remove(original.Cluster.File), os.Rename(original.LockPath(), twin.LockPath()))
	wantStored(t, twin, s)
}

func TestACopyWithSecretsOfItsOwnIsAnotherCluster(t *testing.T) {
	t.Parallel()
	original := copyOf(t, storeIn(t, t.TempDir()), "cluster.yaml")
	s, twin := kept(t, original), copyOf(t, original, "staging.yaml")
	twin.File = original.Cluster.Path("staging/secrets.yaml")
	if own := kept(t, twin); own.Equal(s) || len(twin.TwinWarnings(own)) > 0 {
		t.Error("it is taken for the same cluster")
	}
}

func TestTheLockFileHoldsYearsOfRenewalsAndNeverOutgrowsItsReader(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	s := kept(t, st)
	var many credentials.Record
	for i := range 200 {
		e := credentials.Entry{
			Holder: credentials.Holder{Client: fmt.Sprint("c", i)}, Keys: "earlier", State: credentials.Revoked,
			Certificates: map[credentials.Serial]credentials.Date{},
		}
		for week := range 3 * 52 {
			serial := new(big.Int).Lsh(big.NewInt(int64(1<<30+i<<10+week)), 96)
			e.Certificates[credentials.SerialOf(serial)] = credentials.DateOf(now)
		}
		many = append(many, e)
	}
	must.Succeed(t, st.RecordCredentials(many, now))

	size := len(testca.Read(t, st.LockPath()))
	if size < 1<<20 {
		t.Fatalf("%d bytes are no more than a cluster file may have", size)
	}
	tooMuch := appEntry(s).As(credentials.Revoked)
	tooMuch[0].Keys = strings.Repeat("k", int(maxLockSize)-size)
	wantError(t, st.RecordCredentials(tooMuch, now), "cannot write the lock file")
	if got := must.Get(st.Credentials(s, now)).RevokedSerials(); !slices.Equal(got, many.Serials()) {
		t.Errorf("%d serial numbers are read", len(got))
	}
}
