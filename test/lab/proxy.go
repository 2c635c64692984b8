//go:build lab

package lab

import (
	"encoding/base64"
	"net"
	"net/http"
	"path/filepath"
	"testing"
)

// throughProxy is etcd.pull for a site that has called serveBehindProxy.
const throughProxy = "pull: {proxy: 'http://member:p%40ss@" + publicHub + ":3128', auth: auth.json}"

// serveBehindProxy has a registry that wants a login, and that only a proxy with a login of
// its own leads to. The test fails if the proxy is asked for any other host.
func (s *site) serveBehindProxy(t *testing.T, images ...image) {
	t.Helper()
	encode := func(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }
	registryLogin := encode("puller:secret")
	writeFile(t, filepath.Join(s.dir, "auth.json"), `{"auths": {"`+registryName+`": {"auth": "`+registryLogin+`"}}}`)
	registry := registryOf(t, images...)
	s.serveHTTP(publicHub+":3128", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := r.Host
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		switch {
		case host != registryName:
			s.t.Errorf("the proxy was asked for %s", r.Host)
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("Proxy-Authorization") != "Basic "+encode("member:p@ss"):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect: // the lab's registry has no TLS
			w.WriteHeader(http.StatusBadGateway)
		case r.Header.Get("Authorization") != "Basic "+registryLogin:
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			registry.ServeHTTP(w, r)
		}
	}))
}
