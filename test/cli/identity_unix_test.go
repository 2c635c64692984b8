//go:build unix

package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// unattended runs a line of bash with no terminal, and checks its exit code and its output.
func unattended(t *testing.T, dir string, code int, line string, texts ...string) string {
	t.Helper()
	cmd := exec.Command("bash", "-c", line)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
	// An input that never ends, as in some CI systems.
	input, writer, err := os.Pipe()
	must.Succeed(t, err)
	defer writer.Close()
	defer input.Close()
	cmd.Stdin = input
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || bytes.Contains(output, []byte("AGE-")) {
		t.Fatalf("%s: %s\n%s", line, cmd.ProcessState, output)
	}
	for _, text := range texts {
		if !bytes.Contains(output, []byte(text)) {
			t.Fatalf("%s: %q is missing from:\n%s", line, text, output)
		}
	}
	return string(output)
}

func TestAPluginOpensTheSecretsOnceInARun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir+"/bin/", "../../internal/testutil/age-plugin-test")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	recipient := strings.Fields(unattended(t, dir, 0, "bin/age-plugin-test generate >key.txt; head -n 1 key.txt"))[2]
	config := clusterOf(1) + "certs: {encryptTo: " + recipient + "}\n"
	writeCluster(t, dir, config)
	const with = "PATH=$PWD/bin:$PATH TEST_PLUGIN_LOG=$PWD/log ETCDGEN_IDENTITY=key.txt "

	unattended(t, dir, 0, "etcdgen validate")
	unattended(t, dir, 1, "etcdgen render", "age-plugin-test, which is not in PATH")
	unattended(t, dir, 0, with+"etcdgen render")
	unattended(t, dir, 1, "etcdgen render --identity key.txt", "needs age-plugin-test")
	for _, line := range []string{"render", "certs renew", "certs list"} {
		unattended(t, dir, 0, "rm -f log; "+with+"etcdgen "+line)
		if log := string(must.Get(os.ReadFile(filepath.Join(dir, "log")))); log != "decrypt\n" {
			t.Errorf("%s used the key so: %q", line, log)
		}
	}
	unattended(t, dir, 0, with+`ETCDGEN_IDENTITY=$(cat key.txt) etcdgen render`)
	unattended(t, dir, 1, with+"TEST_PLUGIN_PIN=1234 etcdgen render", "no terminal")
	unattended(t, dir, 0, `echo '{"config": "cluster.yaml"}' | `+with+"TEST_PLUGIN_PIN=1234 etcdgen terraform", "ca_cert")
	unattended(t, dir, 1, "bin/age-plugin-test generate >other.txt; "+with+"etcdgen render --identity other.txt",
		"not encrypted to this identity")

	writeCluster(t, dir, config+"backups: {to: s3://bucket/prefix}\n")
	unattended(t, dir, 1, "etcdgen validate", "backups.encryptTo", "which the members lack")
}

func TestTheIdentityCommandRunsOnceAndOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	dir, key := t.TempDir(), must.Get(age.GenerateX25519Identity())
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "key.txt"), []byte("\ufeff"+key.String()+"\r\n"), 0o600))
	writeCluster(t, dir, clusterOf(1)+"certs: {encryptTo: "+key.Recipient().String()+"}\n")
	with := func(command string) string { return "ETCDGEN_IDENTITY_COMMAND='" + command + "' etcdgen " }

	counted := with("echo asked >&2; cat; cat key.txt")
	unattended(t, dir, 0, counted+"render")
	for line, want := range map[string]int{"render": 1, "certs renew": 1, "validate": 0, "render --identity key.txt": 0} {
		if got := strings.Count(unattended(t, dir, 0, counted+line), "asked\n"); got != want {
			t.Errorf("%s ran the command %d times", line, got)
		}
	}
	unattended(t, dir, 1, with("cat key.txt; echo sealed >&2; exit 7")+"render", "sealed", "failed: exit status 7")
	unattended(t, dir, 1, with("echo key.txt")+"render", "printed no identity")
	unattended(t, dir, 1, with("while echo 0123456789abcdef0123456789abcdef; do :; done")+"render", "printed no identity")
	unattended(t, dir, 0, "etcdgen certs renew --identity <(cat key.txt)")
}

func TestSecretsFromAPipeAreReadAndNeverChanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeCluster(t, dir, clusterOf(1))
	unattended(t, dir, 0, "etcdgen render && mv secrets/demo.yaml kept && rm -r secrets && cp cluster.lock before")
	for _, pipe := range []string{"etcdgen %s --secrets <(cat kept)", "cat kept | etcdgen %s --secrets /dev/stdin"} {
		line := func(command string) string { return strings.Replace(pipe, "%s", command, 1) }
		unattended(t, dir, 0, line("render"))
		unattended(t, dir, 0, line("render --check"))
		unattended(t, dir, 0, line("certs list"))
		unattended(t, dir, 1, line("certs renew"), "come from a pipe", "nothing was changed")
	}
	unattended(t, dir, 1, "etcdgen render --secrets <(false)", "the pipe gave no secrets")
	files := filesIn(dir)
	if _, err := os.Stat(filepath.Join(dir, "secrets")); err == nil || files["cluster.lock"] != files["before"] {
		t.Error("secrets were written, or the lock file has changed")
	}
}
