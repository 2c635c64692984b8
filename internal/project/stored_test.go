package project

import (
	"crypto/ecdsa"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const testdata = "../../testdata"

// renderDate is a day on which the stored certificates are valid.
var renderDate = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func read(path ...string) string { return string(must.Get(os.ReadFile(filepath.Join(path...)))) }

// loadStored takes the one upgrade step that a cluster file may need: on metal, push needs a login.
func loadStored(path string) *spec.Cluster {
	return must.Get(spec.Parse(path, []byte(clustertest.WithLogin(read(path)))))
}

func issue(s *secrets.Secrets, role certs.Role, name string) (certs.Pair, error) {
	switch role {
	case certs.Client:
		return s.IssueClient(spec.Client{Name: name})
	case certs.PasswordClient:
		return s.IssueClient(spec.Client{Name: name, Auth: spec.AuthPassword})
	default:
		return s.IssueMember(role, name)
	}
}

func publicKey(pair certs.Pair) string {
	public := must.Get(tls.X509KeyPair(pair.Cert, pair.Key)).Leaf.PublicKey.(*ecdsa.PublicKey)
	return hex.EncodeToString(must.Get(public.Bytes()))
}

func lockFields(path ...string) (fields map[string]any) {
	if err := yaml.Unmarshal([]byte(read(path...)), &fields); err != nil {
		panic(err)
	}
	return fields
}

// renderStored renders a copy of the two clusters in testdata/<format>, and checks
// that they give the keys listed there and that the stored files lose nothing.
func renderStored(t *testing.T, format string) (dir string, stores map[string]secrets.Store) {
	t.Helper()
	dir, stores = t.TempDir(), map[string]secrets.Store{}
	must.Succeed(t, os.CopyFS(dir, os.DirFS(filepath.Join(testdata, format))))
	opened := map[string]*secrets.Secrets{}
	for _, name := range []string{"metal", "encrypted"} {
		c := loadStored(filepath.Join(dir, name+".yaml"))
		stores[name] = secrets.Store{Cluster: c, Identity: filepath.Join(dir, "identity.txt")}
		opened[name] = must.Get(Render(stores[name], "", renderDate)).Secrets
	}
	for _, path := range []string{"secrets/metal.yaml", "secrets/encrypted.yaml.age"} {
		if read(dir, path) != read(testdata, format, path) {
			t.Errorf("a render changed %s", path)
		}
	}
	for name, store := range stores {
		before, after := lockFields(testdata, format, name+".lock"), lockFields(store.LockPath())
		// A render that has a client to record writes the newest format, which has them under credentials.
		if after["version"] != before["version"] && after["credentials"] != nil {
			delete(before, "version")
			delete(before, "clients")
		}
		// A render also records the names in the members' certificates.
		entries, _ := after["credentials"].([]any)
		for _, entry := range entries {
			delete(entry.(map[string]any), "names")
		}
		for field, value := range before {
			if !reflect.DeepEqual(after[field], value) {
				t.Errorf("a render changed %s in %s.lock:\n%s", field, name, read(store.LockPath()))
			}
		}
		if store.UpgradeIsUnapplied() != (format < "format-5") {
			t.Errorf("%s.lock no longer tells which release made it", name)
		}
		written := read(store.LockPath())
		if must.Get(Render(store, "", renderDate)); read(store.LockPath()) != written {
			t.Errorf("a second render changed %s.lock", name)
		}
	}
	for line := range strings.Lines(read(dir, "public-keys.txt")) {
		f := strings.Fields(line)
		cluster, role, name, want := f[0], certs.Role(f[1]), f[2], f[3]
		pair := must.Get(issue(opened[cluster], role, name))
		// That list has the key of app as if it had not been revoked, which is how a member's is derived.
		if format == "format-3" && name == "app" {
			pair = must.Get(opened[cluster].IssueMember(role, name))
		}
		if publicKey(pair) != want {
			t.Errorf("the %s key of %s in %s has changed", role, name, cluster)
		}
	}
	return dir, stores
}

func TestWhatFormat1StoredOpensAndGivesTheSameKeysAndPaths(t *testing.T) {
	dir, _ := renderStored(t, "format-1")
	for _, path := range strings.Fields(read(dir, "paths.txt")) {
		if _, err := os.Stat(filepath.Join(dir, "out", path)); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatFormat2StoredOpensAndGivesTheSameKeysAndRecords(t *testing.T) {
	dir, stores := renderStored(t, "format-2")
	_, firstStores := renderStored(t, "format-1")
	lineages := map[string]member.Lineage{
		"metal":     {ID: 0xf3c1a9e07b52d846, Replaces: []member.ID{0x1e10, 0x1234567890123456}, Generation: 2},
		"encrypted": {ID: 0x8a41c07d9e2b6f35},
	}
	for name, store := range stores {
		s := must.Get(store.Open())
		if !strings.Contains(read(store.LockPath()), "secrets: "+s.Hash()+"\n") {
			t.Errorf("%s: the hash has changed to %s", name, s.Hash())
		}
		if !s.DescendsFrom(must.Get(firstStores[name].Open()).Hash()) {
			t.Errorf("%s does not descend from the format 1 file that it was made from", name)
		}
		if got := must.Get(store.RecordedCluster()); !reflect.DeepEqual(got, lineages[name]) {
			t.Errorf("%s records the cluster %+v", name, got)
		}
	}
	record := must.Get(member.ParseRecord(read(dir, "member", "record.json")))
	want := member.Record{
		Cluster: lineages["metal"], Secrets: must.Get(stores["metal"].Open()).Hash(),
		AppliedBy: "ops@workstation", AppliedAt: renderDate,
	}
	if !reflect.DeepEqual(record, want) {
		t.Errorf("the member's record is %+v", record)
	}
}

func TestFormat2RecordsFoundAddresses(t *testing.T) {
	c := loadStored(filepath.Join(clustertest.Root(), "testdata", "format-2", "found.yaml"))
	got := must.Get(secrets.Store{Cluster: c}.WithRecordedAddresses()).Cluster.FoundAddresses()
	want := spec.Addresses{"etcd-1": netip.MustParseAddr("10.20.0.31"), "etcd-2": netip.MustParseAddr("10.20.0.32")}
	if !maps.Equal(got, want) {
		t.Errorf("the addresses are %v", got)
	}
}

func TestWhatFormat3StoredOpensAndGivesTheSameKeysAndRevocations(t *testing.T) {
	_, stores := renderStored(t, "format-3")
	revoked := map[string]string{
		"metal": "5A034F33E5FB52FDE1DDADA0B150A1A3 6D63D77688C644393AA4CD965F77AC78 " +
			"76B8924790343756CAF84B9A3FA665A0 79378253714B194C118C633987D1A383",
		"encrypted": "47B42669FC97090EA17CC2FC763247E8 5FFDEF147E7D2E7BBAB7ED23737F0999 " +
			"61E79840DE9F9A55691E1645A4311BE1 77DA0DB77C07D4C986F6C416EEE4604A",
	}
	for name, store := range stores {
		s := must.Get(store.Open())
		if !strings.Contains(read(store.LockPath()), "secrets: "+s.Hash()+"\n") {
			t.Errorf("%s: the hash has changed to %s", name, s.Hash())
		}
		if got := must.Get(store.Credentials(s, renderDate)).RevokedSerials(); fmt.Sprint(got) != "["+revoked[name]+"]" {
			t.Errorf("%s revokes %v", name, got)
		}
		if len(s.Earlier(renderDate)) != 1 || s.HasUnrecorded() != (name == "encrypted") {
			t.Errorf("%s: earlier certificates are %v, unrecorded: %v", name, s.Earlier(renderDate), s.HasUnrecorded())
		}
	}
	metal := stores["metal"]
	s := must.Get(metal.Open())
	// As release 2 gives it, after the revocation.
	if got := publicKey(must.Get(issue(s, certs.Client, "app"))); !strings.HasPrefix(got, "04a6fa34bfba8066059a239d5274c022ec") {
		t.Errorf("the key of app has changed to %s", got)
	}
	if s.Password("patroni") != "dda14a2f978dcbd0a3e3c9d89c772507559ff97bb193a42486d67568b3fde4d5" {
		t.Error("the password of patroni has changed")
	}
	due, undecided := must.Get(metal.Credentials(s, renderDate)).Surplus(metal.Cluster.Holders(), s.KeysOf)
	if len(due) > 0 || !slices.Equal(undecided.Holders(), []credentials.Holder{{Client: "gone"}}) {
		t.Errorf("%v are due to be revoked, and %v undecided", due, undecided)
	}
	if warnings := metal.LimitWarnings(); len(warnings) > 0 {
		t.Errorf("the recorded limits no longer match: %v", warnings)
	}
}

func TestWhatFormat5StoredOpensAndGivesTheSameKeysPasswordsAndDigests(t *testing.T) {
	dir, stores := renderStored(t, "format-5")
	for name, store := range stores {
		s := must.Get(store.Open())
		if !strings.Contains(read(store.LockPath()), "secrets: "+s.Hash()+"\n") {
			t.Errorf("%s: the hash has changed to %s", name, s.Hash())
		}
		record := must.Get(store.Credentials(s, renderDate))
		due, _ := record.Surplus(store.Cluster.Holders(), s.KeysOf)
		first := credentials.Entry{Holder: credentials.Holder{Member: "etcd-1"}, Keys: secrets.FirstKeys}
		if len(due) > 0 || record.StateOf(first) != credentials.Revoked || s.IsRevoked(record, first.Holder) {
			t.Errorf("%s: %v are due to be revoked, in %s", name, due, record.Text())
		}
		if locked := must.Get(store.Generations()); locked.Confirmed.Number != 2 || locked.Pending.Number != 3 {
			t.Errorf("%s: the generations are %v", name, locked)
		}
	}
	metal := stores["metal"]
	s := must.Get(metal.Open())
	for line := range strings.Lines(read(dir, "passwords.txt")) {
		if f := strings.Fields(line); s.Password(f[0]) != f[1] {
			t.Errorf("the password of %s has changed", f[0])
		}
	}

	record := must.Get(member.ParseRecord(read(dir, "member", "record.json")))
	if record.Secrets != s.Hash() || !reflect.DeepEqual(record.Cluster, must.Get(metal.RecordedCluster())) {
		t.Errorf("the member's record is %+v", record)
	}
	onMember := must.Get(credentials.Parse([]byte(read(dir, "member", "credentials.json"))))
	inLock := must.Get(metal.Credentials(s, renderDate))
	for i := range inLock {
		inLock[i].Names = nil
	}
	if !reflect.DeepEqual(onMember, inLock) {
		t.Errorf("the member's credentials are not the lock file's: %s", onMember.Text())
	}
	confirmed := must.Get(metal.Generations()).Confirmed
	g := must.Get(history.Parse([]byte(read(dir, "member", "generations", confirmed.FileName()))))
	if g.ID != confirmed || g.By != "ops@workstation" || !g.At.Equal(renderDate) || g.Commit == "" || len(g.Follows) != 1 {
		t.Errorf("the generation is %+v", g)
	}
	// A later release may add fields. A value that changed would show as an edit that nobody made.
	settings := metal.Cluster.RecordedSettings()
	for field, value := range g.Settings {
		if settings[field] != value {
			t.Errorf("%s was recorded as %s, and is now %s", field, value, settings[field])
		}
	}
}
