package spec

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// quiet is a cluster that has no warning.
const quiet = head + members + "sshKeys: " + clustertest.SSHKey + "\n"

func withOptions(version, options string) string {
	return quiet + "etcd: {version: " + version + ", options: {" + options + "}}\n"
}

// wantEach checks that the problems are complete, and that each has its part of the text.
func wantEach(t *testing.T, got problem.List, parts ...string) {
	t.Helper()
	if len(got) != len(parts) {
		t.Fatalf("got %d problems, want %q:\n%v", len(got), parts, got)
	}
	for i, p := range got {
		if !strings.Contains(p.Error(), parts[i]) || p.Pos.Col == 0 || p.Hint == "" {
			t.Errorf("want a position, a hint and %q in: %v", parts[i], p)
		}
	}
}

func warningsOf(t *testing.T, text string) problem.List {
	t.Helper()
	c, err := Parse("c.yaml", []byte(reachable(text)))
	must.Succeed(t, err)
	return c.Warnings
}

// test/options shows with real etcd which values must be refused. This is about what the user is told.
func TestARefusedOptionSaysWhatToWrite(t *testing.T) {
	for _, test := range []struct{ version, options, want string }{
		{"3.6.17", "cipher-suites: ECDHE-ECDSA-AES128-GCM-SHA256", "write " + ecdsaHTTP2Suite},
		{"3.6.17", "cipher-suites: 'AES256-SHA:AES128-SHA'", "write TLS_RSA_WITH_AES_256_CBC_SHA"},
		{"3.6.17", "cipher-suites: TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "add " + ecdsaHTTP2Suite},
		{"3.6.17", "cipher-suites: TLS_AES_128_GCM_SHA256", "set tls-min-version to TLS1.3"},
		{"3.5.7", "cipher-suites: " + rsaHTTP2Suite, "TLS 1.3 is off"},
		{"3.6.17", "cipher-suites: []", "is empty"},
		{"3.6.17", "cipher-suites: [[a]]", "expected one value"},
		{"3.6.17", "max-wals: [1, 2]", "expected one value"},
		{"3.6.17", "listen-client-urls: [a, b]", "etcdgen sets this option"},
		{"3.6.17", "cors: 'https://app.test'", "a port"},
		{"3.6.17", "logger: capnslog", "zap"},
		{"3.6.17", "enable-log-rotation: true", "journal"},
		{"3.6.17", "quota-backend-bytes: 8192", "in bytes"},
		{"3.6.17", "auth-token: 'jwt,sign-method=RS256,priv-key=/etc/etcd/tls/../k'", `cannot see "/etc/etcd/k"`},
		{"3.5.36", "auth-token: 'jwt,sign-method=EdDSA,priv-key=k'", "sign-method that etcd 3.5 knows"},
		{"3.6.12", "v2-deprecation: write-only-skip-check", "3.6.13 or later"},
		{"3.6.17", "client-cert-auth: false", "itself, to true"},
		{"3.6.17", "data-dir: /data", "itself, to /var/lib/etcd"},
		{"3.6.17", "experimental-enable-lease-checkpoint: maybe, feature-gates: LeaseCheckpointPersist=true",
			"true or false"},
	} {
		t.Run(test.options, func(t *testing.T) {
			wantEach(t, problemsOf(t, withOptions(test.version, test.options)), test.want)
		})
	}
}

func TestAnUnwiseOptionGetsAWarning(t *testing.T) {
	for options, want := range map[string]string{
		"cipher-suites: " + rsaHTTP2Suite:         "only TLS 1.3 clients",
		"enable-v2: true":                         "in no backup",
		"unsafe-no-fsync: true":                   "power failure",
		"experimental-memory-mlock: true":         "locked memory",
		"quota-backend-bytes: 8589934593":         "8 GiB",
		"max-request-bytes: 1024":                 "more than 1024 bytes",
		"quota-backend-bytes: 65536":              "a few writes",
		"max-txn-ops: 0":                          "every transaction",
		"max-concurrent-streams: 1":               "one watch",
		"auto-compaction-retention: 10000000":     "counts hours",
		"experimental-compaction-batch-limit: -1": "no compaction",
	} {
		t.Run(options, func(t *testing.T) { wantEach(t, warningsOf(t, withOptions("3.5.36", options)), want) })
	}
	wantEach(t, warningsOf(t, withOptions("3.7.4", "log-format: console")), "as JSON")
}

func TestATokenKeyMustReachTheContainer(t *testing.T) {
	const token = "options: {auth-token: [jwt, sign-method=RS256, priv-key=/etc/etcd/tls/jwt.key]}"
	wantEach(t, warningsOf(t, quiet+"etcd: {"+token+"}"), "not every member's Butane")

	live := strings.Replace(quiet, "}]", ", mac: 525400000001}]", 1) +
		"pxe: {url: 'http://b', version: 1}\ndataDisk: /dev/sda\n"
	wantEach(t, warningsOf(t, live+"etcd: {"+token+"}"), "copy the key")

	butane := filepath.Join(t.TempDir(), "jwt.bu")
	must.Succeed(t, os.WriteFile(butane, []byte("storage: {files: [{path: /etc/etcd/tls/jwt.key}]}"), 0o600))
	wantEach(t, warningsOf(t, quiet+"butane: "+butane+"\netcd: {"+token+"}"))

	wantEach(t, warningsOf(t, quiet+"etcd: {image: 'r.test/etcd:v3.6.17', "+strings.Replace(token, "/tls", "", 1)+"}"),
		"unless etcd.image itself holds")
}

func TestSpellingsOfOptionsMeanTheSame(t *testing.T) {
	const both = ecdsaHTTP2Suite + "," + rsaHTTP2Suite
	for normal, others := range map[string][]string{
		"": {
			"client-cert-auth: true, peer-client-cert-auth: yes, auto-tls: false, --peer-auto-tls: 'False'",
			"ETCD_DATA_DIR: /var/lib/etcd/, cert-file: /etc/etcd/tls/server.crt, log-outputs: [stderr]",
			"strict-reconfig-check: true, force-new-cluster: false, name: a",
			"advertise-client-urls: 'https://a.etcd.test:2379'",
			"auto-compaction-mode: periodic, auto-compaction-retention: 60m",
		},
		"cipher-suites: '" + both + "'": {
			"cipher-suites: [" + both + "]",
			"cipher-suites: '" + strings.ReplaceAll(both, ",", ", ") + ",'",
			"cipher-suites: '" + strings.ToLower(strings.ReplaceAll(both, ",", " ")) + "'",
		},
		"cors: 'https://a.test:1,https://b.test:2'": {"cors: ['https://a.test:1', 'https://b.test:2']"},
		"host-whitelist: 'a,b'":                     {"host-whitelist: [a, b]"},
		"feature-gates: 'LeaseCheckpoint=true,LeaseCheckpointPersist=true'": {
			"feature-gates: [LeaseCheckpoint=true, leasecheckpointpersist=on]"},
	} {
		want := meaning(t, "c.yaml", withOptions("3.6.17", normal)).Etcd.Options
		for _, other := range others {
			if got := meaning(t, "c.yaml", withOptions("3.6.17", other)).Etcd.Options; !maps.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", other, got, want)
			}
		}
	}
}

func TestAnOldReleaseIsAcceptedWithItsFaults(t *testing.T) {
	const corrupts, defrag, restore, promotions = "corrupts", "defragment", "etcdgen restore", "promoted"
	for version, want := range map[string][]string{
		"3.5.2": {corrupts, defrag, restore, promotions}, "3.5.3": {defrag, restore, promotions},
		"3.5.9": {restore, promotions}, "3.5.10": {promotions}, "3.5.25": {promotions}, "3.5.26": nil,
		"3.6.4": {defrag}, "3.6.5": nil, "3.7.0": nil,
	} {
		t.Run(version, func(t *testing.T) { wantEach(t, warningsOf(t, withOptions(version, "")), want...) })
	}
	wantEach(t, warningsOf(t, quiet+"etcd: {image: 'r.test/etcd:v3.5.20'}"), "etcd.image: etcd 3.5.20")
}

func TestAnOptionOfALaterReleaseIsIgnoredWhateverItsValue(t *testing.T) {
	const options = "tls-min-version: TLS1.3, cipher-suites: " + ecdsaHTTP2Suite
	wantEach(t, warningsOf(t, withOptions("3.5.7", options)),
		"restore", "promoted", "tls-min-version: etcd 3.5.7 ignores this option, which came in 3.5.8")
	wantEach(t, problemsOf(t, withOptions("3.5.8", options)), "cannot be chosen for TLS 1.3")
}

// HTTP/2 requires one of these two in any list of cipher suites.
const (
	ecdsaHTTP2Suite = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
	rsaHTTP2Suite   = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
)
