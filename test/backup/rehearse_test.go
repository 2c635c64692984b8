//go:build linux

package backup

import (
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
	"github.com/etcdgen/etcdgen/internal/trial/qemu"
)

// The manual takes the old file from git under another name, which has no lock file.
func TestARehearsalTakesTheBackupsThatARestoreWould(t *testing.T) {
	t.Parallel()
	prod := start(t, 1)
	id := prod.awaitSafe().ClusterID
	namesake := prod.neighbour("test").start()
	testbed.PowerOff(append(prod.Members(), namesake.Members()...)...)

	must.Succeed(t, os.WriteFile(prod.Dir+"/other.yaml", must.Get(os.ReadFile(prod.Dir+"/cluster.yaml")), 0o600))
	for _, program := range []string{qemu.Host{Arch: runtime.GOARCH}.Program(), "qemu-img"} {
		prod.From.Hook(program, "echo QEMU emulator version 7.2.0")
	}
	prod.From.WriteFile(path.Dir(layout.Hooks)+"/share/qemu/edk2-aarch64-code.fd", "", 0o644)
	// The testbed's own file system reports no free space.
	prod.From.MustRun("mount", "--mkdir", "-t", "tmpfs", "-o", "size=2g", "tmpfs", "disk")
	// The missing archive ends it after the download, and before any boot.
	const flags = " KEY --dir disk --memory 1GiB --etcd-archive missing.tar --from " + testbed.StoreURL
	rehearsals := []string{"try rehearse other.yaml FILE" + flags, "try rehearse FILE other.yaml" + flags}
	prod.Expect(1, rehearsals[0]+" --history "+id, "(cluster "+id+")", "missing.tar")

	t.Log("only the namesake's backups are left")
	for _, key := range prod.store.List() {
		if strings.Contains(key, id) {
			prod.store.Remove(key)
		}
	}
	for _, line := range append(rehearsals, restore) {
		prod.Expect(1, line, "has no backup of the cluster "+id)
	}
}
