package templates_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

func TestALaterFailedStartIsKeptOnlyIfItsDatabaseListsAMember(t *testing.T) {
	netlab.NeedLinux(t, "mv", "grep")
	const steps = `data_dir=$0
for db in empty peerURLs empty; do mkdir -p "$0/member/snap" && echo $db >"$0/member/snap/db" && set_aside unfinished || exit; done`
	dir := t.TempDir()
	must.Succeed(t, os.Mkdir(dir+"/etcdgen", 0o755))
	must.Get(exec.CommandContext(t.Context(), "bash", "-uc", templates.Read("member/data.sh")+steps, dir).Output())
	kept := must.Get(filepath.Glob(dir + "/etcdgen/*/snap/db"))
	if len(kept) != 2 || string(must.Get(os.ReadFile(kept[0]))) != "peerURLs\n" {
		t.Errorf("it keeps %v", kept)
	}
}
