package butane

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestContentAtWhichIgnitionWouldStopIsRefused(t *testing.T) {
	const secret = "hunter2"
	config := func(version, rest string) string { return `{"ignition": {"version": "` + version + `"}` + rest + "}" }
	files := func(entry string) string { return `, "storage": {"files": [` + entry + `]}` }
	right := fmt.Sprintf(`"verification": {"hash": "sha256-%x"}`, sha256.Sum256([]byte(secret)))
	wrong := fmt.Sprintf(`"verification": {"hash": "sha512-%x"}`, sha512.Sum512(nil))
	packed := zipped(secret)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"text": secret, "text.gz": string(packed), "cut.gz": string(packed[:len(packed)-4]), "empty": "",
		"site.bu":     "variant: fcos\nversion: 1.5.0\n# " + secret,
		"invalid.ign": config("3.3.0", files(`{"path": "/a", "contents": {"source": "data:`+secret+`"}}`)),
		"stale.ign":   config("3.4.0", files(`{"path": "/a", "contents": {"source": "data:,a", `+wrong+`}}`)),
		"remote.ign":  config("3.4.0", files(`{"path": "/a", "contents": {"source": "https://a.example/", `+wrong+`}}`)),
		"linked.ign":  config("3.4.0", files(`{"path": "/etc/link/a"}`)),
		"later.ign":   config("3.5.0", ""), "flatcar.ign": config("2.3.0", ""),
	} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	writes := func(contents string) string { return "storage: {files: [{path: /a, contents: {" + contents + "}}]}" }
	merges := func(resource string) string { return "ignition: {config: {merge: [{" + resource + "}]}}" }
	const invalid, stale, damaged = "no valid Ignition config", "verification.hash", "gzip"
	for text, want := range map[string]string{
		merges("local: site.bu"):             invalid,
		merges("local: empty"):               invalid,
		merges("local: invalid.ign"):         invalid,
		merges("source: 'data:,%7B%7D'"):     invalid,
		merges("local: stale.ign"):           stale,
		merges("local: later.ign, " + wrong): stale,

		merges("local: linked.ign") + "\nstorage: {links: [{path: /etc/link, target: /var}]}": "once merged",

		writes("local: text, " + wrong):            stale,
		writes("inline: a, " + wrong):              stale,
		writes("local: text, compression: gzip"):   damaged,
		writes("local: cut.gz, compression: gzip"): damaged,

		merges("local: later.ign"):                                          "",
		merges("local: flatcar.ign"):                                        "",
		merges("local: remote.ign"):                                         "",
		merges("source: 'https://a.example/', " + wrong):                    "",
		writes("local: text, " + right):                                     "",
		writes("local: text.gz, compression: gzip, " + right):               "",
		writes("source: 'https://a.example/', compression: gzip, " + wrong): "",
	} {
		s, err := parseIn(dir, text)
		if err == nil {
			_, _, err = new(Builder).Build(Config{Variant: FCOS, Snippets: []*Snippet{s}})
		}
		got := fmt.Sprint(err)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(got, want) || !strings.Contains(got, "mine.bu:1:")) ||
			strings.Contains(got, secret) {
			t.Errorf("%.90s: got %v, want %q", text, err, want)
		}
	}
}
