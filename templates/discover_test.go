package templates_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

func TestDiscoveryCallsADiskBlankOnlyIfTheInstallerWould(t *testing.T) {
	t.Parallel()
	netlab.NeedLinux(t, "bash", "blkid", "mkfs.ext4", "truncate", "dd")
	functions, _, _ := strings.Cut(templates.Read("scripts/etcd-discover"), "\ndescribe() {")
	const ext4 = "truncate -s 16M sda && mkfs.ext4 -q sda"
	for name, test := range map[string]struct{ prepare, want string }{
		"blank":         {"truncate -s 16M sda", ""},
		"a file system": {ext4, "ext4"},
		// As when a disk is used again without being erased. blkid then names neither.
		"two signatures": {ext4 + " && printf _BHRfS_M | dd of=sda bs=1 seek=65600 conv=notrunc", "unknown"},
		"unreadable":     {"mkdir sda", "unreadable"},
	} {
		dir := t.TempDir()
		prepare := exec.CommandContext(t.Context(), "bash", "-c", test.prepare)
		prepare.Dir = dir
		must.Succeed(t, prepare.Run())
		script := strings.ReplaceAll(functions, "/dev/${", dir+"/${") + "\ndescribe_disk " + dir + "/sys/sda; true"
		report := must.Get(exec.CommandContext(t.Context(), "bash", "-c", script).Output())
		if _, holds, _ := strings.Cut(string(report), "\nholds "); strings.TrimSpace(holds) != test.want {
			t.Errorf("%s: want %q in:\n%s", name, test.want, report)
		}
	}
}
