package project

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestACAThatStrictClientsRefuseGetsAWarning(t *testing.T) {
	for want, request := range map[string]testca.Request{
		"":                        {},
		"no keyUsage":             {NoKeyUsage: true},
		"no subjectKeyIdentifier": {Extensions: []string{"subjectKeyIdentifier=none", "authorityKeyIdentifier=none"}},
	} {
		dir := t.TempDir()
		ca := testca.Make(t, dir, "ca", request)
		leaf := testca.Make(t, dir, "leaf", testca.Request{Issuer: ca, Leaf: true})
		said, err := exec.Command("openssl", "verify", "-x509_strict", "-CAfile", ca.Cert, leaf.Cert).CombinedOutput()
		if (err == nil) != (want == "") {
			t.Errorf("of a CA with %q, OpenSSL says: %s", want, said)
		}
		c := must.Get(spec.Parse(filepath.Join(dir, "c.yaml"), fmt.Appendf(nil,
			"name: a\ndomain: a.test\nplatform: aws\ncerts: {validity: 30d, ca: {cert: %q, key: %q}}\n%s",
			ca.Cert, ca.Key, clustertest.Numbered(1))))
		warnings := fmt.Sprint(must.Get(Validate(c, time.Now().Add(time.Hour))))
		if strings.Contains(warnings, "verify strictly") != (want != "") || !strings.Contains(warnings, want) {
			t.Errorf("a CA with %q gets the warnings %s", want, warnings)
		}
	}
}
