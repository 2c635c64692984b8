package lint

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// remarksOn gives the errors and then the warnings, each after its kind.
func remarksOn(c Cluster, texts ...string) (remarks string) {
	var snippets []*butane.Snippet
	for i, text := range texts {
		snippets = append(snippets, must.Get(butane.ParseSnippet(butane.FCOS, fmt.Sprint(i, ".bu"), []byte(text), leakguard.New(nil))))
	}
	c.Members = []Member{{Name: "a", Added: new(butane.Merge(snippets))}}
	problems, warnings := Check(c)
	for _, p := range problems {
		remarks += fmt.Sprintf("error in %s: %s; %s\n", p.Pos.File, p.Msg, p.Hint)
	}
	for _, p := range warnings {
		remarks += fmt.Sprintf("warning in %s: %s; %s\n", p.Pos.File, p.Msg, p.Hint)
	}
	return remarks
}

func TestADirectoryThatIgnitionCannotMakeIsRefused(t *testing.T) {
	mounts := func(path string) string {
		return "storage: {filesystems: [{device: /dev/disk/by-id" + path + ", format: xfs, path: " + path + "}]}"
	}
	directory := func(path string) string { return "storage: {directories: [{path: " + path + "}]}" }
	const readOnly = "read-only /usr"
	for _, test := range []struct {
		flatcar bool
		texts   []string
		want    string
	}{
		{false, []string{mounts("/usr/data")}, readOnly},
		{true, []string{mounts("/usr/data")}, readOnly},
		{true, []string{mounts("/usr/local/data")}, readOnly},
		{true, []string{mounts("/usr/local"), mounts("/usr/local/data"), directory("/usr/local/bin")}, ""},
		{true, []string{mounts("/usr/share/oem"), mounts("/mnt/data"), directory("/opt")}, ""},

		{false, []string{mounts("/mnt/data")}, "write /var/mnt/data"},
		{false, []string{mounts("/home")}, "write /var/home"},
		{false, []string{mounts("/usr/local/data")}, "write /var/usrlocal/data"},
		{false, []string{directory("/opt")}, "write /var/opt"},
		{false, []string{directory("/root")}, "write /var/roothome"},
		{false, []string{directory("/opt/a"), "storage: {files: [{path: /var/opt/a}]}"}, "/var/opt/a is the same as /opt/a"},
		{true, []string{directory("/opt/a"), directory("/var/opt/a")}, ""},
		{false, []string{directory("/opt/a"), directory("/opt/a"), directory("/var/opt/b"), mounts("/var/opt/a")}, ""},
		{false, []string{mounts("/mnt/data"), strings.Replace(mounts("/mnt/data"), "path: ", "path: /var", 1)}, ""},
		{false, []string{"storage: {filesystems: [{device: /dev/sdc, format: swap, path: /mnt/swap}]}"}, ""},
		{false, []string{mounts("/var/mnt/data"), mounts("/var"), mounts("/boot"), directory("/mnt/data"), directory("/var/opt")}, ""},
	} {
		got := remarksOn(Cluster{Flatcar: test.flatcar}, test.texts...)
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) || strings.Contains(got, "warning") {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestContentIsCheckedWithWhatItInherits(t *testing.T) {
	hash := func(text string) string {
		return fmt.Sprintf(", verification: {hash: sha256-%x}", sha256.Sum256([]byte(text)))
	}
	const url, mirror, gzip = "source: 'https://a.example/'", "source: 'https://b.example/'", ", compression: gzip"
	const refused, risky = "error in 1.bu", "warning in 1.bu"
	long := "inline: " + strings.Repeat("a", 500) // which Butane compresses
	for _, test := range []struct {
		contents []string
		want     string
	}{
		{[]string{long, url}, refused},
		{[]string{long, url + hash("b")}, refused},
		{[]string{long, "source: 'data:,b'"}, refused},
		{[]string{url + gzip, "source: 'data:,b'"}, refused},
		{[]string{url + hash("a"), "inline: b"}, refused},
		{[]string{"inline: a" + hash("a"), "inline: b"}, refused},
		{[]string{"inline: a", "compression: gzip"}, refused},

		{[]string{url + gzip, mirror}, risky},
		{[]string{url + hash("a"), mirror}, risky},

		{[]string{long, "inline: b"}, ""},
		{[]string{long, url + ", compression: ''"}, ""},
		{[]string{long, url + gzip}, ""},
		{[]string{long, url, "inline: b"}, ""},
		{[]string{long, ""}, ""},
		{[]string{"inline: a", url}, ""},
		{[]string{url + gzip + hash("a"), url}, ""},
		{[]string{url + hash("a"), "inline: a"}, ""},
		{[]string{url + hash("a"), "inline: b" + hash("b")}, ""},
	} {
		for _, format := range []string{
			"storage: {files: [{path: /etc/a, contents: {%s}}]}", "storage: {luks: [{name: a, device: /dev/sdc, key_file: {%s}}]}",
		} {
			var texts []string
			for _, contents := range test.contents {
				texts = append(texts, fmt.Sprintf(format, contents))
			}
			if got := remarksOn(Cluster{}, texts...); (got == "") != (test.want == "") || !strings.HasPrefix(got, test.want) {
				t.Errorf("%.80q: got %q, want %q", texts, got, test.want)
			}
		}
	}
}
