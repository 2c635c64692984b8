package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A butaneSite is a cluster whose Butane delivers one file.
type butaneSite struct {
	t   *testing.T
	dir string
}

func newButaneSite(t *testing.T) butaneSite {
	s := butaneSite{t, t.TempDir()}
	s.write("cluster.yaml", `name: c
domain: etcd.test
sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY]
members: [{name: a, ip: 10.0.0.11}]
clients: [{name: web, write: [/web/], auth: password}]
butane: [site.bu]
`)
	s.write("site.bu", "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/x, contents: {local: file}}]}\n")
	s.write("file", "")
	return s
}

func (s butaneSite) read(name string) string {
	return string(must.Get(os.ReadFile(filepath.Join(s.dir, name))))
}

func (s butaneSite) write(name, text string) {
	must.Succeed(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s butaneSite) wantRefused(content, as string, args ...string) {
	s.t.Helper()
	s.write("file", content)
	output, err := command(s.dir, args...).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "would put "+as) {
		s.t.Errorf("%s takes in %s: %v\n%s", args, as, err, output)
	}
	s.write("file", "")
}

func TestButaneTakesInNoKeyThatTheDefaultOutputLacks(t *testing.T) {
	t.Parallel()
	s, elsewhere := newButaneSite(t), []string{"render", "--out", "elsewhere"}
	run(t, s.dir, elsewhere...)
	admin := s.read("elsewhere/clients/admin/client.key")
	s.wantRefused(admin, "a key of the client admin", elsewhere...)
	s.wantRefused(s.read("elsewhere/certs/a/peer.key"), "a key of the member a", elsewhere...)
	s.wantRefused(s.read("elsewhere/clients/web/client.key"), "a key of the client web", "render")

	t.Log("the key from before a renewal still works")
	run(t, s.dir, "certs", "renew")
	s.wantRefused(admin, "a key of the client admin", "render")
}

func TestButaneTakesInNoPasswordInsideAnotherFile(t *testing.T) {
	t.Parallel()
	s := newButaneSite(t)
	run(t, s.dir, "render")
	s.wantRefused("etcd3:\n  username: web\n  password: "+s.read("out/c/clients/web/password")+"\n", "a client's password", "render")
}

func TestButaneTakesInNoPackedSnapshot(t *testing.T) {
	t.Parallel()
	s := newButaneSite(t)
	database := func(size int) string {
		pages := make([]byte, size)
		copy(pages[16:], "\xed\xda\x0c\xed")
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		must.Get(packer.Write(pages))
		must.Succeed(t, packer.Close())
		return packed.String()
	}
	// Its end is beyond what is searched.
	snapshot := database(5<<20 + 32)
	s.wantRefused(snapshot, "a snapshot", "render")
	s.wantRefused(`{"source": "data:;base64,`+base64.StdEncoding.EncodeToString([]byte(snapshot))+`"}`, "a snapshot", "render")

	t.Log("another program's database has no hash at its end")
	s.write("file", database(4096))
	run(t, s.dir, "render")
}
