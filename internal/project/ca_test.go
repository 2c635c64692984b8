package project

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

const (
	plainCluster = "name: demo\ndomain: etcd.test\nplatform: aws\nsshKeys: " + clustertest.SSHKey +
		"\nmembers: [{name: a}]\n"
	ownCA = "certs: {ca: {cert: own.crt, key: own.key}}\n"
)

// soon is a time at which the certificates from testca are valid.
var soon = time.Now().Add(time.Hour)

func put(t *testing.T, path string, data []byte) string {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o600))
	return path
}

func storeOf(file string) secrets.Store { return secrets.Store{Cluster: must.Get(spec.Load(file))} }

func clusterIn(t *testing.T, dir, more string) secrets.Store {
	return storeOf(put(t, filepath.Join(dir, "cluster.yaml"), []byte(plainCluster+more)))
}

func rendered(t *testing.T, store secrets.Store) *Result {
	t.Helper()
	result, err := Render(store, "", soon)
	must.Succeed(t, err)
	return result
}

// wantChain checks that clients get the files, and that members trust the first alone.
func wantChain(t *testing.T, result *Result, files ...string) {
	t.Helper()
	for _, name := range []string{"ca.crt", "clients/admin/ca.crt"} {
		if !bytes.Equal(testca.Read(t, filepath.Join(result.Dir, name)), testca.Read(t, files...)) {
			t.Errorf("%s is not %v", name, files)
		}
	}
	ca := must.Get(result.Renderer.Machine(result.Cluster.Members[0])).TLS[0]
	if ca.Path != member.CACert || ca.Content != string(testca.Read(t, files[0])) {
		t.Errorf("members would trust:\n%s", ca.Content)
	}
}

func TestClientsGetAnIntermediatesRootAndMembersDoNot(t *testing.T) {
	dir, pki := t.TempDir(), t.TempDir()
	root := testca.Make(t, pki, "root", testca.Request{})
	middle := testca.Make(t, pki, "middle", testca.Request{Issuer: root})
	own := testca.Make(t, pki, "own", testca.Request{Issuer: middle, Key: "genpkey -algorithm ed25519"})
	namesake := testca.Make(t, t.TempDir(), "root", testca.Request{})
	cert := put(t, filepath.Join(dir, "own.crt"), testca.Read(t, namesake.Cert, root.Cert, own.Cert, middle.Cert))
	key := put(t, filepath.Join(dir, "own.key"), testca.Read(t, own.Key))
	store := clusterIn(t, dir, ownCA)

	result := rendered(t, store)
	wantChain(t, result, own.Cert, middle.Cert, root.Cert)
	if len(result.Warnings) > 0 {
		t.Errorf("warned: %v", result.Warnings)
	}
	// Without -partial_chain, as Python's ssl module verifies.
	client := filepath.Join(result.Dir, "clients", "admin")
	testca.OpenSSL(t, "verify", "-CAfile", client+"/ca.crt", client+"/client.crt")

	must.Succeed(t, os.Remove(cert), os.Remove(key))
	if changes := rendered(t, store).Changes; len(changes) > 0 {
		t.Errorf("putting the CA's files away changed %s", changes[0].Path)
	}

	// A rotation away from the intermediate takes its root along.
	store = clusterIn(t, dir, "")
	for _, want := range []int{4, 4, 1} {
		s := must.Get(store.Update(func(s *secrets.Secrets) error {
			*s = *must.Get(s.Rotated(store.Cluster, soon))
			return nil
		}))
		if got := bytes.Count(must.Get(store.Open()).ClientBundle(), []byte("BEGIN")); got != want {
			t.Errorf("in the phase %s, clients get %d certificates, not %d", s.Phase, got, want)
		}
	}
}

func TestStoredSecretsGainTheRootWithoutBeingRewritten(t *testing.T) {
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	own := testca.Make(t, dir, "own", testca.Request{Issuer: root})
	alone := put(t, filepath.Join(dir, "alone.crt"), testca.Read(t, own.Cert))
	store := clusterIn(t, dir, ownCA)
	first := rendered(t, store)
	if !strings.Contains(first.Warnings.Error(), "without its root") {
		t.Errorf("got the warnings %q", first.Warnings)
	}
	stored := testca.Read(t, store.Path())

	put(t, own.Cert, testca.Read(t, alone, root.Cert))
	second := rendered(t, store)
	wantChain(t, second, alone, root.Cert)
	if !bytes.Equal(stored, testca.Read(t, store.Path())) ||
		second.Secrets.Hash() != first.Secrets.Hash() {
		t.Error("the root changed the secrets")
	}

	must.Get(store.Update(func(s *secrets.Secrets) error { return s.Renew(time.Hour, soon) }))
	must.Succeed(t, os.Remove(own.Cert))
	wantChain(t, rendered(t, store), alone, root.Cert)
}

func TestValidateRefusesTheCAsThatRenderRefuses(t *testing.T) {
	placed := regexp.MustCompile(`^\S+cluster.yaml:\d+:\d+: `)
	with := func(extension string) testca.Request { return testca.Request{Extensions: []string{extension}} }
	for name, test := range map[string]struct {
		ca   testca.Request
		at   time.Time
		want string
	}{
		"a good one":  {testca.Request{}, soon, ""},
		"a leaf":      {testca.Request{Leaf: true}, soon, "not a CA certificate"},
		"a short key": {testca.Request{Key: "genrsa 1024"}, soon, "2048 bits"},
		"expired":     {testca.Request{}, soon.AddDate(2, 0, 0), "expired"},
		"too narrow":  {with("nameConstraints=critical,permitted;DNS:etcd.test"), soon, `"localhost"`},
		"wide enough": {with("nameConstraints=critical,permitted;DNS:etcd.test,permitted;DNS:localhost"), soon, ""},
		"a large one": {with("nsComment=" + strings.Repeat("x", 9000)), soon, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testca.Make(t, dir, "own", test.ca)
			store := clusterIn(t, dir, clustertest.Embedded(ownCA))
			_, validateErr := Validate(store.Cluster, test.at)
			_, renderErr := Check(store, "", test.at)
			for _, err := range []error{validateErr, renderErr} {
				if (err == nil) != (test.want == "") ||
					err != nil && (!strings.Contains(err.Error(), test.want) || !placed.MatchString(err.Error())) {
					t.Errorf("got %v, want %q", err, test.want)
				}
			}
		})
	}
}

func TestValidatePassesWhatRenderPasses(t *testing.T) {
	dir := t.TempDir()
	check := func(what, more, warning, failure string) {
		t.Helper()
		warnings, err := Validate(clusterIn(t, dir, more).Cluster, soon)
		if len(warnings) != min(len(warning), 1) || !strings.Contains(warnings.Error(), warning) ||
			(err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
			t.Errorf("%s: got the warnings %q and the error %v", what, warnings, err)
		}
	}
	check("a checkout without the CA", ownCA, "was not checked", "")
	own := testca.Make(t, dir, "own", testca.Request{
		Extensions: []string{"nameConstraints=critical,permitted;DNS:etcd.test,permitted;DNS:localhost"}})
	rendered(t, clusterIn(t, dir, ownCA))
	check("a name that the CA in use excludes", "certs: {ca: {cert: own.crt, key: own.key}, extraNames: [x.example]}",
		"", "too narrow")
	must.Succeed(t, os.Remove(own.Key))
	check("the key put away", ownCA, "", "")
	testca.Make(t, dir, "own", testca.Request{Leaf: true})
	check("an unusable next CA", ownCA, "not a CA certificate", "")
}
