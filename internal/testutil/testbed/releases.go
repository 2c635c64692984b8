//go:build linux

package testbed

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// ProvisionRelease1 is [Machine.Provision] with what release 1 rendered: its scripts and units, the
// member's keys, a weekly reboot window, and no agent or revocation list. The cluster's platform must be vultr.
func (m *Machine) ProvisionRelease1() {
	m.t.Helper()
	m.provisionRelease("release-1")
	m.WriteFile(member.EtcdEnv, strings.Replace(m.ReadFile(member.EtcdEnv), ",CompactHashCheck=true", "", 1), 0o644)
}

// ProvisionRelease2 is the same for release 2, with that release's defaults.
func (m *Machine) ProvisionRelease2() {
	m.t.Helper()
	m.provisionRelease("release-2")
}

func (m *Machine) provisionRelease(name string) {
	m.t.Helper()
	m.Provision()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	must.Succeed(m.t, err)
	m.copyIn(filepath.Join(filepath.Dir(string(module)), "testdata", name, string(m.bed.Cluster.OS)), "/")
	if !m.Exists(member.PeerKey) {
		m.copyIn(m.bed.Out("certs", m.member), member.TLSDir)
		for _, path := range []string{member.ServerKey, member.PeerKey} {
			m.giveToEtcd(path)
		}
	}
	m.Remove(member.RevocationList)
	m.dropSettings(member.EtcdEnv, member.ClientCRLVar, member.PeerCRLVar)
	m.dropSettings(member.InstalledEnv, "CLUSTER")
	m.dropSettings(member.MetadataEnv, member.AgentPortVar)
	m.Remove(unitDir + member.AgentUnit)
	m.Remove(unitDir + "multi-user.target.wants/" + member.AgentUnit)
	switch {
	case m.bed.Cluster.Updates.Strategy != spec.UpdatesLock:
	case m.bed.Cluster.OS == spec.Flatcar:
		m.WriteFile(member.LocksmithConfig, locksmithWindow, 0o644)
	default:
		m.WriteFile(member.ZincatiConfig, zincatiWindow, 0o644)
	}
}

const (
	locksmithWindow = `REBOOT_STRATEGY=reboot
LOCKSMITHD_REBOOT_WINDOW_START="Tue 02:00"
LOCKSMITHD_REBOOT_WINDOW_LENGTH=1h
`
	zincatiWindow = `[updates]
strategy = "periodic"
[[updates.periodic.window]]
days = ["Tue"]
start_time = "02:00"
length_minutes = 60
`
)

func (m *Machine) giveToEtcd(path string) {
	m.t.Helper()
	if !layout.OnlyRoot() {
		must.Succeed(m.t, os.Chown(m.Path(path), member.User, member.User))
	}
}

func (m *Machine) copyIn(from, to string) {
	m.t.Helper()
	files := os.DirFS(from)
	must.Succeed(m.t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		mode := fs.FileMode(0o644)
		if filepath.Base(filepath.Dir(path)) == "bin" {
			mode = 0o755
		} else if filepath.Ext(path) == ".key" {
			mode = 0o600
		}
		text, err := fs.ReadFile(files, path)
		m.WriteFile(filepath.Join(to, path), string(text), mode)
		return err
	}))
}

// dropSettings takes variables out of an environment file, and removes one that has no others.
func (m *Machine) dropSettings(path string, names ...string) {
	m.t.Helper()
	if !m.Exists(path) {
		return
	}
	var kept strings.Builder
	for line := range strings.Lines(m.ReadFile(path)) {
		if name, _, _ := strings.Cut(line, "="); !slices.Contains(names, name) {
			kept.WriteString(line)
		}
	}
	if m.Remove(path); kept.Len() > 0 {
		m.WriteFile(path, kept.String(), 0o644)
	}
}
