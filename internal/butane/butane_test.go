package butane

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	butanecli "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func awkwardText(r *rand.Rand) string {
	pieces := []string{
		"\n", "\n", " ", "\t", "a", "# x", ": ", "- ", "---", `"`, `\`, "'", "é", "\u2028", "\U0001F600", "\x7f", "\r",
		"%", strings.Repeat("word ", 40),
	}
	var text strings.Builder
	for range r.IntN(12) {
		text.WriteString(pieces[r.IntN(len(pieces)-r.IntN(2)*8)])
	}
	return text.String() + strings.Repeat("\n", r.IntN(2))
}

func TestButaneMakesTheSameIgnitionOfOurText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 150 {
		variant := []Variant{FCOS, Flatcar}[i%2]
		config := Config{
			Variant: variant,
			SSHKeys: []string{"key " + awkwardText(r)},
			Files: []File{
				{
					Path: "/etc/a", Mode: []fs.FileMode{0o600, 0o644, 0o755}[i%3], Owner: i % 2 * 232,
					Content: awkwardText(r),
				},
			},
			Links: []Link{{Path: "/etc/b", Target: "/var/b"}},
			Units: []Unit{{Name: "a.service", Enabled: i%3 == 0, Content: "[Install]\nWantedBy=b.target\n"}},
		}
		if i%7 == 0 {
			config.Files, config.Links = nil, nil
		}
		if i%4 == 0 {
			config.KernelArguments = []string{"console=ttyS1,115200", "true"}
		}
		if i%5 == 0 {
			config.Snippets = []*Snippet{snippet(t, variant, "kernel_arguments: {should_exist: [a=b]}")}
		}
		text, ours, err := new(Builder).Build(config)
		if err != nil {
			t.Fatal(err)
		}
		theirs, remarks, err := butanecli.TranslateBytes(text.Bytes(), common.TranslateBytesOptions{})
		if err != nil || len(remarks.Entries) > 0 || !bytes.Equal(append(theirs, '\n'), ours.Bytes()) {
			t.Fatalf("%v %v\n%s\nours:   %s\ntheirs: %s", err, remarks, text, ours, theirs)
		}
	}
}

func TestPackingChangesNothingThatIgnitionSees(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var ascii, random []byte
	for c := range byte(128) {
		ascii = append(ascii, c)
	}
	for range 15_000 {
		random = append(random, '?'+byte(r.IntN(29)), ']'+byte(r.IntN(34)), '\''+byte(r.IntN(21)))
	}
	forms := map[bool]int{}
	for i := range 40 {
		config := Config{
			Variant: FCOS,
			SSHKeys: []string{"key " + string(random[:i%2*len(random)])},
			Files: []File{
				{Path: "/etc/a", Mode: 0o755, Content: awkwardText(r)},
				{Path: "/etc/b", Mode: 0o644, Content: "?" + string(ascii)},
			},
			TLS:   []File{{Path: "/etc/key", Mode: 0o600, Owner: 232, Content: awkwardText(r)}},
			Links: []Link{{Path: "/etc/c", Target: "/var/c"}},
			Units: []Unit{{Name: "a.service", Content: "[Service]\nExecStart=a <b> & c\n"}},
		}
		if i%3 == 0 {
			config.Snippets = []*Snippet{snippet(t, FCOS, "kernel_arguments: {should_exist: [a=b]}")}
		}
		if i%5 == 0 {
			config.KernelArguments = []string{"console=ttyS1,115200"}
		}
		var b Builder
		_, built, err := b.Build(config)
		if err != nil {
			t.Fatal(err)
		}
		plain := built.Bytes()
		packed := b.pack(config, 20_000)
		forms[bytes.Contains(packed, []byte(`"replace":`))]++
		if got := Differences(plain, packed); len(got) > 0 || len(parts(packed)) < 6 {
			t.Errorf("%d: packing changed %q", i, got)
		}
		config.TLS[0].Content += "more"
		if got := Differences(packed, b.pack(config, 20_000)); !slices.Equal(got, []string{"/etc/key"}) {
			t.Errorf("%d: a new key changed %q", i, got)
		}
	}
	if forms[true] != 20 || forms[false] != 20 {
		t.Errorf("the random key, and only that, should stay outside the gzip: %v", forms)
	}
}

func TestAWarningAboutOurPartFailsTheBuild(t *testing.T) {
	withoutInstall := Unit{Name: "a.service", Enabled: true, Content: "[Service]\n"}
	if _, _, err := new(Builder).Build(Config{Variant: FCOS, Units: []Unit{withoutInstall}}); err == nil {
		t.Error("no error")
	}
}

func snippet(t *testing.T, variant Variant, text string) *Snippet {
	t.Helper()
	s, err := ParseSnippet(variant, "mine.bu", []byte(text), leakguard.New(nil))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAnErrorInASnippetPointsIntoIt(t *testing.T) {
	const head = "variant: fcos\nversion: 1.6.0\n"
	for text, want := range map[string]string{
		head + "storage:\n  fils: []": "mine.bu:4:3: storage.fils: unused key fils",
		head + "storage:\n  files:\n    - path: relative": "mine.bu:5:13: storage.files[0].path: " +
			"path not absolute",
		head + "storage:\n  files:\n    - path: /a\n      mode: secret":   "mine.bu:6:13: cannot unmarshal !!str into int",
		head + "storage:\n  files: [{path: /a, contents: {local: none}}]": "mine.bu:4:40: storage.files[0].contents.local:",
		head + "storage:\n\tfiles: []":                                    "mine.bu:4:1: a tab",
		head + "a: &a [*a]":                                               "mine.bu:1:1: aliases expand",
		"variant: flatcar\nversion: 1.0.0":                                "mine.bu:1:10: variant: is not the cluster's os",
	} {
		_, err := ParseSnippet(FCOS, "mine.bu", []byte(text), leakguard.New(nil))
		if err == nil || !strings.HasPrefix(err.Error(), want) || !strings.Contains(err.Error(), "\n  hint: ") {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestASnippetReadsLocalFilesBesideItAndKeepsButanesWarnings(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "motd"), []byte("hello"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := ParseSnippet(FCOS, filepath.Join(dir, "mine.bu"), []byte("storage: {files: [{path: /a, mode: 644, contents: {local: motd}}]}"), leakguard.New(nil))

	if err != nil || !strings.Contains(s.Ignition(), "data:,hello") ||
		!strings.Contains(s.Warnings.Error(), "mine.bu:1:36: storage.files[0].mode") {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestASnippetCannotReplaceWhatIsOurs(t *testing.T) {
	ours := Config{
		Variant: FCOS, SSHKeys: []string{"ours"}, Devices: []string{"/dev/sdb"},
		Files: []File{{Path: "/etc/etcd/etcd.env", Mode: 0o644}, {Path: "/usr/local/bin/etcd-member", Mode: 0o755}},
		Units: []Unit{{Name: "etcd-member.service", Content: "[Unit]\n"}},
	}
	for text, want := range map[string]string{
		"storage: {files: [{path: /etc/etcd/etcd.env}]}":                      "mine.bu:1:26: /etc/etcd/etcd.env clashes",
		"storage: {files: [{path: /etc/etcd/tls/peer.key}]}":                  "mine.bu:1:26: /etc/etcd/tls/peer.key clashes",
		"storage: {files: [{path: /var/usrlocal/bin/etcd-member}]}":           "mine.bu:1:26: /var/usrlocal/bin/etcd-member clashes",
		"storage: {files: [{path: /etc/systemd/system/etcd-member.service}]}": "mine.bu:1:26: /etc/systemd/system/etcd-member.service clashes",
		"storage: {links: [{path: /etc/etcd, target: /tmp}]}":                 "mine.bu:1:26: /etc/etcd clashes",
		"storage: {directories: [{path: /etc/etcd/etcd.env}]}":                "mine.bu:1:32: /etc/etcd/etcd.env clashes",
		"systemd: {units: [{name: etcd-member.service, mask: true}]}":         "mine.bu:1:26: /etc/systemd/system/etcd-member.service clashes",
		"storage: {disks: [{device: /dev/sdb, wipe_table: true}]}": "mine.bu:1:28: this disk clashes " +
			"with dataDisk",
		"ignition: {config: {replace: {source: 'https://a.example/'}}}": "mine.bu:1:21: ignition.config.replace",

		"systemd: {units: [{name: etcd-member.service, dropins: [{name: a.conf, contents: '[Unit]'}]}]}": "",
		"storage: {directories: [{path: /etc/etcd}], files: [{path: /etc/etcd/etcd.env.mine}]}":          "",
		"passwd: {users: [{name: core, ssh_authorized_keys: [ours, theirs]}]}":                           "",
	} {
		ours.Snippets = []*Snippet{snippet(t, FCOS, text)}
		_, _, err := new(Builder).Build(ours)
		var problems problem.List
		if err != nil && !problems.Absorb(err) || len(problems) != min(len(want), 1) ||
			!strings.HasPrefix(problems.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func TestDifferencesNamesPartsAndNoContent(t *testing.T) {
	build := func(c Config) []byte {
		_, ignition, err := new(Builder).Build(c)
		if err != nil {
			t.Fatal(err)
		}
		return ignition.Bytes()
	}
	same := File{Path: "/same", Mode: 0o644}
	before := build(Config{Files: []File{same, {Path: "/key", Mode: 0o600, Content: "a"}, {Path: "/gone", Mode: 0o644}}})
	after := build(Config{SSHKeys: []string{"k"}, Files: []File{same, {Path: "/key", Mode: 0o600, Content: "b"}}})
	if got := Differences(before, after); !slices.Equal(got, []string{"/gone", "/key", "SSH keys"}) {
		t.Errorf("got %q", got)
	}
}
