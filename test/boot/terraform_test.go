//go:build linux

package boot

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const byPath = `{"config": "cluster.yaml"}`

func (f directory) terraform(query, identity string, flags ...string) outcome {
	cmd := f.command(etcdgen, append([]string{"terraform"}, flags...)...)
	cmd.Stdin, cmd.Env = strings.NewReader(query), []string{"ETCDGEN_IDENTITY=" + identity}
	return finish(cmd)
}

// result reads the output as the provider does: one object, of nothing but strings.
func (o outcome) result(t testing.TB) (result map[string]string) {
	t.Helper()
	must.Succeed(t, json.Unmarshal([]byte(o.ok(t)), &result))
	if o.stderr != "" {
		t.Errorf("nobody would see this: %s", o.stderr)
	}
	return result
}

func (o outcome) wantOneLine(t testing.TB, parts ...string) {
	t.Helper()
	if o.status != 1 || o.stdout != "" || strings.Count(o.stderr, "\n") != 1 {
		t.Errorf("want status 1 and one line on stderr alone, got %+v", o)
	}
	wantText(t, "stderr", o.stderr, parts...)
}

func inline(yaml string) string {
	query, _ := json.Marshal(map[string]string{"config_yaml": yaml})
	return string(query)
}

func TestTerraformGetsWhatRenderWrites(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+"clients: [{name: near, connect: local}]\n")
	out := f.files("out/prod")
	all := f.terraform(`{"config": "cluster.yaml", "member": "", "client": null}`, "").result(t)
	var records strings.Builder
	for _, field := range strings.Split(out["dns/records.json"], "\n") {
		records.WriteString(strings.Replace(strings.TrimSpace(field), `": `, `":`, 1))
	}
	want := map[string]string{
		"ignition.a": out["members/a.ign"], "ignition.b": out["members/b.ign"], "ca_cert": out["ca.crt"],
		"endpoints": "https://a.etcd.test:2379,https://b.etcd.test:2379", "dns_records": records.String(),
		"member_ports": `{"client":2379,"peer":2380}`,
		"warnings":     "members: an even number (2) tolerates no more failures than 1; hint: use an odd number",
		"members": `[{"name":"a","hostname":"a.etcd.test","ip":"10.20.0.11","mac":"52:54:00:aa:00:11",` +
			`"client_url":"https://a.etcd.test:2379","peer_url":"https://a.etcd.test:2380"},` +
			`{"name":"b","hostname":"b.etcd.test","ip":"10.20.0.12","mac":"52:54:00:aa:00:12",` +
			`"client_url":"https://b.etcd.test:2379","peer_url":"https://b.etcd.test:2380"}]`,
	}
	compare := func(got map[string]string) {
		t.Helper()
		for _, key := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
			if value, ok := got[key]; !ok || value != want[key] {
				t.Errorf("%s is %.300q, want %.300q", key, value, want[key])
			}
		}
	}
	compare(all)

	delete(want, "ignition.a")
	delete(want, "ignition.b")
	want["ignition"], want["endpoints"] = out["members/b.ign"], "https://127.0.0.1:2379"
	want["client_cert"], want["client_key"] = out["clients/near/client.crt"], out["clients/near/client.key"]
	compare(f.terraform(`{"config": "cluster.yaml", "member": "b", "client": "near"}`, "").result(t))
}

func TestByDefaultNoKeyPassesThroughTerraform(t *testing.T) {
	t.Parallel()
	for key, value := range rendered(t, common).terraform(byPath, "").result(t) {
		if holdsKey(t, value) {
			t.Errorf("%s holds a private key", key)
		}
	}
}

func TestTerraformFailsInOneLineAndMakesNothing(t *testing.T) {
	t.Parallel()
	f := rendered(t, common)
	f.write("new/cluster.yaml", common)
	f.write("clone/cluster.yaml", common)
	f.write("clone/cluster.lock", f.read("cluster.lock"))
	f.write("bad.yaml", common+"colour: red\nos: dos\n")
	before := f.files(".")
	for query, parts := range map[string][]string{
		``:                               {"not one JSON object"},
		`{"config": "missing.yaml"}`:     {"missing.yaml", "no such file"},
		`{"config": "bad.yaml"}`:         {"bad.yaml:7:1", "bad.yaml:8:5"},
		`{"config": "new/cluster.yaml"}`: {"no secrets yet", "etcdgen render new/cluster.yaml"},
		`{"config": "clone/cluster.yaml", "client": "admin"}`:                {"secrets file is missing"},
		`{"config": "cluster.yaml", "member": "z"}`:                          {"no member is named"},
		`{"config": "cluster.yaml", "client": "z"}`:                          {"no client is named"},
		`{"config": "cluster.yaml", "secrets": "z.yaml", "client": "admin"}`: {"z.yaml", "missing"},
		inline(common + "os: dos\n"):                                         {"config_yaml:7:5"},
		inline(strings.Replace(common, "prod", "z", 1)):                      {"no secrets yet", "etcdgen render FILE"},
	} {
		f.terraform(query, "").wantOneLine(t, parts...)
	}
	if !maps.Equal(before, f.files(".")) {
		t.Error("the directory changed")
	}
}

func TestInlineYAMLIsHeldToTheLockFile(t *testing.T) {
	t.Parallel()
	f := rendered(t, common)
	if !maps.Equal(f.terraform(inline(common), "").result(t), f.terraform(byPath, "").result(t)) {
		t.Error("the same cluster gives another result as text")
	}
	second := strings.Replace(common, "prod", "second", 1)
	f.write("second.yaml", second)
	f.run(etcdgen, "render", "second.yaml")
	if f.terraform(inline(second), "").result(t)["ca_cert"] != f.read("out/second/ca.crt") {
		t.Error("a second cluster in the directory gets the wrong CA")
	}
	f.write("secrets/prod.yaml", rendered(t, common).read("secrets/prod.yaml"))
	f.terraform(inline(common), "").wantOneLine(t, "another CA")
}

func TestTwentyRunsInAReadOnlyDirectoryAgree(t *testing.T) {
	t.Parallel()
	f := rendered(t, common)
	want := f.terraform(byPath, "").ok(t)
	runner := netlab.New(t)
	// Modes would not stop root.
	runner.Run("mount", "--bind", "-o", "ro", f.dir, f.dir)
	if finish(runner.Command("touch", f.path("probe"))).status == 0 {
		t.Fatal("the directory can be written")
	}
	var runs sync.WaitGroup
	for range 20 {
		runs.Go(func() {
			cmd := runner.Command("env", "-C", f.dir, "HOME="+f.dir, "TMPDIR="+f.dir, etcdgen, "terraform")
			cmd.Stdin = strings.NewReader(byPath)
			if got := finish(cmd); got != (outcome{stdout: want}) {
				t.Errorf("a run differs: status %d, %s", got.status, got.stderr)
			}
		})
	}
	runs.Wait()
}

func TestTerraformReadsEncryptedSecrets(t *testing.T) {
	t.Parallel()
	// Without a client, the lock file is enough.
	const withKey = `{"config": "cluster.yaml", "client": "admin"}`
	netlab.Need(t, "ssh-keygen")
	f := rendered(t, common)
	want := f.terraform(withKey, "").result(t)
	same := func(what string, got outcome) {
		t.Helper()
		if !maps.Equal(got.result(t), want) {
			t.Errorf("the result changed with %s", what)
		}
	}
	keys := newDirectory(t)
	ageKey, err := age.GenerateX25519Identity()
	must.Succeed(t, err)
	keys.write("age", ageKey.String()+"\n")
	keys.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ssh")
	encryptTo := func(recipient string) string {
		return common + `certs: {encryptTo: ["` + strings.TrimSpace(recipient) + "\"]}\n"
	}

	f.render(encryptTo(ageKey.Recipient().String()))
	must.Succeed(t, os.RemoveAll(f.path("out")))
	for name, text := range f.files(".") {
		if holdsKey(t, text) {
			t.Errorf("%s holds a key in clear", name)
		}
	}
	f.terraform(withKey, "").wantOneLine(t, "encrypted", "ETCDGEN_IDENTITY")
	same("the key in the environment", f.terraform(withKey, ageKey.String()))
	same("its path in the environment", f.terraform(withKey, keys.path("age")))
	same("--identity", f.terraform(withKey, keys.path("ssh"), "--identity", keys.path("age")))
	same("the secrets named",
		f.terraform(`{"config": "cluster.yaml", "secrets": "secrets/prod.yaml.age", "client": "admin"}`, keys.path("age")))

	// Only a render encrypts anew: a plan leaves the file as it is.
	f.write("cluster.yaml", encryptTo(keys.read("ssh.pub")))
	before := f.files(".")
	same("a recipient that is not rendered yet", f.terraform(withKey, keys.path("age")))
	if !maps.Equal(before, f.files(".")) {
		t.Error("the directory changed")
	}
	f.render(encryptTo(keys.read("ssh.pub")), "--identity", keys.path("age"))
	same("another recipient", f.terraform(withKey, keys.read("ssh")))
	refused := f.terraform(withKey, ageKey.String())
	if refused.wantOneLine(t, "not encrypted to this identity"); strings.Contains(refused.stderr, ageKey.String()) {
		t.Error("the error repeats the key")
	}

	f.render(common, "--identity", keys.path("ssh"))
	same("encryption turned off", f.terraform(withKey, ""))
}
