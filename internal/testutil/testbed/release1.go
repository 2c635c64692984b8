//go:build linux

package testbed

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// ProvisionRelease1 is [Machine.Provision] with the scripts and units that release 1
// rendered. The cluster's platform must be vultr.
func (m *Machine) ProvisionRelease1() {
	m.t.Helper()
	m.Provision()
	// Release 1 named no revocation list, and its script would create none.
	var env strings.Builder
	for line := range strings.Lines(m.ReadFile(member.EtcdEnv)) {
		if name, _, _ := strings.Cut(line, "="); name != member.ClientCRLVar && name != member.PeerCRLVar {
			env.WriteString(line)
		}
	}
	m.WriteFile(member.EtcdEnv, env.String(), 0o644)
	module, err := exec.Command("go", "env", "GOMOD").Output()
	must.Succeed(m.t, err)
	release := os.DirFS(filepath.Join(filepath.Dir(string(module)), "testdata", "release-1", string(m.bed.Cluster.OS)))
	must.Succeed(m.t, fs.WalkDir(release, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		mode := fs.FileMode(0o644)
		if filepath.Base(filepath.Dir(path)) == "bin" {
			mode = 0o755
		}
		text, err := fs.ReadFile(release, path)
		m.WriteFile("/"+path, string(text), mode)
		return err
	}))
}
