package secrets

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

// version1 protects nothing: its keys were made for these tests.
const version1 = "testdata/version1.yaml"

// Users keep this file for years, and Terraform compares what is made of it.
func TestTheFirstFormatGivesTheSameBytesForGood(t *testing.T) {
	t.Parallel()
	text := testca.Read(t, version1)
	s, err := parse(version1, text)
	must.Succeed(t, err)
	if string(s.marshal()) != strings.Replace(string(text), "version: 1", "version: 6", 1) {
		t.Error("more than the version changes when the file is written again")
	}
	hash := sha256.New()
	for _, role := range []certs.Role{certs.Server, certs.Peer, certs.Client} {
		pair, err := s.IssueMember(role, "a", "a.etcd.example.internal", "10.0.0.11")
		must.Succeed(t, err)
		hash.Write(append(pair.Cert, pair.Key...))
	}
	const want = "bbd3063b2e91b28fb47c5d3826fba9799f747f70efb64841e183a260178bef2e"
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
		t.Errorf("the certificates and keys hash to %s", got)
	}
}

func TestAFileThatAnEditorSavedIsStillRead(t *testing.T) {
	t.Parallel()
	st := storeIn(t, t.TempDir())
	s := kept(t, st)
	must.Succeed(t, os.WriteFile(st.Path(),
		[]byte("\ufeff"+strings.ReplaceAll(string(testca.Read(t, st.Path())), "\n", "\r\n")), 0o600))
	wantStored(t, st, s)
}

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{20,}`)

// wantNoEcho fails if the error has even a few characters of a key or the seed in text.
func wantNoEcho(t *testing.T, text []byte, err error) {
	t.Helper()
	for _, run := range base64Run.FindAllString(string(text), -1) {
		for i := 0; i+7 <= len(run); i++ {
			if strings.Contains(err.Error(), run[i:i+7]) {
				t.Fatalf("the error repeats the file: %v", err)
			}
		}
	}
}

func TestADamagedFileIsNeitherOverwrittenNorEchoed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pattern, replacement, want string }{
		"empty":                    {`(?s).*`, "", ":1:1: the secrets file is damaged"},
		"zeroed":                   {`seed`, "\x00\x00\x00\x00", "damaged"},
		"a seed taken as an alias": {`seed: `, "seed: *", "damaged"},
		"a seed as the version":    {`(?s)version: 1(.*)seed: (\S+)`, "version: $2${1}seed: $2", "damaged"},
		"a seed as the phase": {`(?s)phase: steady(.*)seed: (\S+)`, "phase: $2${1}seed: $2",
			"phase: the secrets file is damaged"},
		"a seed as a date": {`seed: (\S+)\nnotBefore: .*`, "seed: $1\nnotBefore: $1",
			"notBefore: the secrets file is damaged"},
		"a seed as a repeated key": {`seed: (\S+)`, "seed: $1\n$1: 1\n$1: 2", "damaged"},
		"a short seed":             {`seed: ....`, "seed: ", "the seed is incomplete"},
		"a line of the key lost":   {`(BEGIN PRIVATE KEY-----\n).*\n`, "$1", "the key cannot be read"},
		"the key out of line":      {`(BEGIN PRIVATE KEY-----\n) *`, "$1", "damaged"},
		"a phase without its CA":   {`phase: steady`, "phase: issue-new", "does not match the phase"},
		"dates in the wrong order": {`notAfter: "2`, `notAfter: "1`, "not a date after notBefore"},
		"a seed as a predecessor":  {`seed: (\S+)`, "seed: $1\npredecessors: [$1]", "an entry is not a hash"},
		"from a later release":     {`version: 1`, "version: 7", "upgrade etcdgen"},
	} {
		t.Run(name, func(t *testing.T) {
			st := storeIn(t, t.TempDir())
			whole := testca.Read(t, version1)
			must.Succeed(t, os.Mkdir(st.Cluster.Path("secrets"), 0o700))
			must.Succeed(t, os.WriteFile(st.Path(),
				regexp.MustCompile(c.pattern).ReplaceAll(whole, []byte(c.replacement)), 0o600))
			wantNoEcho(t, whole, wantRefusal(t, st, st.Path(), c.want))
		})
	}
}

func TestAFileCutOffAnywhereIsRefused(t *testing.T) {
	t.Parallel()
	whole := bytes.TrimSpace(testca.Read(t, version1))
	for n := range whole {
		if _, err := parse("f", whole[:n]); err == nil {
			t.Fatalf("accepted the first %d of %d bytes", n, len(whole))
		}
	}
}

func FuzzParse(f *testing.F) {
	whole := testca.Read(f, version1)
	f.Add(whole)
	f.Add([]byte("version: 1\ncluster: &a demo\nphase: trust-both\ncas: [{cert: *a}, ~]\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parse("f", data)
		if err != nil {
			wantNoEcho(t, whole, err)
			return
		}
		text := s.marshal()
		again, err := parse("f", text)
		must.Succeed(t, err)
		if !again.Equal(s) {
			t.Error("what was read does not survive being written")
		}
		_, _ = s.IssueClient(spec.Client{Name: spec.Admin}) // may refuse, but not crash
	})
}
