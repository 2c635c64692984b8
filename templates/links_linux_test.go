package templates_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

func TestSnapshotsAreNotSavedThroughALink(t *testing.T) {
	netlab.NeedLinux(t, "stat", "tac")
	root, elsewhere := t.TempDir(), t.TempDir()
	must.Succeed(t, os.Symlink(elsewhere, root+"/backups"), os.WriteFile(elsewhere+"/.new", nil, 0o600), os.Chmod(elsewhere, 0o755))
	script := strings.NewReplacer("/var/lib/etcd", root, "/run/", root+"/").Replace(templates.Read("scripts/etcd-backup"))
	run := exec.CommandContext(t.Context(), "bash", "-c", "chown() { :; }; "+script, "etcd-backup", "8")
	run.Env = append(os.Environ(), "RUNTIME=true", "ETCD_ADVERTISE_CLIENT_URLS=")
	output, err := run.CombinedOutput()
	cause, _ := os.ReadFile(root + "/etcd-backup.failed")
	if err == nil || !strings.Contains(string(cause), "is a link") {
		t.Errorf("the cause is %q; %v:\n%s", cause, err, output)
	}
	if mode, left := must.Get(os.Stat(elsewhere)).Mode(), must.Get(os.ReadDir(elsewhere)); mode != os.ModeDir|0o755 || len(left) != 1 {
		t.Errorf("the link's target has the mode %s, and holds %v", mode, left)
	}
}

// A restore writes into a directory that it has given to etcd's user.
func TestAFileIsNotWrittenThroughALink(t *testing.T) {
	netlab.NeedLinux(t, "dd", "sync")
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(dir+"/other", []byte("before"), 0o600), os.Symlink("other", dir+"/file.new"))
	// What a run that was cut off has left is no obstacle.
	const writes = `! write_whole "$0/file" refused && echo cut >"$0/file.new" && write_whole "$0/file" after`
	must.Get(exec.CommandContext(t.Context(), "bash", "-c", templates.Read(templates.Machine)+writes, dir).Output())
	for name, want := range map[string]string{"other": "before", "file": "after"} {
		if got := string(must.Get(os.ReadFile(dir + "/" + name))); got != want {
			t.Errorf("%s has %q", name, got)
		}
	}
}
