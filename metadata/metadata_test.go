package metadata_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/metadata"
)

func TestUnknownPlatform(t *testing.T) {
	if _, ok := metadata.Lookup("packet"); ok {
		t.Error("Lookup found it")
	}
	equal(t, "script", metadata.Platform{Name: "packet"}.Script(), "")
}

func TestOnlyTheEnvironmentNamesTheService(t *testing.T) {
	for _, name := range metadata.Names() {
		p, _ := metadata.Lookup(name)
		if (p.BaseURL == "") != (name == "metal") {
			t.Errorf("%s has the base URL %q", name, p.BaseURL)
		}
		if strings.Contains(p.Script(), "169.254") {
			t.Errorf("%s: the script holds a service's address", name)
		}
	}
}

// The parts share variables, so only the joined scripts can be checked.
func TestScriptsPassShellcheck(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "shellcheck")
	cmd := exec.Command("shellcheck", metadata.Names()...)
	cmd.Dir = t.TempDir()
	for _, name := range metadata.Names() {
		p, _ := metadata.Lookup(name)
		must.Succeed(t, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(p.Script()), 0o600))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
