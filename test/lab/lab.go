//go:build lab

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// waitTimeout ends any one wait. It is sized for emulation on an overloaded host.
const waitTimeout = 12 * time.Minute

var systems = []spec.OS{spec.FCOS, spec.Flatcar}

// What prepare leaves for the tests.
var (
	testImages  map[spec.OS]string
	etcdgenPath string
	// unsuitable says why this machine cannot run the lab.
	unsuitable error
)

// prepare builds what the tests boot and run. netlab.Main starts the test binary
// anew without a network; by then everything is in the caches.
func prepare() (err error) {
	if unsuitable = checkMachine(); unsuitable != nil {
		return nil
	}
	if testImages, err = buildTestImages(); err != nil {
		return err
	}
	etcdgenPath, err = buildEtcdgen()
	return err
}

func checkMachine() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || os.Geteuid() != 0 {
		return errors.New("the lab needs root on x86-64 Linux")
	}
	var missing []string
	for _, program := range []string{
		"qemu-system-x86_64", "qemu-img", "mmdebstrap", "dnsmasq", "mkfs.ext4", "cpio", "xz", "ssh", "sshd",
		"ssh-keygen", "gcc", "make", "dpkg-source",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the lab needs %s; make tools installs them", strings.Join(missing, ", "))
	}
	return nil
}

// step runs one stage of a scenario. Later stages build on it, so the test ends
// with a stage that does not reach its own end.
func step(t *testing.T, name string, stage func(t *testing.T)) {
	t.Helper()
	finished := false
	passed := t.Run(name, func(t *testing.T) {
		stage(t)
		finished = true
	})
	if !passed && !finished {
		t.FailNow()
	}
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	netlab.Eventually(t, waitTimeout, what, check)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(content)
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s lacks %q:\n%s", what, want, got)
	}
}
