package project

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestWhatFormat6RecordsOfTheCredentialsOpensWhole(t *testing.T) {
	stored := filepath.Join(testdata, "format-6", "credentials")
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(filepath.Join(testdata, "format-5"))))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "metal.lock"), []byte(read(stored, "metal.lock")), 0o644))
	store := secrets.Store{Cluster: loadStored(filepath.Join(dir, "metal.yaml"))}
	s := must.Get(store.Open())

	inLock := must.Get(store.Credentials(s, renderDate))
	onMember := must.Get(credentials.Parse([]byte(read(stored, "member", "credentials.json"))))
	if !reflect.DeepEqual(onMember, inLock) {
		t.Errorf("the member has %s, and the lock file %s", onMember.Text(), inLock.Text())
	}

	// The names must give the serial numbers that were stored beside them.
	member := inLock.Where(func(e credentials.Entry) bool { return e.Member == "etcd-1" && e.Keys == s.KeysOf(e.Holder) })
	again := credentials.Record{s.EveryCertificateOfMember("etcd-1", inLock, renderDate)}
	if len(member) != 1 || len(member[0].Names) != 2 || !slices.Equal(again.Serials(), member.Serials()) {
		t.Errorf("the names in %s give %v", member.Text(), again.Serials())
	}

	all := must.Get(Credentials(store, s, filepath.Join(stored, "output"), renderDate))
	due, _ := all.Surplus(store.Cluster.Holders(), s.KeysOf)
	web := credentials.Holder{Client: "web"}
	if inLock.Has(web) || !slices.Equal(due.Holders(), []credentials.Holder{web}) || len(due.Serials()) != 1 {
		t.Errorf("with the output directory's record, %v are due to be revoked", due)
	}
}

func TestFormat6SecretsTellOfTheCertificatesThatAMemberHasHad(t *testing.T) {
	store := secrets.Store{Cluster: loadStored(filepath.Join(testdata, "format-6", "replaced", "cluster.yaml"))}
	s := must.Get(store.Open())
	due, _ := must.Get(store.Credentials(s, s.NotBefore)).Surplus(store.Cluster.Holders(), s.KeysOf)
	if len(due) != 2 || len(due.Serials()) != 4 || !slices.Equal(due.Holders(), []credentials.Holder{{Member: "a"}}) {
		t.Errorf("due to be revoked: %s", due.Text())
	}
	if late := must.Get(store.Credentials(s, s.NotAfter.AddDate(0, 1, 0))); len(late) > 0 {
		t.Errorf("after they have expired: %s", late.Text())
	}
}

// The Terraform module applies again whenever this part of the lock file changes.
func TestAFormat6LockFileKeepsItsCountOfRevocations(t *testing.T) {
	dir, stored := t.TempDir(), read(testdata, "format-6", "revocations", "cluster.lock")
	must.Succeed(t, os.CopyFS(dir, os.DirFS(filepath.Join(testdata, "format-6", "replaced"))))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "cluster.lock"), []byte(stored), 0o644))
	store := secrets.Store{Cluster: loadStored(filepath.Join(dir, "cluster.yaml"))}
	_, want, _ := strings.Cut(stored, "\ncertificates:\n")
	wantKept := func(after string, err error) {
		t.Helper()
		must.Succeed(t, err)
		if _, got, _ := strings.Cut(read(dir, "cluster.lock"), "\ncertificates:\n"); got != want || !strings.Contains(got, "revocations: 2\n") {
			t.Errorf("after %s, the certificates are\n%s", after, got)
		}
	}
	wantKept("an edit of another part", store.RecordCluster(member.Lineage{ID: 1}))
	wantKept("recording the secrets", store.RecordSecrets(must.Get(store.Open())))
}
