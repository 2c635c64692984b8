package render

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/metadata"
	"github.com/etcdgen/etcdgen/templates"
)

// noise is n characters of base64 that no compressor can shorten.
func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data)[:n]
}

// rsaKey is as long, and as random, as an RSA-4096 SSH key.
var rsaKey = base64.StdEncoding.EncodeToString(slices.Concat(
	[]byte("\x00\x00\x00\x07ssh-rsa\x00\x00\x00\x03\x01\x00\x01\x00\x00\x02\x01\x00\xc1"),
	must.Get(base64.StdEncoding.DecodeString(noise(680))), []byte{1}))

func isPacked(ign []byte) bool {
	var config types.Config
	return json.Unmarshal(ign, &config) == nil && len(config.Storage.Files) == 0
}

// fetch reads a data URL by the steps that Ignition takes.
func fetch(r types.Resource) []byte {
	if r.Source == nil {
		return nil
	}
	data := must.Get(dataurl.DecodeString(must.Get(url.Parse(*r.Source)).String())).Data
	if r.Compression != nil && *r.Compression == "gzip" {
		return must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(data)))))
	}
	return data
}

// installed is the config that Ignition arrives at, with each file's content in place of its URL.
func installed(t *testing.T, ign []byte) types.Config {
	t.Helper()
	config, remarks, err := v3_4.Parse(ign)
	if err != nil || len(remarks.Entries) > 0 {
		t.Fatalf("Ignition says: %v %v", err, remarks)
	}
	references := config.Ignition.Config
	if references.Replace.Source != nil {
		return installed(t, fetch(references.Replace))
	}
	config.Ignition.Config = types.IgnitionConfig{}
	for i, file := range config.Storage.Files {
		config.Storage.Files[i].Contents = types.Resource{Source: new(string(fetch(file.Contents)))}
	}
	for _, child := range references.Merge {
		config = v3_4.Merge(config, installed(t, fetch(child)))
	}
	return config
}

// checkUserData holds the first member's user-data to the limit, to its Butane,
// and to what apply would deliver. It returns the user-data.
func checkUserData(t *testing.T, r *Renderer) []byte {
	t.Helper()
	m := r.cluster.Members[0]
	configs, err := r.Member(m)
	if err != nil {
		t.Fatal(err)
	}
	if limit := r.platform.UserDataLimit; limit > 0 && len(configs.Ignition.Bytes()) > limit {
		t.Errorf("%d bytes are over the limit of %d", len(configs.Ignition.Bytes()), limit)
	}
	checkStrict(t, configs.Butane.Bytes(), configs.Ignition.Bytes())

	files := onDisk(t, configs.Ignition.Bytes())
	for path, content := range delivered(r) {
		leftToApply := hasPlaceholder(configs) && (files[path] == "" || strings.HasSuffix(path, "/etcd-member") ||
			path == member.EtcdEnv || path == member.ClusterEnv)
		if !sameProgram(files[path], content) && !leftToApply {
			t.Errorf("apply would change %s on a new machine", path)
		}
	}
	return configs.Ignition.Bytes()
}

// onDisk is the files and units that Ignition writes.
func onDisk(t *testing.T, ign []byte) map[string]string {
	t.Helper()
	config, files := installed(t, ign), map[string]string{}
	for _, file := range config.Storage.Files {
		files[file.Path] = *file.Contents.Source
	}
	for _, unit := range config.Systemd.Units {
		files[member.UnitDir+unit.Name] = *unit.Contents
	}
	return files
}

// delivered is what apply gives the first member, apart from keys and certificates.
func delivered(r *Renderer) map[string]string {
	machine, files := must.Get(r.Machine(r.cluster.Members[0])), map[string]string{}
	for _, file := range machine.Files {
		files[file.Path] = file.Content
	}
	for _, unit := range machine.Units {
		files[member.UnitDir+unit.Name] = unit.Content
	}
	// These come with the agent's program, by apply, and restart nothing.
	delete(files, member.UnitDir+member.MaintenanceUnit)
	delete(files, BinDir(r.cluster.OS)+"/etcd-maintenance")
	return files
}

func TestTheFullestOrdinaryConfigFitsOnEveryPlatform(t *testing.T) {
	const fullest = `name: production
domain: etcd.example.internal
platform: %s
os: %s
sshKeys: [ssh-rsa %s ops@example.com]
network: {cidr: 10.0.0.0/16}
etcd: {metricsPort: 2381, options: {quota-backend-bytes: 8589934592}}
certs: {delivery: %s, extraNames: [etcd.example.com]}
dataDisk: /dev/disk/by-id/scsi-0Volume_etcd-data
backups: {every: 1h}
`
	for _, platform := range metadata.Names() {
		for _, system := range []string{"fcos", "flatcar"} {
			t.Run(platform+"/"+system, func(t *testing.T) {
				t.Parallel()
				for _, delivery := range []string{"embedded", "push"} {
					r := rendererOf(fmt.Sprintf(fullest, platform, system, rsaKey, delivery) + clustertest.Numbered(7))
					ign := checkUserData(t, r)
					waits := hasPlaceholder(must.Get(r.Member(r.cluster.Members[0])))
					t.Logf("%s: %d of %d bytes, placeholder: %t", delivery, len(ign), r.platform.UserDataLimit, waits)
					if waits && platform != "akamai" && (platform != "aws" || delivery == "push") {
						t.Errorf("with %s there is room only for the placeholder", delivery)
					}
				}
			})
		}
	}
}

func TestScriptsAndUnitsKeepTheirCommentsWhereThereIsRoom(t *testing.T) {
	for _, platform := range metadata.Names() {
		r := rendererOf(demo + "dataDisk: /dev/sdb\nbackups: {every: 1h}\nnetwork: {cidr: 10.0.0.0/16}\nplatform: " +
			platform + "\n" + clustertest.Numbered(1))
		configs := must.Get(r.Member(r.cluster.Members[0]))
		if bytes.Contains(configs.Butane.Bytes(), []byte(`inline: "`)) || bytes.Contains(configs.Butane.Bytes(), []byte(`contents: "`)) {
			t.Errorf("%s: the .bu has a file in quotes, and not as a block", platform)
		}
		roomy := !slices.Contains([]string{"aws", "akamai", "oracle"}, platform)
		if roomy && isPacked(configs.Ignition.Bytes()) {
			t.Errorf("%s: a config that fits was packed", platform)
		}
		config := installed(t, configs.Ignition.Bytes())
		sources := map[string]string{
			"/usr/local/bin/etcd-metadata": r.platform.Script(),
			"/usr/local/bin/etcd-disk":     templates.Read("scripts/etcd-disk"),
			"/usr/local/bin/etcd-backup":   templates.Read("scripts/etcd-backup"),
		}
		for _, file := range config.Storage.Files {
			text := *file.Contents.Source
			if source, ok := sources[file.Path]; ok && (text == source) != roomy {
				t.Errorf("%s: %s is\n%s", platform, file.Path, text)
			}
			if strings.HasPrefix(text, "#!") && hasLayout(text) != roomy {
				t.Errorf("%s: %s is\n%s", platform, file.Path, text)
			}
		}
		for _, unit := range config.Systemd.Units {
			if hasLayout(*unit.Contents) != roomy {
				t.Errorf("%s: %s is\n%s", platform, unit.Name, *unit.Contents)
			}
		}
	}
}

func hasLayout(text string) bool {
	return strings.Contains(text, "\n#") || strings.Contains(text, "\n\n") || strings.Contains(text, "\n\t")
}

func TestOnlyCommentsBlankLinesAndIndentationAreStripped(t *testing.T) {
	const script = "#!/bin/bash\n# why\n\nf() {\n\t# why\n\techo ${#a} '\n  b' # c\n}\n"
	for written, want := range map[string]string{
		script: "#!/bin/bash\nf() {\necho ${#a} '\n  b' # c\n}\n",
		"# why\n[Unit]\n\n[Service]\nExecStart=a \\\n  # why\n  b\n": "[Unit]\n[Service]\nExecStart=a \\\nb\n",
	} {
		if got := Stripped(written); got != want || !sameProgram(got, written) {
			t.Errorf("%q became %q", written, got)
		}
	}
	for _, edit := range [][2]string{{"echo", "# echo"}, {"  b", "b"}, {"bash", "sh"}} {
		if sameProgram(script, strings.Replace(script, edit[0], edit[1], 1)) {
			t.Errorf("%q in place of %q is taken for the same program", edit[1], edit[0])
		}
	}
	settings := butane.Config{Files: []butane.File{plainFile("/etc/hosts", "# kept\n\n")}}
	if got := withStrippedPrograms(settings); !slices.Equal(got.Files, settings.Files) {
		t.Errorf("a file that is no script became %+v", got.Files)
	}
}

func TestAMemberThatBootsFromTheNetworkHasNoLimit(t *testing.T) {
	if metal, _ := metadata.Lookup(spec.Metal); metal.UserDataLimit != 0 {
		t.Error("a live member could get the placeholder, and would then wait for an apply after each reboot")
	}
}

func sameProgram(a, b string) bool { return Stripped(a) == Stripped(b) }
