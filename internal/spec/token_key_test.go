package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestEtcdMustBeAbleToReadATokenKey(t *testing.T) {
	const token = "\netcd: {options: {auth-token: [jwt, sign-method=HS256, priv-key=/etc/etcd/tls/jwt/key]}}"
	config := func(key, more string) string {
		path := filepath.Join(t.TempDir(), "jwt.bu")
		text := "storage:\n  files: [{path: /etc/etcd/tls/jwt/key, contents: {inline: x}, " + key + "}]\n" + more
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
		return quiet + "butane: " + path + token
	}
	for _, key := range []string{"mode: 0644", "mode: 0400, user: {id: 232}", "mode: 0640, group: {id: 232}", "mode: 0600, user: {name: etcd}"} {
		wantEach(t, warningsOf(t, config(key, "  directories: [{path: /etc/etcd, mode: 0700}]")))
	}
	for _, test := range []struct{ key, more, closed string }{
		{"mode: 0600", "", "/etc/etcd/tls/jwt/key"},
		{"mode: 0600, group: {id: 232}", "", "/etc/etcd/tls/jwt/key"},
		{"mode: 0640, user: {name: core}", "", "/etc/etcd/tls/jwt/key"},
		{"mode: 0644", "  directories: [{path: /etc/etcd/tls/jwt, mode: 0700}]", "/etc/etcd/tls/jwt"},
	} {
		if _, err := Parse("cluster.yaml", []byte(config(test.key, test.more))); !strings.Contains(fmt.Sprint(err), `closes "`+test.closed+`"`) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	const opens = `systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=chown -R 232 /etc/etcd/tls/jwt"}]}`
	wantEach(t, warningsOf(t, config("mode: 0600", opens)), "unless something opens")
}
