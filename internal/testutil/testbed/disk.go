//go:build linux

package testbed

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

// Path returns where the test finds a machine's file, whether it is on or off.
// An absolute link along the way leads out of the machine: do not follow one.
func (m *Machine) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, layout.State); ok {
		return m.dir + "/state" + rest
	}
	for _, mount := range m.mounts {
		from, to, _ := strings.Cut(mount, ":")
		if rest, ok := strings.CutPrefix(path, to); ok {
			return from + rest
		}
	}
	return m.dir + "/disk" + path
}

// LimitDataDisk gives a machine that has not booted yet a file system of that size, such as 768m, for etcd's data.
// Its other files are on one that has no size.
func (m *Machine) LimitDataDisk(size string) {
	m.Provision()
	dir := m.Path(member.DataDir)
	must.Succeed(m.t, os.MkdirAll(dir, 0o755))
	m.Net.Run("mount", "-t", "tmpfs", "-o", "mode=755,size="+size, "tmpfs", dir)
}

// ReadFile returns a machine's file.
func (m *Machine) ReadFile(path string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.Path(path))
	must.Succeed(m.t, err)
	return string(data)
}

// Exists reports whether a machine has a file.
func (m *Machine) Exists(path string) bool {
	_, err := os.Lstat(m.Path(path))
	return err == nil
}

// WriteFile writes a machine's file, and the directories that it needs.
func (m *Machine) WriteFile(path, text string, mode os.FileMode) {
	m.t.Helper()
	must.Succeed(m.t, writeFile(m.Path(path), []byte(text), mode))
}

// Remove removes a machine's file or directory, if it is there.
func (m *Machine) Remove(path string) {
	m.t.Helper()
	must.Succeed(m.t, os.RemoveAll(m.Path(path)))
}

const localHosts = "127.0.0.1 localhost\n::1 localhost\n"

const sshdConfig = `HostKey /etc/ssh/key
AuthorizedKeysFile .ssh/authorized_keys.d/ignition
PasswordAuthentication no
StrictModes no
LogLevel ERROR
AcceptEnv ` + layout.Restricted + `
SetEnv PATH=` + layout.SearchPath + "\n"

// The default key exchange takes a tenth of a second.
const sshConfig = `User core
IdentityFile /etc/ssh/key
KexAlgorithms curve25519-sha256
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
SendEnv ` + layout.Restricted + "\n"

// installSystem writes what the operating system's image would hold. /usr is
// the test machine's own, read-only.
func (m *Machine) installSystem() {
	m.t.Helper()
	for _, dir := range []string{"root", "disk/root", "disk/home/core", "disk/mnt", "disk/tmp",
		"disk/var/tmp", "disk/usr/local/bin", "disk/var/lib/containers"} {
		must.Succeed(m.t, os.MkdirAll(filepath.Join(m.dir, dir), 0o755))
	}
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		must.Succeed(m.t, os.Chmod(m.dir+"/disk"+dir, 0o777|os.ModeSticky))
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		must.Succeed(m.t, os.Symlink("usr/"+dir, m.Path("/"+dir)))
	}
	if m.member != "" {
		m.shapeLike(m.bed.Cluster.OS)
	}
	const passwd = "root:*:0:0::/root:/bin/bash\n" +
		"core:*:%[1]d:%[1]d::/home/core:" + layout.Bin + "/login-shell\n" +
		"sshd:*:%[2]d:%[2]d::/run/sshd:/bin/false\n"
	core, sshd := coreID, 74
	if layout.OnlyRoot() {
		core, sshd = 0, 0
	}
	for path, text := range map[string]string{
		"/etc/passwd":          fmt.Sprintf(passwd, core, sshd),
		"/etc/group":           fmt.Sprintf("root:x:0:\ncore:x:%d:\n", core),
		"/etc/nsswitch.conf":   "hosts: files dns\n",
		"/etc/protocols":       "tcp 6 TCP\n",
		"/etc/hostname":        m.Name + "\n",
		"/etc/hosts":           localHosts,
		"/etc/resolv.conf":     "nameserver " + gateway + "\n",
		"/etc/ssh/sshd_config": sshdConfig,
		"/etc/ssh/ssh_config":  sshConfig,
	} {
		m.WriteFile(path, text, 0o644)
	}
	m.WriteFile("/etc/ssh/key", sshKey().private, 0o600)
}

const coreID = layout.CoreID

// authorize puts core's keys where Ignition does.
func (m *Machine) authorize(keys string) {
	m.t.Helper()
	const file = "/home/core/.ssh/authorized_keys.d/ignition"
	m.WriteFile(file, keys, 0o600)
	for path := file; path != "/home" && !layout.OnlyRoot(); path = filepath.Dir(path) {
		must.Succeed(m.t, os.Chown(m.Path(path), coreID, coreID))
	}
}

type keyPair struct{ private, public string }

// sshKey is every machine's host key, and the key that logs in to them.
var sshKey = sync.OnceValue(func() keyPair {
	// None of these fails for an Ed25519 key.
	public, private, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(private, "")
	authorized, _ := ssh.NewPublicKey(public)
	return keyPair{string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(authorized)))}
})
