package templates_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// The disk has $FREE MiB for the snapshots and for etcd, which is to keep 500. Saving always fails.
const smallDisk = `
stat() {
	[[ $1 == -f ]] || { command stat "$@"; return; }
	echo 1000 $((FREE - 10 * $(ls "$dir" | wc -l))) 1048576
}
chown() { :; }
runtime() { [[ $* != *"snapshot save"* ]]; }
`

func TestOldSnapshotsGoOnlyIfThatMakesRoom(t *testing.T) {
	netlab.NeedLinux(t, "stat", "tac")
	const mib = 1 << 20
	for name, c := range map[string]struct {
		free, database int64
		left           int
		cause          string
	}{
		"there is room":             {600, 10, 4, "could not save"},
		"one makes room":            {545, 10, 3, "could not save"},
		"all but the newest do":     {545, 35, 1, "could not save"},
		"the database has outgrown": {545, 100, 4, "no room"},
		"etcd needs some back":      {525, 100, 2, "no room"},
		"etcd needs all back":       {400, 10, 0, "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			create := func(path string, size int64) {
				path = filepath.Join(root, path)
				must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
				must.Succeed(t, os.WriteFile(path, nil, 0o600))
				must.Succeed(t, os.Truncate(path, size))
			}
			create("member/snap/db", c.database*mib)
			for day := range 4 {
				create(fmt.Sprintf("backups/2026030%dT000000Z.db", day+1), 10*mib)
			}
			script := strings.NewReplacer("/var/lib/etcd", root, "/run/", root+"/").Replace(templates.Read("scripts/etcd-backup"))
			run := exec.CommandContext(t.Context(), "bash", "-c", smallDisk+script, "etcd-backup", "8")
			run.Env = append(os.Environ(), "RUNTIME=runtime", "ETCD_ADVERTISE_CLIENT_URLS=", fmt.Sprint("FREE=", c.free))
			output, err := run.CombinedOutput()
			left := must.Get(os.ReadDir(filepath.Join(root, "backups")))
			if err == nil || len(left) != c.left || !strings.Contains(string(output), c.cause) {
				t.Errorf("%d snapshots are left, want %d and %q; %v:\n%s", len(left), c.left, c.cause, err, output)
			}
		})
	}
}
