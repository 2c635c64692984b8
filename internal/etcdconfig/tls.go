package etcdconfig

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

const (
	// HTTP/2 requires one of these two in any list, and etcd does not start otherwise.
	ecdsaHTTP2Suite = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
	rsaHTTP2Suite   = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
)

// cipherSuiteNames are those of Go, and two older spellings that etcd still takes.
func cipherSuiteNames() []string {
	names := []string{"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"}
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		names = append(names, suite.Name)
	}
	return names
}

// openSSLName is what OpenSSL calls a suite, without the hyphens, which it places irregularly.
var openSSLName = strings.NewReplacer("TLS_RSA_WITH_", "", "TLS_", "", "WITH_", "", "CBC_", "", "_", "")

func cipherSuitesValue(text string) (string, *scalar.Error) {
	// OpenSSL separates with colons, and a folded block of YAML leaves only spaces.
	suites := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", :", r) })
	names := cipherSuiteNames()
	for i, given := range suites {
		if suites[i] = strings.ToUpper(given); slices.Contains(names, suites[i]) {
			continue
		}
		hint := "use the IANA names that Go's crypto/tls lists, such as " + ecdsaHTTP2Suite
		bare := strings.ReplaceAll(suites[i], "-", "")
		if j := slices.IndexFunc(names, func(n string) bool { return openSSLName.Replace(n) == bare }); j >= 0 {
			hint = "that is OpenSSL's name; write " + names[j]
		}
		return "", scalar.Invalid(given, "a cipher suite that etcd knows", hint)
	}
	return strings.Join(suites, ","), nil
}

// servesGRPC reports whether a TLS 1.2 suite suits both the members' ECDSA keys and HTTP/2.
func servesGRPC(suite string) bool {
	return strings.HasPrefix(suite, "TLS_ECDHE_ECDSA_") &&
		(strings.Contains(suite, "_GCM_") || strings.Contains(suite, "_CHACHA20_"))
}

func (c *checker) checkTLSOptions(options Options) {
	onlyTLS13 := options["tls-min-version"] == "TLS1.3"
	onlyTLS12 := options["tls-max-version"] == "TLS1.2" || !c.Version.hasTLS13()
	if onlyTLS13 && onlyTLS12 {
		c.Fail(Field("tls-max-version"), "is below tls-min-version", "delete one of the two")
	}
	const add = "add " + ecdsaHTTP2Suite
	switch field, suites := Field("cipher-suites"), listEntries(options["cipher-suites"]); {
	case len(suites) == 0:
	case onlyTLS13:
		c.Fail(field, "cannot be chosen for TLS 1.3", "delete it, or lower tls-min-version")
	case !slices.ContainsFunc(suites, func(suite string) bool { return strings.Contains(suite, "_WITH_") }):
		c.Fail(field, "lists only suites of TLS 1.3, which cannot be chosen, and etcd does not start with such a list",
			"delete it; to allow only TLS 1.3, set tls-min-version to TLS1.3")
	case !slices.Contains(suites, ecdsaHTTP2Suite) && !slices.Contains(suites, rsaHTTP2Suite):
		c.Fail(field, "lacks the suite that HTTP/2 requires, so etcd would not start", add)
	case slices.ContainsFunc(suites, servesGRPC):
	case onlyTLS12:
		c.Fail(field, "has no suite for gRPC with the members' ECDSA keys, and TLS 1.3 is off, so no client could connect",
			add)
	default:
		c.Warn(field, "has no suite for gRPC with the members' ECDSA keys, so only TLS 1.3 clients can connect", add)
	}
}
