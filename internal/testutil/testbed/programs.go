//go:build linux

package testbed

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// memory is covered by a ramfs, in the tests' own mount namespace. Unlike a
// tmpfs, that leaves the 128 MB that each etcd reserves for its log unallocated.
const (
	memory   = "/dev/shm"
	binDir   = memory + "/bin"
	registry = memory + "/registry"
)

// Versions are the minor versions of etcd that machines can pull.
var Versions = []string{"3.5", "3.6", "3.7"}

var programs struct {
	once sync.Once
	err  error
}

// installPrograms puts etcdgen, the fakes and etcd where machines see them.
func installPrograms(t testing.TB) {
	t.Helper()
	programs.once.Do(func() {
		programs.err = errors.New("etcd could not be built")
		etcd := map[string]string{}
		for _, version := range Versions {
			etcd[version] = netlab.Tool(t, "etcd-"+version)
		}
		programs.err = install(etcd)
	})
	must.Succeed(t, programs.err)
}

func install(etcd map[string]string) error {
	if err := syscall.Mount("ramfs", memory, "ramfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("mounting %s: %w", memory, err)
	}
	errs := []error{os.Mkdir(binDir, 0o755), build()}
	for version, dir := range etcd {
		image := filepath.Join(registry, version)
		errs = append(errs, os.MkdirAll(image, 0o755), syscall.Mount(dir, image, "", syscall.MS_BIND, ""))
	}
	fakes := []string{"init", "systemctl", "journalctl", "setpriv", "podman", "docker", "etcdgen", "login-shell", "update-ssh-keys"}
	for _, name := range fakes {
		errs = append(errs, os.Symlink("guest", filepath.Join(binDir, name)))
	}
	return errors.Join(append(errs, linkShipped(spec.FCOS), linkShipped(spec.Flatcar))...)
}

// build keeps the binaries between runs, since linking them takes seconds.
func build() error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	cache = filepath.Join(cache, "etcdgen", fmt.Sprintf("testbed-%08x", crc32.ChecksumIEEE(module)))
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cache, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", cache,
		"./cmd/etcdgen", "./internal/testutil/testbed/guest")
	cmd.Dir = filepath.Dir(strings.TrimSpace(string(module)))
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return errors.Join(
		copyProgram(cache+"/etcdgen", layout.Etcdgen, 0o755),
		copyProgram(cache+"/guest", "guest", 0o755),
		copyProgram(cache+"/guest", "sudo", 0o755|os.ModeSetuid),
	)
}

func copyProgram(from, name string, mode os.FileMode) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(binDir, name), data, mode)
}

// writeFile makes the directories that path needs, and ignores the umask.
func writeFile(path string, data []byte, mode os.FileMode) error {
	// A process forked meanwhile would hold the file open, and keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, mode), os.Chmod(path, mode))
}
