package secrets

import (
	"crypto/x509"
	"os"
	"testing"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// verifies reports whether whoever trusts the bundle accepts a server certificate of s that comes with its chain.
func verifies(bundle []byte, s *Secrets) bool {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now}
	options.Roots.AppendCertsFromPEM(bundle)
	options.Intermediates.AppendCertsFromPEM(s.ClientBundle())
	_, err := certs.Certificates(must.Get(s.IssueMember(certs.Server, "a", "localhost")).Cert)[0].Verify(options)
	return err == nil
}

func TestTheNextCAGetsNoRootThatItsFileLeavesOut(t *testing.T) {
	t.Parallel()
	for _, old := range []string{"root", "sibling"} {
		dir := t.TempDir()
		root := testca.Make(t, dir, "root", testca.Request{})
		sibling := testca.Make(t, dir, "sibling", testca.Request{Issuer: root})
		must.Succeed(t, os.WriteFile(sibling.Cert, testca.Read(t, sibling.Cert, root.Cert), 0o600))
		testca.Make(t, dir, "next", testca.Request{Issuer: root})
		stolen, st := kept(t, storeIn(t, dir, ownCA(old))), storeIn(t, dir, ownCA("next"))

		for _, phase := range []Phase{TrustBoth, IssueNew, Steady} {
			s := rotated(t, st, now, phase)
			for _, bundle := range [][]byte{s.ClientBundle(), must.Get(st.OpenPublic()).ClientBundle()} {
				if got := verifies(bundle, stolen); got != (phase != Steady) {
					t.Errorf("at %s, clients accept the %s's certificates: %t", phase, old, got)
				}
			}
		}
	}
}

func TestNoCAAboveThePresentOneIsTheNext(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	root := testca.Make(t, dir, "root", testca.Request{})
	middle := testca.Make(t, dir, "middle", testca.Request{Issuer: root})
	own := testca.Make(t, dir, "own", testca.Request{Issuer: middle})
	must.Succeed(t, os.WriteFile(own.Cert, testca.Read(t, own.Cert, middle.Cert, root.Cert), 0o600))
	s := kept(t, storeIn(t, dir, ownCA("own")))
	for name, above := range map[string]*testca.Files{"root": root, "middle": middle} {
		if !verifies(testca.Read(t, above.Cert), s) {
			t.Fatalf("the %s would have been a safe choice", name)
		}
		_, err := s.Rotated(storeIn(t, dir, ownCA(name)).Cluster, now)
		wantError(t, err, "the old certificates would stay valid")
	}
}
