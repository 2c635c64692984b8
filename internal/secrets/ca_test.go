package secrets

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func ownCA(name string) string {
	return "certs: {ca: {cert: " + name + ".crt, key: " + name + ".key}}"
}

func TestAnImportedCAIsTheOnlyAnchorAndBoundsTheLeafCertificates(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	own := testca.Make(t, dir, "own", testca.Request{Issuer: root})
	alone := testca.Read(t, own.Cert)
	must.Succeed(t, os.WriteFile(own.Cert, append([]byte("\ufeff"), testca.Read(t, own.Cert, root.Cert)...), 0o600))
	s := kept(t, storeIn(t, dir, ownCA("own")))
	if !bytes.Equal(s.Bundle(), alone) {
		t.Errorf("members would trust:\n%s", s.Bundle())
	}
	if end := s.Issuer().Certificate().NotAfter; !s.NotAfter.Equal(end) {
		t.Errorf("the leaf certificates expire on %s, and the CA on %s", s.NotAfter, end)
	}
}

func TestACAThatCannotBeImportedIsPlacedInTheClusterFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testca.Make(t, dir, "own", testca.Request{})
	testca.Make(t, dir, "leaf", testca.Request{Leaf: true})
	_, err := New(storeIn(t, dir, ownCA("absent")).Cluster, now)
	wantError(t, err, "cluster.yaml:4:", "certs.ca.cert: cannot read", "certs.ca.key: cannot read")
	_, err = New(storeIn(t, dir, ownCA("leaf")).Cluster, now)
	wantError(t, err, "cluster.yaml:4:", "not a CA certificate")
	_, err = New(storeIn(t, dir, ownCA("own")).Cluster, now.AddDate(2, 0, 0))
	wantError(t, err, "cluster.yaml:4:", "the CA expired on")
	_, err = New(storeIn(t, dir, ownCA("own")).Cluster, now.Add(-day))
	wantError(t, err, "not valid before")
}

func TestAChangeOfCertsCAIsNeverIgnored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	own := testca.Make(t, dir, "own", testca.Request{Issuer: root})
	st := storeIn(t, dir, ownCA("own"))
	kept(t, st)
	imported, err := st.Open()
	must.Succeed(t, err)
	check := func(what string, s *Secrets, line string, want bool) {
		t.Helper()
		warnings := s.Unfinished(storeIn(t, dir, line).Cluster)
		if strings.Contains(warnings.Error(), "not in effect") != want {
			t.Errorf("%s: got the warnings %q", what, warnings)
		}
	}
	check("unchanged", imported, ownCA("own"), false)
	check("deleted from the file", imported, "", false)
	check("other files", imported, ownCA("root"), true)
	check("a mistyped path", imported, ownCA("absent"), true)
	check("added to a cluster with a generated CA", generated(t, storeIn(t, dir)), ownCA("absent"), true)

	below := testca.Make(t, dir, "below", testca.Request{Issuer: own})
	must.Succeed(t, os.WriteFile(below.Cert, testca.Read(t, below.Cert, own.Cert), 0o600))
	check("a chain that leads through the CA in use", imported, ownCA("below"), true)

	must.Succeed(t, os.Remove(own.Key))
	check("the key put away", imported, ownCA("own"), false)
	must.Succeed(t, os.Remove(own.Cert))
	check("both files put away", imported, ownCA("own"), false)
	must.Succeed(t, os.Rename(root.Cert, own.Cert))
	check("another certificate at the same path", imported, ownCA("own"), true)
}
