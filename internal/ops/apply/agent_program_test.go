package apply

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// This test's own program stands in for a Linux build, beside an executable that is none.
func TestTheAgentIsFoundWhereAReleaseOrTheHintPutsIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a Linux build of the test")
	}
	name := "etcdgen-linux-" + runtime.GOARCH
	for _, place := range []string{"bin/agent/", "lib/etcdgen/", "cache/etcdgen/agent-v2.0.0/"} {
		root := t.TempDir()
		source := agentSource{filepath.Join(root, "bin", "etcdgen"), filepath.Join(root, "cache"), "v2.0.0"}
		_, err := source.find(runtime.GOARCH)
		hinted := filepath.Join(root, "cache/etcdgen/agent-v2.0.0", name)
		if err == nil || !strings.Contains(err.Error(), hinted) {
			t.Errorf("without a build: %v", err)
		}
		path := filepath.Join(root, place, name)
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(must.Get(os.Executable()), path))
		if program, err := source.find(runtime.GOARCH); program.Path != path {
			t.Errorf("%s: found %v, %v", place, program, err)
		}
	}
}
