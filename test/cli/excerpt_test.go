package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func validationErrors(t *testing.T, dir, file string) string {
	t.Helper()
	output, err := command(dir, "validate", file).CombinedOutput()
	if err == nil || !strings.HasPrefix(string(output), "error: ") {
		t.Fatalf("%s: %v\n%s", file, err, output)
	}
	return string(output)
}

func TestTheExcerptIsTheSameInEveryEncoding(t *testing.T) {
	const text = "os: fcox\nname: demo\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a, ip: 10.0.0.11}]\n"
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))
	for name, encoded := range map[string]string{"CRLF": windows, "BOM": "\ufeff" + text, "UTF-16": utf16} {
		dir := t.TempDir()
		writeCluster(t, dir, encoded)
		if got := validationErrors(t, dir, "cluster.yaml"); !strings.Contains(got, "\n  1 | os: fcox\n    |     ^\n") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestSyntaxErrorsHaveAnExcerpt(t *testing.T) {
	for text, want := range map[string]string{
		"members:\n\t- name: a\n": "  2 |     - name: a\n    | ^\n",
		"name: a\x1bb\n":          "  1 | name: a\ufffdb\n    |        ^\n",
	} {
		dir := t.TempDir()
		writeCluster(t, dir, text)
		if got := validationErrors(t, dir, "cluster.yaml"); !strings.Contains(got, want) {
			t.Errorf("%q:\n%s", text, got)
		}
	}
}

func TestAFileOfSecretsThatIsReadByMistakeIsNotShown(t *testing.T) {
	dir := t.TempDir()
	writeCluster(t, dir, clusterOf(1))
	run(t, dir, "render", "cluster.yaml")
	released := must.Get(filepath.Abs("../../testdata/format-1"))
	for _, file := range []string{
		"secrets/demo.yaml", "out/demo/clients/admin/client.key",
		released + "/identity.txt", released + "/secrets/metal.yaml", released + "/secrets/encrypted.yaml.age",
	} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, "b.yaml"), []byte(clusterOf(1)+"butane: ["+file+"]\n"), 0o600))
		if got := validationErrors(t, dir, file) + validationErrors(t, dir, "b.yaml"); strings.Contains(got, " | ") {
			t.Errorf("%s:\n%s", file, got)
		}
	}
}
