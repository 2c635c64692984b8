package render

import (
	"fmt"
	"maps"
	"path/filepath"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
	"github.com/etcdgen/etcdgen/templates"
)

// A filler adds n random characters to a cluster, whose files go into dir, and returns its line of the cluster file.
type filler func(t *testing.T, dir string, n int) string

func keyFiller(_ *testing.T, _ string, n int) string {
	return "sshKeys: [" + clustertest.SSHKey + " x" + noise(n) + "]\n"
}

// filled has embedded keys, which leave the least room, unless the text asks for push.
func filled(t *testing.T, text string, fill filler, n int) *spec.Cluster {
	dir := t.TempDir()
	return must.Get(spec.Parse(filepath.Join(dir, "c.yaml"), []byte(clustertest.Embedded(text+fill(t, dir, n)))))
}

// soon is a time at which the certificates from testca are valid.
var soon = time.Now().Add(time.Hour)

func ownCA(ca *testca.Files) string {
	return fmt.Sprintf("certs: {ca: {cert: %q, key: %q}}\n", ca.Cert, ca.Key)
}

// lastFill is the largest n for which holds is true of the filled cluster.
func lastFill(t *testing.T, text string, fill filler, holds func(*spec.Cluster) bool) int {
	t.Helper()
	n := sort.Search(1<<16, func(n int) bool { return !holds(filled(t, text, fill, n)) }) - 1
	if n < 0 {
		t.Fatal("not even the empty cluster will do")
	}
	return n
}

func TestUserDataHasThreeSizesAndApplyDeliversOne(t *testing.T) {
	const script = member.FCOSBinDir + "/etcd-member"
	written := templates.Read("scripts/etcd-member")
	for _, delivery := range []string{"push", "embedded"} {
		head := demo + "platform: digitalocean\nbackups: {every: 1h}\ncerts: {delivery: " + delivery + "}\n" +
			clustertest.Numbered(3)
		s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
		want := delivered(New(filled(t, head, keyFiller, 0), s))
		if want[script] != written {
			t.Fatal("apply does not deliver etcd-member as it is written")
		}
		for _, size := range []struct {
			name   string
			fill   int
			script string
		}{
			{"as written", 0, written},
			{"stripped and packed", 40_000, Stripped(written)},
			{"the placeholder", 57_000, Stripped(templates.Read("scripts/etcd-member-placeholder"))},
		} {
			t.Run(delivery+"/"+size.name, func(t *testing.T) {
				r := New(filled(t, head, keyFiller, size.fill), s)
				ign := checkUserData(t, r)
				files, waits := onDisk(t, ign), size.name == "the placeholder"
				if files[script] != size.script || isPacked(ign) != (size.fill > 0) {
					t.Errorf("%d bytes of user-data have this script:\n%.200s", len(ign), files[script])
				}
				if hasKeys := files[member.PeerKey] != ""; hasKeys != (delivery == "embedded" && !waits) {
					t.Errorf("the user-data has keys: %t", hasKeys)
				}
				if files[member.PeerKey] == "" && member.ParseEnv(files[member.InstalledEnv])[member.ClusterVar] == "" {
					t.Error("nothing tells which cluster the machine waits for")
				}
				if warns := strings.Contains(r.Warnings().Error(), "needs one `etcdgen apply`"); warns != (delivery == "embedded" && waits) {
					t.Errorf("the warnings are %q", r.Warnings())
				}
				if !maps.Equal(delivered(r), want) {
					t.Error("what apply delivers depends on the size")
				}
			})
		}
	}
}

func TestAConfigAtTheLimitFitsThroughARotation(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	head := demo + "platform: aws\n" + clustertest.Numbered(3)
	s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
	n := lastFill(t, head, keyFiller, func(c *spec.Cluster) bool {
		_, err := New(c, s).Member(c.Members[0])
		return err == nil
	})
	t.Logf("there is room for %d random characters", n)
	c := filled(t, head+ownCA(testca.Make(t, t.TempDir(), "next", testca.Request{Key: testca.PKCS1})), keyFiller, n)
	for range 3 {
		s = must.Get(s.Rotated(c, soon))
		checkUserData(t, New(c, s))
	}
}

func TestAUsersButaneMeansTheSamePacked(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the searches for the size limit")
	}
	const mine = `ignition:
  timeouts: {http_total: 7}
  proxy: {https_proxy: "https://proxy.test"}
  security: {tls: {certificate_authorities: [{source: "https://ca.test/ca.pem"}]}}
  config: {merge: [{inline: '{"ignition":{"version":"3.4.0"},"passwd":{"users":[{"name":"nested"}]}}'}]}
kernel_arguments: {should_exist: [a=b]}
passwd: {users: [{name: core, ssh_authorized_keys: [theirs]}]}
systemd: {units: [{name: etcd-member.service, dropins: [{name: a.conf, contents: "[Service]\nNice=1\n"}]}]}
`
	path := filepath.Join(t.TempDir(), "mine.bu")
	writeFile(t, path, mine)
	head := demo + fmt.Sprintf("platform: digitalocean\ncerts: {delivery: push}\nbutane: [%q]\n", path) +
		clustertest.Numbered(1)
	s := must.Get(secrets.New(filled(t, head, keyFiller, 0), soon))
	full := lastFill(t, head, keyFiller, func(c *spec.Cluster) bool {
		configs, err := New(c, s).Member(c.Members[0])
		return err == nil && !hasPlaceholder(configs)
	})
	repetitive := func(*testing.T, string, int) string {
		return "sshKeys: [" + clustertest.SSHKey + " " + strings.Repeat("x", full) + "]\n"
	}
	for form, fill := range map[string]filler{"replace": repetitive, "merge": keyFiller} {
		// checkUserData compares it with what Butane makes of the .bu.
		ign := checkUserData(t, New(filled(t, head, fill, full), s))
		config := installed(t, ign)
		if !isPacked(ign) || !strings.HasPrefix(string(ign), `{"ignition":{"config":{"`+form) ||
			*config.Ignition.Timeouts.HTTPTotal != 7 ||
			len(config.KernelArguments.ShouldExist) != 1 || len(config.Passwd.Users) != 2 {
			t.Errorf("%s: the config starts %.40s, and has %+v", form, ign, config.Ignition)
		}
	}
}

func hasPlaceholder(configs Configs) bool {
	return strings.Contains(string(configs.Butane.Bytes()), "this is the placeholder")
}
