package spec

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// inDirectory loads cluster.yaml from among the files.
func inDirectory(t *testing.T, files map[string]string) *Cluster {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must.Succeed(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	c, err := Load(filepath.Join(dir, "cluster.yaml"))
	must.Succeed(t, err)
	return c
}

func onMetal(size int) string {
	text := head + "sshKeys: [" + clustertest.SSHKey + "]\nmembers:\n"
	for i := range size {
		text += fmt.Sprintf("  - {name: m%d, ip: 10.0.0.1%[1]d, mac: '52:54:00:00:00:0%[1]d'}\n", i)
	}
	return text
}

func TestTheLockIsTheDefaultWhereverItCanWork(t *testing.T) {
	const pxe = "dataDisk: /dev/sdb\npxe: {url: 'http://10.0.0.9', version: 44.20260802.3.1"
	file := func(path, text string) string {
		return fmt.Sprintf("storage: {files: [{path: %s, contents: {inline: %q}}]}", path, text)
	}
	for name, test := range map[string]struct {
		text, butane string
		want         Strategy
	}{
		"three":          {text: onMetal(3), want: UpdatesLock},
		"two":            {text: onMetal(2), want: Staggered},
		"embedded":       {text: onMetal(3) + "certs: {delivery: embedded}", want: Staggered},
		"as named":       {text: onMetal(3) + "updates: {strategy: staggered}", want: Staggered},
		"live":           {text: onMetal(3) + pxe + "}", want: Staggered},
		"installed":      {text: onMetal(3) + pxe + ", installDisk: /dev/sda}", want: UpdatesLock},
		"other Butane":   {onMetal(3), file("/etc/motd", "hello"), UpdatesLock},
		"Zincati's file": {onMetal(3), file("/etc/zincati/config.d/90-mine.toml", "[updates]"), Staggered},
		"Zincati masked": {onMetal(3), "systemd: {units: [{name: zincati.service, mask: true}]}", Staggered},
		"locksmithd's drop-in": {
			onMetal(3) + "os: flatcar\n",
			`systemd: {units: [{name: locksmithd.service, dropins: [{name: a.conf, contents: "[Service]\nNice=1\n"}]}]}`, Staggered,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.butane != "" {
				test.text += "butane: [site.bu]\n"
			}
			c := inDirectory(t, map[string]string{"cluster.yaml": test.text, "site.bu": test.butane})
			if c.Updates.Strategy != test.want || (c.Agent != nil) != (test.want == UpdatesLock) {
				t.Errorf("the strategy is %s, and the agent %v", c.Updates.Strategy, c.Agent)
			}
		})
	}
	c := inDirectory(t, map[string]string{"cluster.yaml": onMetal(3) + "etcd: {metricsPort: 2382}"})
	if c.Agent.MetricsPort != 2383 {
		t.Errorf("an agent that the file does not mention has the port %d", c.Agent.MetricsPort)
	}
}

func TestPushOnMetalNeedsALogin(t *testing.T) {
	_, err := Parse("c.yaml", []byte(head+members))
	for _, part := range []string{"sshKeys: is required", "add your public key", "certs.delivery: embedded"} {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
	for line, want := range map[string]Delivery{"platform: aws": Push, "butane: [site.bu]": Push, "certs: {delivery: embedded}": Embedded} {
		c := inDirectory(t, map[string]string{"cluster.yaml": head + members + line, "site.bu": "passwd: {users: [{name: ops}]}"})
		if c.Certs.Delivery != want {
			t.Errorf("with %s the delivery is %s", line, c.Certs.Delivery)
		}
	}
}

func TestEmbeddedSaysWhereItsKeysCanBeRead(t *testing.T) {
	for line, want := range map[string]string{
		"":              "install medium",
		"platform: aws": "every process on the machine",
		"pxe: {url: 'http://10.0.0.9', version: 44.20260802.3.1, installDisk: /dev/sda}": "boot network",
	} {
		c := must.Get(Parse("c.yaml", []byte(onMetal(1)+"certs: {delivery: embedded}\n"+line)))
		if !strings.Contains(c.Warnings.Error(), want) {
			t.Errorf("with %q: %v", line, c.Warnings)
		}
	}
}

func TestOnlyTheExampleOfEmbeddedKeysHasAWarning(t *testing.T) {
	forTerraform := must.Get(filepath.Glob(filepath.Join(clustertest.Root(), "examples", "terraform", "*", "cluster.yaml")))
	var warned []string
	for _, path := range append(clustertest.Examples(t), forTerraform...) {
		for _, warning := range must.Get(Load(path)).Warnings {
			warned = append(warned, filepath.Base(path)+" "+warning.Field+": "+warning.Msg)
		}
	}
	if len(warned) != 1 || !strings.HasPrefix(warned[0], "aws-flatcar.yaml certs.delivery") {
		t.Errorf("got:\n%s", strings.Join(warned, "\n"))
	}
}

// siteFiles have "hunter2" wherever a credential can be.
func siteFiles() map[string]string {
	return map[string]string{
		"cluster.yaml": onMetal(3) + `os: flatcar
butane: [site.bu]
ssh: {config: ssh_config}
etcd: {pull: {proxy: "http://hunter2:hunter2@10.0.0.2:3128", auth: login.json}}
`,
		"site.bu": "storage: {files: [{path: /etc/a, contents: {inline: hunter2}}, {path: /etc/b, contents: {local: token}}]}",
		"token":   "hunter2", "ssh_config": "", "login.json": `{"auths": {"gcr.io": {"auth": "aHVudGVyMjpodW50ZXIy"}}}`,
	}
}

func TestRecordedSettingsHoldNoCredentialAndNoPathOfTheCheckout(t *testing.T) {
	c := inDirectory(t, siteFiles())
	recorded := c.RecordedSettings()
	for field, value := range recorded {
		if strings.Contains(value, "hunter2") || strings.Contains(value, "aHVudGVy") || strings.Contains(value, filepath.Dir(c.File)) {
			t.Errorf("%s is %s", field, value)
		}
	}
	t.Chdir(filepath.Dir(c.File))
	for _, other := range []*Cluster{inDirectory(t, siteFiles()), must.Get(Load("cluster.yaml"))} {
		if got := other.RecordedSettings(); !maps.Equal(got, recorded) {
			t.Errorf("as %s they are\n%v\nand not\n%v", other.File, got, recorded)
		}
	}
	// A digest still tells of a change.
	for _, name := range []string{"cluster.yaml", "site.bu", "token"} {
		files := siteFiles()
		files[name] = strings.Replace(files[name], "hunter2", "hunter3", 1)
		if maps.Equal(inDirectory(t, files).RecordedSettings(), recorded) {
			t.Errorf("a change in %s goes unseen", name)
		}
	}
}

func TestCredentialsAreRecordedAsDigests(t *testing.T) {
	const field = "etcd.pull.auth.contents"
	files := siteFiles()
	first := inDirectory(t, files).RecordedFiles()[field]
	files["login.json"] = `{"auths": {"gcr.io": {"auth": "aHVudGVyMjpodW50ZXIz"}}}`
	if second := inDirectory(t, files).RecordedFiles()[field]; !strings.HasPrefix(first, "digest-") || second == first {
		t.Errorf("two logins are recorded as %q and %q", first, second)
	}
}

func TestATreeAndAnEmptySectionCountAsSettings(t *testing.T) {
	files := siteFiles()
	files["site.bu"], files["tree/a"] = "storage: {trees: [{local: tree, path: /etc/site}]}", "a"
	c := inDirectory(t, files)
	if !slices.Contains(c.Sources(), c.Path("tree")) {
		t.Errorf("a deletion from the tree would go unseen in %q", c.Sources())
	}
	before := c.RecordedSettings()
	if c.Network.Static = new(Static); maps.Equal(c.RecordedSettings(), before) {
		t.Error("network.static: {} changes nothing")
	}
}
