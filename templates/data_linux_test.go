package templates_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

func TestAllEarlierDataIsKeptButOnlyOneFailedStart(t *testing.T) {
	netlab.NeedLinux(t, "mv")
	const steps = `data_dir=$0
for name in earlier unfinished unfinished earlier unfinished; do mkdir "$0/member" && set_aside $name || exit; done`
	dir := t.TempDir()
	must.Succeed(t, os.Mkdir(dir+"/etcdgen", 0o755))
	must.Get(exec.CommandContext(t.Context(), "bash", "-c", templates.Read("member/data.sh")+steps, dir).Output())
	var kept []string
	for _, path := range must.Get(filepath.Glob(dir + "/etcdgen/*")) {
		kept = append(kept, filepath.Base(path))
	}
	if !slices.Equal(kept, []string{"earlier", "earlier.~1~", "unfinished"}) {
		t.Errorf("it keeps %v", kept)
	}
}
