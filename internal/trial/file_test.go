package trial

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

var accelerated = qemu.Host{Arch: "amd64", Accelerator: qemu.KVM}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// inTrial reads a text as the cluster file of a new trial.
func inTrial(t *testing.T, text []byte) (*spec.Cluster, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, spec.TrialMarker), "{}")
	return spec.Load(write(t, filepath.Join(dir, "cluster.yaml"), string(text)))
}

func copyOf(t *testing.T, c *spec.Cluster, host qemu.Host) (*spec.Cluster, *fileCopy) {
	t.Helper()
	_, key, err := NewSSHKey()
	must.Succeed(t, err)
	f, err := copyFile(c, host, key)
	must.Succeed(t, err)
	copied, err := inTrial(t, f.text())
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, f.text())
	}
	if !slices.Contains(copied.SSHKeys, key) || copied.SSH != (spec.SSH{User: "core", Config: copied.Path(spec.TrialSSHConfig)}) {
		t.Errorf("ssh has the keys %q and the settings %v", copied.SSHKeys, copied.SSH)
	}
	return copied, f
}

func TestACopyKeepsAllOtherSettings(t *testing.T) {
	var clusters []*spec.Cluster
	for _, path := range clustertest.Examples(t) {
		clusters = append(clusters, must.Get(spec.Load(path)))
	}
	for seed := range clustertest.Cases(uint64(200)) {
		clusters = append(clusters, must.Get(spec.Parse("random.yaml", clustertest.Random(seed))))
	}
	for _, c := range clusters {
		mayDiffer := `ssh|etcd\.(pull|image|bootstrap|join)|certs\.(ca|encryptTo)|pxe|(members.*\.)?(butane|sshHost|installDisk)`
		if c.UploadsBackups() {
			mayDiffer += `|backups`
		}
		copied, f := copyOf(t, c, accelerated)
		before, after := c.Settings(), copied.Settings()
		for _, settings := range []map[string]string{before, after} {
			maps.DeleteFunc(settings, func(field, _ string) bool { return regexp.MustCompile("^(" + mayDiffer + ")").MatchString(field) })
		}
		if !maps.Equal(before, after) {
			t.Errorf("%s had\n%v\nand has\n%v\nin:\n%s", c.File, before, after, f.text())
		}
		if contents := "members[" + c.Members[0].Name + "].butane.contents"; c.RecordedSettings()[contents] != copied.RecordedSettings()[contents] {
			t.Errorf("the Butane of %s has changed", c.File)
		}
	}
}

// Whether there is an agent, and what it does, follows from pxe and backups.to, which a copy lacks.
func TestACopyHasAnAgentIfTheOriginalHas(t *testing.T) {
	const head = "name: prod\ndomain: etcd.test\ndataDisk: /dev/sdb\nmembers:\n" +
		"  - {name: a, ip: 10.20.0.11, mac: '52:54:00:00:00:01'}\n  - {name: b, ip: 10.20.0.12, mac: '52:54:00:00:00:02'}\n" +
		"  - {name: c, ip: 10.20.0.13, mac: '52:54:00:00:00:03'}\n"
	const uploads = "backups: {to: 's3://real/etcd', encryptTo: []}\n"
	for _, rest := range []string{
		"pxe: {url: 'http://10.20.0.2:8080', version: 44.20260802.3.1}\n",
		uploads + "updates: {strategy: staggered}\n",
		uploads + "updates: {strategy: staggered}\netcd: {metricsPort: 2382}\n",
	} {
		c := must.Get(spec.Parse("prod.yaml", []byte(clustertest.WithLogin(head+rest))))
		copied, _ := copyOf(t, c, accelerated)
		if got, want := fmt.Sprint(copied.Agent, copied.Updates, copied.Maintenance), fmt.Sprint(c.Agent, c.Updates, c.Maintenance); got != want {
			t.Errorf("%sgot  %s\nwant %s", rest, got, want)
		}
	}
}

// With each of these, the trial can come up where production's machines would not.
func TestACopyListsWhatItsMembersGetForFree(t *testing.T) {
	const static = "network: {cidr: 10.20.0.0/24, interface: eth1, static: "
	for rest, want := range map[string]string{
		"":                         "",
		"etcd: {bootstrap: true}":  "",
		"etcd: {bootstrap: false}": "etcd.bootstrap",
		static + "{}}":             "network.static",
		static + "{gateway: 10.20.0.1, nameservers: [10.20.0.2]}}": "network.static",
	} {
		text := clustertest.WithLogin("name: a\ndomain: etcd.test\nmembers: [{name: a, ip: 10.20.0.11}]\n" + rest + "\n")
		_, f := copyOf(t, must.Get(spec.Parse("prod.yaml", []byte(text))), accelerated)
		got := ""
		for _, d := range f.differences {
			got += d.Field
		}
		if got != want {
			t.Errorf("%q has the differences %s", rest, f.differences)
		}
	}
}

// everyWayOut hides some of its fields behind aliases and merge keys.
func everyWayOut() string {
	return clustertest.WithLogin(`name: prod
domain: etcd.example.internal
x-member: &member {sshHost: real.example.internal, interface: eth1}
x-etcd: &etcd
  join: {endpoints: ["https://real.example.internal:2379"], peerNames: [peer]}
  options: &options {ETCD_MAX_WALS: 3}
x-store: &store {to: "s3://real/etcd", keep: 0, s3: {endpoint: real.example.internal, credentials: real.ini}}
ssh: {user: real, jump: real.example.internal, config: real_config}
network: {cidr: 10.20.0.0/24, advertise: dns}
updates:
etcd:
  <<: *etcd
  options: {<<: *options, max-wals: 7}
  image: real.example.internal/etcd@sha256:` + strings.Repeat("0", 64) + `
  version: 3.6.17
  pull: {proxy: "http://real:real@real.example.internal:3128"}
certs:
  ca: {cert: real.crt, key: real.key}
  encryptTo: [` + must.Get(age.GenerateX25519Identity()).Recipient().String() + `]
backups: *store
members:
  - {<<: *member, name: "on"}
  - {<<: [*member], name: 010}
  - {name: c, sshHost: real.example.internal}
`)
}

func TestACopyHasNoWayToProduction(t *testing.T) {
	c := must.Get(spec.Parse("prod.yaml", []byte(everyWayOut())))
	copied, f := copyOf(t, c, qemu.Host{Arch: "amd64", Accelerator: qemu.Emulation})
	if text := string(f.text()); strings.Contains(text, "real") || strings.Contains(text, "age1") {
		t.Errorf("the copy is:\n%s", text)
	}
	_, err := project.Validate(copied, time.Now())
	must.Succeed(t, err)
	if got := copied.Etcd.Options["max-wals"] + " " + copied.Members[0].Name + " " + copied.Members[1].Name; got != "7 on 010" || !copied.Etcd.Bootstrap {
		t.Errorf("the copy is:\n%s", f.text())
	}
	var fields []string
	for _, d := range f.differences {
		fields = append(fields, d.Field)
	}
	const want = "backups.to certs.ca certs.encryptTo etcd.join etcd.pull ssh.config ssh.jump members[].sshHost etcd.options ssh.user"
	if strings.Join(fields, " ") != want {
		t.Errorf("the differences are %s", fields)
	}
}

// apply demands the exact release of an image whose tag does not choose it, and must do so in a rehearsal too.
func TestACopysImageIsPinnedIfTheOriginalIs(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for _, etcd := range []string{
		"{image: 'mirror.test/etcd:v3.6.16'}", "{image: 'mirror.test/etcd:v3.6.16" + digest + "'}",
		"{image: 'mirror.test/etcd" + digest + "', version: 3.6.16}", "{image: 'mirror.test/etcd:ours', version: 3.6.16}",
	} {
		c := must.Get(spec.Parse("prod.yaml", []byte("{name: a, domain: etcd.test, platform: vultr, members: [{name: a}], etcd: "+etcd+"}")))
		copied, _ := copyOf(t, c, accelerated)
		if got := copied.Etcd; got.ImageFollowsVersion() != c.Etcd.ImageFollowsVersion() || got.Version != c.Etcd.Version {
			t.Errorf("%s became the image %s of %s", etcd, got.Image, got.Version)
		}
	}
}

func TestProductionsFileIsRefusedInATrialsDirectory(t *testing.T) {
	_, err := inTrial(t, []byte(everyWayOut()))
	for _, field := range []string{"backups.to", "etcd.join", "certs.ca", "certs.encryptTo", "ssh.jump", "ssh.config", "members[1].sshHost"} {
		if err == nil || !strings.Contains(err.Error(), field+": is not for a trial") {
			t.Errorf("%s is not refused: %v", field, err)
		}
	}
	// One that has none of those is a trial's all the same.
	c := must.Get(inTrial(t, must.Get(os.ReadFile("../../examples/vultr.yaml"))))
	if c.SSH.Config != c.Path(spec.TrialSSHConfig) || c.TrialDir == "" {
		t.Errorf("%s has the trial %q, and the ssh config %q", c.File, c.TrialDir, c.SSH.Config)
	}
	link := filepath.Join(t.TempDir(), "cluster.yaml")
	must.Succeed(t, os.Symlink(c.File, link))
	if _, err := spec.Load(link); err == nil || !strings.Contains(err.Error(), "is a symbolic link") {
		t.Errorf("through a link: %v", err)
	}
	// A link to the whole directory mixes nothing.
	must.Succeed(t, os.Symlink(c.TrialDir, link+".d"))
	must.Get(spec.Load(filepath.Join(link+".d", "cluster.yaml")))
}

// Its members are production's, and it lacks production's backups.
func TestACopyIsRefusedOutsideItsTrial(t *testing.T) {
	for name, text := range map[string]string{
		"block style": everyWayOut(), "flow style": "{name: a, domain: etcd.test, platform: vultr, members: [{name: a}]}",
	} {
		t.Run(name, func(t *testing.T) {
			copied, f := copyOf(t, must.Get(spec.Parse("prod.yaml", []byte(text))), accelerated)
			elsewhere := filepath.Join(t.TempDir(), "next.yaml")
			must.Succeed(t, f.validate(elsewhere))
			must.Succeed(t, os.RemoveAll(copied.Path(spec.TrialMachines)))
			for _, path := range []string{write(t, elsewhere, string(f.text())), copied.File} {
				if _, err := spec.Load(path); err == nil || !strings.Contains(err.Error(), "there is no trial in its directory") {
					t.Errorf("%s: %v", path, err)
				}
			}
		})
	}
}

func TestButaneThatCannotBootInATrialIsRefusedAtItsLine(t *testing.T) {
	const nested = `{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": "https://example.internal/a"}}]}}`
	for name, c := range map[string]struct{ butane, want string }{
		"a file":          {"storage: {files: [{path: /etc/a, contents: {source: 'https://example.internal/a'}}]}", "would fetch"},
		"an appendix":     {"storage: {files: [{path: /etc/a, append: [{source: 's3://bucket/a'}]}]}", "would fetch"},
		"a merged config": {"ignition: {config: {merge: [{source: 'https://example.internal/a'}]}}", "would fetch"},
		"inside one":      {"ignition: {config: {merge: [{inline: '" + nested + "'}]}}", "would fetch"},
		"a CA":            {"ignition: {security: {tls: {certificate_authorities: [{source: 'http://example.internal/a'}]}}}", "would fetch"},
		"Tang": {"storage: {luks: [{name: a, device: /dev/vda5, clevis: {tang: [{url: 'http://example.internal', thumbprint: x}]}}]}",
			"would fetch"},
		"a TPM":         {"boot_device: {luks: {tpm2: true}}", "lack a TPM"},
		"another disk":  {"storage: {filesystems: [{device: /dev/sdb, format: ext4}]}", "the disk /dev/sdb"},
		"the root disk": {"storage: {filesystems: [{device: /dev/disk/by-partlabel/logs, format: ext4}]}", ""},
		"a local file":  {"storage: {files: [{path: /etc/a, contents: {local: a.txt}}]}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, filepath.Join(dir, "a.txt"), "text")
			write(t, filepath.Join(dir, "a.bu"), "variant: fcos\nversion: 1.5.0\n"+c.butane+"\n")
			err := checkButane(must.Get(spec.Load(write(t, filepath.Join(dir, "cluster.yaml"),
				"name: a\ndomain: etcd.test\nplatform: vultr\nbutane: a.bu\n"+clustertest.Numbered(3)))))
			if c.want == "" {
				must.Succeed(t, err)
			} else if text := problem.Format(err); err == nil || strings.Count(text, c.want) != 1 || !strings.Contains(text, "a.bu:3:") {
				t.Errorf("the error is %s", text)
			}
		})
	}
}
