package butane

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func zipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must.Get(w.Write([]byte(text)))
	_ = w.Close()
	return out.Bytes()
}

// asResource is both JSON and YAML.
func asResource(gzipData []byte) string {
	return `{"compression": "gzip", "source": "data:;base64,` + base64.StdEncoding.EncodeToString(gzipData) + `"}`
}

func merging(config string) string {
	return `{"ignition": {"version": "3.4.0", "config": {"merge": [` + asResource(zipped(config)) + `]}}}`
}

func mergedInButane(config string) string {
	return "# mine\nignition: {config: {merge: [" + asResource(zipped(config)) + "]}}\n"
}

func TestWhatUnpacksToTooMuchIsRefusedInLittleMemory(t *testing.T) {
	mebibyte := zipped(strings.Repeat("\x00", 1<<20))
	// gzip takes one stream after another for a single file.
	file := func(path string, mebibytes int) string {
		return fmt.Sprintf(`{"path": %q, "contents": %s}`, path, asResource(bytes.Repeat(mebibyte, mebibytes)))
	}
	ignition := func(files string) string {
		return `{"ignition": {"version": "3.4.0"}, "storage": {"files": [` + files + `]}}`
	}
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "blank.gz"), bytes.Repeat(mebibyte, 4000), 0o600))
	const files = "storage:\n  files:\n    - "
	for name, test := range map[string]struct{ text, place string }{
		"within the limit":  {files + file("/a", 64) + "\n    - " + file("/b", 64), ""},
		"one file":          {files + file("/a", 600), "mine.bu:3:"},
		"two together":      {files + file("/a", 65) + "\n    - " + file("/b", 64), "mine.bu:4:"},
		"a local file":      {files + "{path: /a, append: [{local: blank.gz, compression: gzip}]}", "mine.bu:3:"},
		"a merged config":   {mergedInButane(ignition(file("/a", 600))), "mine.bu:2:"},
		"two levels down":   {mergedInButane(merging(ignition(file("/a", 65) + "," + file("/b", 64)))), "mine.bu:2:"},
		"a config's length": {"ignition: {config: {merge: [{local: blank.gz, compression: gzip}]}}", "mine.bu:1:"},
		"countless entries": {mergedInButane(ignition(strings.Repeat("{},", 5<<20) + "{}")), "mine.bu:2:"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := parseIn(dir, test.text+"\nvariant: fcos\nversion: 1.5.0\n")
			runtime.ReadMemStats(&after)
			got := fmt.Sprint(err)
			says := strings.Contains(got, test.place) && strings.Contains(got, "limit of 128 MiB") && strings.Contains(got, SizeHint)
			if (err == nil) != (test.place == "") || err != nil && !says {
				t.Errorf("got %.300s", got)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*MaxSize {
				t.Errorf("the check allocated %d MiB", allocated>>20)
			}
		})
	}
}

func TestOnlyEtcdgensOwnPathsBelowTheTLSDirectoryAreRefused(t *testing.T) {
	for name, refused := range map[string]bool{
		"/ca.crt": true, "/peer.key": true, "/revoked.der": true, "/revoked.crl": true, "/revoked.der/x": true,
		"/jwt.key": false, "/mine/ca.crt": false, "/revoked.der.old": false,
	} {
		for _, list := range []string{"files", "links", "directories"} {
			target := map[string]string{"links": `, "target": "/var/x"`}[list]
			storage := fmt.Sprintf(`"storage": {%q: [{"path": %q%s}]}`, list, member.TLSDir+name, target)
			config := `{"ignition": {"version": "3.4.0"}, ` + storage + "}"
			for depth, text := range []string{storage + "\n", mergedInButane(config), mergedInButane(merging(config))} {
				s, err := parseIn(t.TempDir(), text+"variant: fcos\nversion: 1.5.0\n")
				if err == nil {
					_, _, err = new(Builder).Build(Config{Variant: FCOS, Snippets: []*Snippet{s}})
				}
				if (err != nil) != refused || refused && !strings.Contains(err.Error(), "clashes with what etcdgen keeps") {
					t.Errorf("%s in %s, %d levels down: got %v", name, list, depth, err)
				}
			}
		}
	}
}

func TestAMergedConfigCannotReplaceWhatIsOurs(t *testing.T) {
	ours := Config{
		Variant: FCOS, Devices: []string{"/dev/sdb"}, Shared: []string{member.Hosts},
		Files: []File{{Path: member.EtcdEnv, Mode: 0o644}},
		Units: []Unit{{Name: "etcd-member.service", Content: "[Unit]\n"}},
	}
	dir := t.TempDir()
	for section, want := range map[string]string{
		`"storage": {"files": [{"path": "/etc/etcd/etcd.env"}]}`:                "/etc/etcd/etcd.env clashes",
		`"storage": {"links": [{"path": "/etc/etcd", "target": "/tmp"}]}`:       "/etc/etcd clashes",
		`"storage": {"files": [{"path": "/etc/hosts"}]}`:                        "in the Butane file itself",
		`"storage": {"disks": [{"device": "/dev/sdb"}]}`:                        "clashes with dataDisk",
		`"systemd": {"units": [{"name": "etcd-member.service", "mask": true}]}`: "etcd-member.service clashes",

		`"storage": {"files": [{"path": "/etc/etcd/mine"}]}`:                                       "",
		`"systemd": {"units": [{"name": "etcd-member.service", "dropins": [{"name": "a.conf"}]}]}`: "",
	} {
		config := `{"ignition": {"version": "3.4.0"}, ` + section + "}"
		must.Succeed(t, os.WriteFile(filepath.Join(dir, "child.ign"), []byte(config), 0o600))
		for how, text := range map[string]string{
			"inline":           "# mine\nignition: {config: {merge: [{inline: '" + config + "'}]}}",
			"local":            "# mine\nignition: {config: {merge: [{local: child.ign}]}}",
			"two levels down":  mergedInButane(merging(config)),
			"of a later spec":  mergedInButane(strings.Replace(config, "3.4.0", "3.5.0", 1)),
			"as a replacement": mergedInButane(`{"ignition": {"version": "3.4.0", "config": {"replace": ` + asResource(zipped(config)) + `}}}`),
		} {
			ours.Snippets = []*Snippet{must.Get(parseIn(dir, text))}
			_, _, err := new(Builder).Build(ours)
			got := fmt.Sprint(err)
			if (err == nil) != (want == "") || err != nil && (!strings.Contains(got, "mine.bu:2:") || !strings.Contains(got, want)) {
				t.Errorf("%s, %s: got %v, want %q", section, how, err, want)
			}
		}
	}
}
