package butane

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	butanecli "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func random(seed byte, n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// filesDir has a file for each of Butane's encodings, and a tree.
func filesDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"text": "hello", "empty": "", "binary": random(1, 300), "large": random(2, large+1000),
		"long": strings.Repeat("a line of text\n", 50_000), "child.ign": `{"ignition":{"version":"3.0.0"}}`,
		"tree/a": "a", "tree/same": "hello", "tree/bin/run": "#!/bin/sh\n", "tree/bin/zz": random(3, 100),
		"long.gz": string(zipped(strings.Repeat("a line of text\n", 50_000))),
	} {
		path, mode := filepath.Join(dir, name), os.FileMode(0o600)
		if strings.HasPrefix(content, "#!") {
			mode = 0o700
		}
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.Succeed(t, os.WriteFile(path, []byte(content), mode))
	}
	if err := os.Symlink("bin/run", filepath.Join(dir, "tree", "link")); err != nil {
		t.Skipf("cannot make a link: %v", err)
	}
	return dir
}

func parseIn(dir, text string) (*Snippet, error) {
	return ParseSnippet(FCOS, filepath.Join(dir, "mine.bu"), []byte(text), leakguard.New(nil))
}

func byButane(dir, text string) (string, error) {
	options := common.TranslateBytesOptions{TranslateOptions: common.TranslateOptions{FilesDir: dir}}
	ignition, _, err := butanecli.TranslateBytes([]byte(text), options)
	return string(ignition), err
}

// Members record a digest of the translation, so another byte would have apply ask for a reinstall.
func TestLocalFilesAndTreesTranslateExactlyAsButaneDoes(t *testing.T) {
	dir := filesDir(t)
	for text, valid := range map[string]bool{
		`storage: {files: [{path: /a, contents: {local: text}, append: [{local: empty}, {local: binary}]},
			{path: /b, contents: {local: long}}, {path: /c, contents: {local: large}}]}`: true,
		"storage: {files: [{path: /a, contents: {local: long.gz, compression: gzip}}]}":              true,
		"ignition: {config: {merge: [{local: child.ign}]}}":                                          true,
		"ignition: {security: {tls: {certificate_authorities: [{local: text}]}}}":                    true,
		"storage: {luks: [{name: a, device: /dev/sdb, key_file: {local: binary}}]}":                  true,
		"storage: {trees: [{local: tree}, {local: tree/bin, path: /opt}]}":                           true,
		"{storage: {trees: [{local: tree}]}, grub: {users: [{name: a, password_hash: b}]}}":          true,
		"storage: {trees: [{local: tree}], files: [{path: /a, mode: 0600}], links: [{path: /link}]}": true,

		"ignition: {config: {merge: [{local: child.ign}, {local: ./child.ign}]}}":       false,
		"storage: {files: [{path: /a, contents: {local: text, inline: b}}]}":            false,
		"storage: {files: [{path: /a, contents: {local: ../text}}]}":                    false,
		"storage: {files: [{path: /a, contents: {local: tree}}]}":                       false,
		"storage: {trees: [{local: tree}], files: [{path: /a, contents: {inline: b}}]}": false,
		"storage: {trees: [{local: tree}], directories: [{path: /a}]}":                  false,
		"storage: {trees: [{local: tree}], links: [{path: /link, target: /elsewhere}]}": false,
		"storage: {trees: [{local: tree}, {local: tree}]}":                              false,
		"storage: {trees: [{local: text}]}":                                             false,
		"storage: {trees: [{local: none}]}":                                             false,
		"storage: {trees: [{local: ..}]}":                                               false,
		"storage: {trees: [{path: /a}]}":                                                false,
	} {
		if text = strings.ReplaceAll(text, "\t", " "); strings.HasPrefix(text, "{") {
			text = "{variant: fcos, version: 1.5.0, " + text[1:]
		} else {
			text = "variant: fcos\nversion: 1.5.0\n" + text
		}
		want, wantErr := byButane(dir, text)
		s, err := parseIn(dir, text)
		if (err == nil) != valid || (wantErr == nil) != valid || valid && s.Ignition() != want {
			t.Errorf("%s\nours: %v\nButane: %v", text, err, wantErr)
		}
	}
}

func TestAProblemWithLocalFilesPointsAtTheirField(t *testing.T) {
	dir := filesDir(t)
	// Sparse, and never read.
	must.Succeed(t, os.Truncate(filepath.Join(dir, "tree", "a"), MaxSize-100))
	must.Succeed(t, os.Truncate(filepath.Join(dir, "empty"), 1<<36))
	must.Succeed(t, os.Symlink(os.DevNull, filepath.Join(dir, "device")))
	const overTheLimit = "over the limit of 128 MiB\n  hint: serve large files"
	for text, want := range map[string][]string{
		"storage: {files: [{path: /a, contents: {local: empty}}]}":                   {":1:48: storage.files[0].contents", overTheLimit},
		"storage: {trees: [{local: tree}]}":                                          {":1:19: storage.trees[0]: with", overTheLimit},
		"systemd: {units: [{name: a.service, contents_local: empty}]}":               {":1:53: systemd.units[0]", overTheLimit},
		"storage: {files: [{path: /a, append: [{local: tree/a}, {local: tree/a}]}]}": {"append[1]", overTheLimit},
		"storage: {files: [{path: /a, contents: {local: device}}]}":                  {":1:48: ", "not a regular file"},
		"storage: {trees: [{local: tree/bin, path: relative}]}":                      {":1:19: storage.trees[0]: path not absolute"},
	} {
		_, err := parseIn(dir, text)
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s\ngot %v\nwant %s", text, err, part)
			}
		}
	}
}

func TestMachinesShareOneCopyOfALargeFile(t *testing.T) {
	dir := filesDir(t)
	const text = "storage: {files: [{path: /a, contents: {local: large}}]}"
	var b Builder
	build := func(s *Snippet, name string) (text, ignition Parts) {
		text, ignition, err := b.Build(Config{
			Variant: FCOS, Snippets: []*Snippet{s}, Files: []File{{Path: "/name", Mode: 0o644, Content: name}},
		})
		must.Succeed(t, err)
		return text, ignition
	}
	s := must.Get(parseIn(dir, text))
	textOfA, ignitionOfA := build(s, "a")
	textOfB, ignitionOfB := build(s, "b")
	if len(textOfA[1]) < large || &textOfA[1][0] != &textOfB[1][0] || &ignitionOfA[1][0] != &ignitionOfB[1][0] {
		t.Error("each machine has a copy of its own")
	}
	if want := must.Get(byButane("", string(textOfA.Bytes()))); want+"\n" != string(ignitionOfA.Bytes()) {
		t.Error("Butane makes another Ignition config of the text")
	}

	_, installer, err := b.Build(Config{Files: []File{{Path: "/ign", Mode: 0o600, Content: b.Embed(ignitionOfA)}}})
	must.Succeed(t, err)
	if embedded := must.Get(unpack(installer.Bytes())).Storage.Files[0].Contents.Source; *embedded != string(ignitionOfA.Bytes()) {
		t.Error("the embedded config is another")
	}

	must.Succeed(t, os.WriteFile(filepath.Join(dir, "large"), []byte(random(2, large+999)+"x"), 0o600))
	_, edited := build(must.Get(parseIn(dir, text)), "a")
	abridged := func(config Parts) []byte { return must.Get(Abridge(bytes.NewReader(config.Bytes()))) }
	for want, other := range map[string]Parts{"/name": ignitionOfB, "your Butane": edited} {
		got := Differences(abridged(ignitionOfA), abridged(other))
		if !slices.Equal(got, []string{want}) || len(abridged(other)) > 1000 {
			t.Errorf("got %q in %d bytes, want %s", got, len(abridged(other)), want)
		}
	}
}
