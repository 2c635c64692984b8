//go:build linux

package backup

import (
	"io"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
	"github.com/etcdgen/etcdgen/internal/trial"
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

// The trial's commands run on a namesake with secrets of its own, as a trial is.
func TestAClientThatLeftSinceTheBackupFailsNoRehearsal(t *testing.T) {
	t.Parallel()
	const limited = "clients: [{name: app, write: [/app/]}]"
	prod := boot(t, 1, "clients: [{name: app, write: [/app/]}, {name: gone, read: [/app/]}]")
	prod.do(prod.Client(), clientv3.OpPut("/app/a", "1"))
	prod.Expect(0, "backup FILE --to prod.db")
	testbed.PowerOff(prod.Members()...)
	snapshot := must.Get(etcddb.VerifyAny(prod.Dir+"/prod.db", io.Discard))
	restorable := func(c cluster) string {
		old := must.Get(spec.Load(c.Dir + "/cluster.yaml"))
		r := trial.Rehearsal{Options: trial.Options{Log: io.Discard}, Old: old, Snapshot: &snapshot}
		return must.Get(r.Restorable(c.Dir + "/spare.db"))
	}
	if got := restorable(prod); got != snapshot.Path {
		t.Errorf("a snapshot with the file's own clients is copied to %s", got)
	}
	for _, clients := range []string{limited, "clients: [{name: app}]"} {
		c := prod.neighbour("test", clients)
		c.Boot()
		must.Succeed(t, os.WriteFile(c.Dir+"/trial.db", must.Get(os.ReadFile(restorable(c))), 0o600))
		c.Expect(0, "restore FILE --from trial.db --yes")
		c.Expect(0, apply+" --prune", "nothing to do")
		c.requireKeys(c.Client(), "/app/", "/app/a=1")
		if auth := ask(c, c.Client().AuthStatus); auth.Enabled != (clients == limited) {
			t.Errorf("with %s, authentication is on: %v", clients, auth.Enabled)
		}
		testbed.PowerOff(c.Members()...)
	}
}
