//go:build linux

package options

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/etcdconfig"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const (
	maxInt64 = "9223372036854775807"

	ecdsa128 = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
	ecdsa256 = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	ecdsaCBC = "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"
	chacha   = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"
	rsa128   = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"

	jwt = "jwt,priv-key=" + member.ServerKey
)

// edgesOfKind are tried on every option of the kind.
var edgesOfKind = map[string][]string{
	"bool":     {"true", "false"},
	"int":      {"0", "1", "-1", maxInt64, "-9223372036854775808"},
	"uint":     {"0", "1", "4294967295", "4294967296", maxInt64},
	"duration": {"0s", "1ms", "100y", "2562047h"},
	"text":     {"x", `%zz é "\$`},
	"list":     {"x", "*"},
}

// edgesOfOption are tried as well, under either name of the option. The longest
// election timeout is left out, since the first election would wait for it.
var edgesOfOption = map[string][]string{
	"auth-token": {"simple", "simple,a=b", "simple,a", "jwt", jwt, jwt + ",sign-method=ES256,ttl=5m",
		jwt + ",sign-method=HS512", jwt + ",sign-method=RS256", jwt + ",sign-method=EdDSA", jwt + ",sign-method=none",
		jwt + ",sign-method=ES256,ttl=5", jwt + ",sign-method=ES256,pub-key=" + member.ServerCert,
		jwt + ",sign-method=ES256,pub-key=" + member.PeerCert, "jwt,sign-method=ES256,pub-key=" + member.PeerCert,
		"jwt,sign-method=ES256,priv-key=" + member.ServerCert, "jwt,sign-method=HS256,pub-key=" + member.PeerCert,
		"jwt,sign-method=RS256,priv-key=/etc/etcd/absent.key"},
	"auto-compaction-retention": {"0", "1", maxInt64, "9ns", "1s", "2562047h"},
	"bcrypt-cost":               {"4", "31", "32"},
	"cipher-suites": {ecdsa128, ecdsa256, rsa128, ecdsa128 + ", " + rsa128, ecdsaCBC + "," + ecdsa128,
		"TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256," + ecdsa128, "ECDHE-ECDSA-AES128-GCM-SHA256"},
	"cors": {"https://a.test", "https://a.test:1/", "https://a.test:1, http://[::1]:2",
		"*,https://a.test:1"},
	"distributed-tracing-address": {"127.0.0.1:4317", "http://127.0.0.1:4317"},
	"election-timeout":            {"499", "500", "50001"},
	"heartbeat-interval":          {"200", "201", "3689348814741910324"},
	"logger":                      {"capnslog"},
	"max-request-bytes":           {"60", "9223372036854251519", "9223372036854251520"},
	"quota-backend-bytes":         {"20480", "262144", "1099511627776", "140737488355328"},
	"v2-deprecation":              {"not-yet", "write-only", "write-only-skip-check", "write-only-drop-data", "gone"},
}

// edges lists the values to try for each option of the series.
func edges(s series) map[string][]string {
	table := must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "internal", "etcdconfig", "etcd-options.txt")))
	values := map[string][]string{}
	for line := range strings.Lines(string(table)) {
		f := strings.Fields(line)
		if f[0] == "#" || f[1][:3] > s.version.Series() || f[2] < s.version.Series() {
			continue
		}
		ofKind, ok := edgesOfKind[f[3]]
		if !ok {
			ofKind = strings.Split(f[3], "|")
		}
		values[f[0]] = slices.Concat(ofKind, edgesOfOption[strings.TrimPrefix(f[0], "experimental-")])
	}
	if s.version.HasFeatureGates() {
		gates := strings.Fields("CompactHashCheck InitialCorruptCheck LeaseCheckpoint SetMemberLocalAddr " +
			"StopGRPCServiceOnDefrag TxnModeWriteWithSharedBuffer LeaseCheckpointPersist")
		if s.version.Minor > 6 {
			gates = append(gates, "FastLeaseKeepAlive", "PriorityRequest")
		}
		for _, value := range []string{"=true,", "=false,"} {
			values["feature-gates"] = append(values["feature-gates"], strings.Join(append(gates, ""), value))
		}
	}
	return values
}

// interactions are the options that etcd reads together. Every combination of their values is tried.
// "" leaves an option out.
var interactions = []map[string][]string{
	{"cipher-suites": {"", ecdsa128, rsa128, rsa128 + "," + ecdsaCBC, rsa128 + "," + chacha, rsa128 + "," + ecdsa256},
		"tls-max-version": {"TLS1.2"}},
	{"cipher-suites": {"", ecdsa128}, "tls-min-version": {"TLS1.3"}, "tls-max-version": {"TLS1.2", "TLS1.3"}},
	{"auto-compaction-mode": {"revision"}, "auto-compaction-retention": {"0", "1", maxInt64}},
	{"heartbeat-interval": {"10"}, "election-timeout": {"49", "50"}},
	{"enable-v2": {"true"}, "v2-deprecation": {"not-yet", "write-only"}, "experimental-enable-v2v3": {"", "/v2"}},
	{"enable-log-rotation": {"true", "false"}, "log-rotation-config-json": {`{"maxsize": 1}`}},
	{"experimental-enable-lease-checkpoint": {"", "true", "false"},
		"experimental-enable-lease-checkpoint-persist": {"", "true"},
		"feature-gates": {"", "LeaseCheckpoint=true", "LeaseCheckpointPersist=true"}},
	{"experimental-compact-hash-check-enabled": {"true"}, "feature-gates": {"CompactHashCheck=true"}},
	{"experimental-initial-corrupt-check": {"true"}, "feature-gates": {"InitialCorruptCheck=false"}},
	{"enable-distributed-tracing": {"true"}, "distributed-tracing-sampling-rate": {"-1", "1000000", "1000001"}},
	{"experimental-enable-distributed-tracing": {"true"},
		"experimental-distributed-tracing-sampling-rate": {"-1", "1000000", "1000001"}},
	{"enable-distributed-tracing": {"true"}, "distributed-tracing-address": {"%zz", "http://127.0.0.1:4317"}},
	{"experimental-enable-distributed-tracing": {"true"},
		"experimental-distributed-tracing-address": {"%zz", "http://127.0.0.1:4317"}},
	{"experimental-enable-distributed-tracing": {"true"}, "distributed-tracing-sampling-rate": {"-1"}},
	{"compaction-batch-limit": {"1"}, "experimental-compaction-batch-limit": {"1"}},
}

func combinations(choices map[string][]string) []etcdconfig.Options {
	all := []etcdconfig.Options{{}}
	for _, name := range sortedNames(choices) {
		var longer []etcdconfig.Options
		for _, options := range all {
			for _, value := range choices[name] {
				if value == "" {
					longer = append(longer, options)
				} else {
					longer = append(longer, merged(options, etcdconfig.Options{name: value}))
				}
			}
		}
		all = longer
	}
	return all
}
