//go:build linux

package cli

import (
	"bufio"
	"context"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/download"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/mirror"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/trial/registry"
)

// BenchmarkTrialStart times `try up` until the real QEMU runs for each of three members, with both
// images in the cache. The system's is blank, since its size does not matter: it is not read before a boot.
func BenchmarkTrialStart(b *testing.B) {
	netlab.Need(b, qemuProgram, "qemu-img", "ssh")
	dir := must.Get(os.MkdirTemp("", "trial"))
	defer func() { must.Succeed(b, os.RemoveAll(dir)) }()
	must.Succeed(b, os.Chmod(dir, 0o777))
	write := func(name string, content []byte) string {
		must.Succeed(b, os.WriteFile(filepath.Join(dir, name), content, 0o755))
		return filepath.Join(dir, name)
	}

	system := mirror.New(b)
	must.Succeed(b, exec.Command("qemu-img", "create", "-f", "qcow2", filepath.Join(dir, "blank"), "8G").Run())
	blank := must.Get(os.ReadFile(filepath.Join(dir, "blank")))
	system.Put("/"+runtime.GOARCH+"-usr/current/version.txt", []byte("FLATCAR_VERSION=4593.2.5\n"))
	for _, name := range []string{"qemu", "qemu_uefi"} {
		system.Publish("/"+runtime.GOARCH+"-usr/4593.2.5/flatcar_production_"+name+"_image.img", blank)
	}
	store := download.Containers{Dir: b.TempDir(), Arch: runtime.GOARCH}
	digest, _, err := store.Import(b.Context(), write("etcd.tar", mirror.ImageArchive("etcd", runtime.GOARCH, "etcd")))
	must.Succeed(b, err)
	etcd := httptest.NewTLSServer(registry.Handler(store, func(context.Context, string) (download.Digest, error) { return digest, nil }))
	defer etcd.Close()
	ca := write("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: etcd.Certificate().Raw}))
	write("cluster.yaml", []byte("name: a\ndomain: etcd.test\nos: flatcar\nplatform: hetzner\n"+
		"etcd: {image: '"+strings.TrimPrefix(etcd.URL, "https://")+"/etcd:v3.6.17'}\n"+clustertest.Numbered(3)))
	program, keys := write("etcdgen", must.Get(os.ReadFile(must.Get(exec.LookPath("etcdgen"))))), write("keys", system.Key.Public())

	// start returns once all three run. Its caller ends the trial.
	start := func() (end func()) {
		cmd := exec.Command(program, "try", "up", "cluster.yaml", "--memory", "1GiB", "--mirror", system.URL, "--signing-key", keys)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "SSL_CERT_FILE=" + ca}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		lines := bufio.NewScanner(must.Get(cmd.StderrPipe()))
		must.Succeed(b, cmd.Start())
		var said string
		for strings.Count(said, ": booting\n") < 3 {
			if !lines.Scan() {
				b.Fatal(cmd.Wait(), said)
			}
			said += lines.Text() + "\n"
		}
		return func() {
			must.Succeed(b, cmd.Process.Signal(os.Interrupt))
			for lines.Scan() {
				said += lines.Text() + "\n"
			}
			if _ = cmd.Wait(); !strings.Contains(said, "removed the trial") {
				b.Fatal(said)
			}
		}
	}
	start()()
	etcd.Close()
	for b.Loop() {
		end := start()
		b.StopTimer()
		end()
		b.StartTimer()
	}
}
