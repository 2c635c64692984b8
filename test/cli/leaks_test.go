package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestButaneTakesInNoneOfTheClustersSecrets(t *testing.T) {
	const login, storeKey = "cm9ib3Q6cmVnaXN0cnktcGFzc3dvcmQ=", "the-secret-key-of-the-store"
	dir, identity := t.TempDir(), must.Get(age.GenerateX25519Identity())
	at := func(name string) string { return filepath.Join(dir, name) }
	read := func(name string) string { return string(must.Get(os.ReadFile(at(name)))) }
	write := func(name, text string) {
		must.Succeed(t, os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), []byte(text), 0o600))
	}
	const base = `domain: etcd.test
sshKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY]
members: [{name: a, ip: 10.0.0.11}]
`
	write("other/cluster.yaml", base+"name: other\n")
	run(t, at("other"), "render", "cluster.yaml", "--out", "../elsewhere")
	write("auth.json", `{"auths": {"registry.test": {"auth": "`+login+`"}}}`)
	write("s3.ini", "[default]\naws_access_key_id = id\naws_secret_access_key = "+storeKey+"\n")
	write("key.txt", identity.String()+"\n")
	cluster := base + `name: c
etcd: {image: "registry.test/etcd:v3.6.17", pull: {auth: auth.json}}
backups: {to: "s3://bucket/c", s3: {credentials: s3.ini}}
certs: {encryptTo: [` + identity.Recipient().String() + "]}\n"
	write("cluster.yaml", cluster)
	render := []string{"render", "cluster.yaml", "--secrets", "vault/c.yaml", "--identity", "key.txt"}
	run(t, dir, render...)
	write("cluster.yaml", cluster+"butane: [site.bu]\n")

	clientKey := read("out/c/clients/admin/client.key")
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must.Get(packer.Write([]byte(read("other/secrets/other.yaml"))))
	must.Succeed(t, packer.Close())
	snapshot := make([]byte, 4096+32)
	copy(snapshot[16:], "\xed\xda\x0c\xed")
	for name, text := range map[string]string{
		"copy": read("vault/c.yaml.age"), "quoted.json": string(must.Get(json.Marshal(clientKey))),
		"old.gz": packed.String(), "db": string(snapshot), "env": "KEY=" + storeKey, "docker": "auth: " + login,
		"age": "# a copy\n" + identity.String(), "config": read("out/c/members/a.ign"), "snapshots/notes": "x",
		"nested": `{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/k", "contents": ` +
			`{"source": "data:;base64,` + base64.StdEncoding.EncodeToString([]byte(clientKey)) + `"}}]}}`,
		"mine/ca.crt": read("out/c/ca.crt"), "mine/age": must.Get(age.GenerateX25519Identity()).String(),
		"mine/tls.key": read("elsewhere/clients/admin/client.key"), "mine/empty": "", "secrets/token": "mine", "tree/a/b": "b",
	} {
		write(name, text)
	}
	must.Succeed(t, os.Symlink("vault", at("link")), os.Link(at("out/c/clients/admin/client.key"), at("tree/a/hard")))

	file := func(local string) string {
		return "storage: {files: [{path: /etc/x, contents: {local: " + local + "}}]}"
	}
	tree := func(local string) string { return "storage: {trees: [{path: /etc/x, local: " + local + "}]}" }
	inline := "storage: {files: [{path: /etc/x, contents: {inline: " + read("quoted.json") + "}}]}"
	for name, test := range map[string]struct{ butane, want string }{
		"the whole directory":         {tree("."), "the secrets file"},
		"the output":                  {tree("out"), "the clients' keys"},
		"another output":              {tree("elsewhere"), "part of etcdgen's output"},
		"a hard link in a tree":       {tree("tree"), "the clients' keys"},
		"a symbolic link":             {file("link/c.yaml.age"), "the secrets file"},
		"an encrypted copy":           {file("copy"), "the secrets file"},
		"another cluster's, packed":   {file("old.gz"), "a secrets file"},
		"a key inside another file":   {file("quoted.json"), "the clients' keys"},
		"a pasted key":                {inline, "the clients' keys"},
		"a key in a merged config":    {"ignition: {config: {merge: [{local: nested}]}}", "the clients' keys"},
		"a snapshot":                  {file("db"), "a snapshot"},
		"the snapshots' directory":    {file("snapshots/notes"), "the snapshots"},
		"the store's key":             {file("env"), "the store's credentials"},
		"the registry login, as unit": {"systemd: {units: [{name: x.service, contents_local: docker}]}", "the registry login"},
		"the identity, as an SSH key": {"passwd: {users: [{name: x, ssh_authorized_keys_local: [age]}]}", "the identity"},
		"a merged member's config":    {"ignition: {config: {merge: [{local: config}]}}", "the members' configs"},
		"the user's own secrets":      {tree("mine"), ""},
		"a file beside the secrets":   {file("secrets/token"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			write("site.bu", "variant: fcos\nversion: 1.5.0\n"+test.butane+"\n")
			output, err := command(dir, append(render, "--out", t.TempDir())...).CombinedOutput()
			said := string(output)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(said, "would put "+test.want) {
				t.Errorf("%v: %s", err, said)
			}
			for _, secret := range []string{login, storeKey, identity.String(), strings.Split(clientKey, "\n")[1]} {
				if strings.Contains(said, secret) {
					t.Error("the output has a secret")
				}
			}
		})
	}
}
