//go:build linux

package remote

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// absent is what [machine.read] gives for a file that does not exist.
const absent = "(absent)"

// A machine is a temporary root on which real bash runs the scripts. The programs
// that need root, or would reach beyond that directory, only record their arguments.
type machine struct {
	t         *testing.T
	root, bin string
}

func needPrograms(t *testing.T) {
	t.Helper()
	netlab.Need(t, "bash", "flock", "setsid")
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	needPrograms(t)
	m := &machine{t: t, root: t.TempDir(), bin: t.TempDir()}
	t.Setenv("PATH", m.bin+":"+os.Getenv("PATH"))
	t.Setenv("FAKES", m.bin)
	for _, program := range []string{
		"chown", "curl", "docker", "hostname", "journalctl", "networkctl", "nmcli", "podman", "socat", "ss",
		"update-ssh-keys",
	} {
		m.fake(program, recordCall)
	}
	m.fake("systemctl", `case "$*" in
show*--value*) echo 1a ;;
show*) printf '%s\n' ActiveState=active InvocationID=1a NRestarts=2 ;;
*) `+recordCall+` ;;
esac`)
	m.fake("sudo", `shift; exec "$@"`)
	m.fake("restorecon", "true")
	// No test can see its effect, and it is slow on a busy disk.
	m.fake("sync", "true")
	return m
}

const recordCall = `echo "${0##*/} $*" >>"$FAKES/calls"`

func (m *machine) fake(program, body string) {
	m.t.Helper()
	must.Succeed(m.t, os.WriteFile(filepath.Join(m.bin, program), []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

// calls returns the lines that the fakes have recorded, and forgets them.
func (m *machine) calls() string {
	path := filepath.Join(m.bin, "calls")
	text, _ := os.ReadFile(path) // there is none before the first call
	must.Succeed(m.t, os.RemoveAll(path))
	return strings.ReplaceAll(string(text), m.root, "")
}

func (m *machine) login() *Session {
	m.t.Helper()
	s, err := open(m.t.Context(), ssh.Login{}, m.root)
	must.Succeed(m.t, err)
	m.t.Cleanup(func() { _ = s.Close() })
	return s
}

func (m *machine) inspect(s *Session) observed.State {
	m.t.Helper()
	state, err := s.Inspect(m.t.Context())
	must.Succeed(m.t, err)
	return state
}

func (m *machine) write(path, content string) {
	m.t.Helper()
	path = m.root + path
	must.Succeed(m.t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o640))
	must.Succeed(m.t, os.Chmod(path, 0o640))
}

func (m *machine) read(path string) string {
	m.t.Helper()
	content, err := os.ReadFile(m.root + path)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	must.Succeed(m.t, err)
	return string(content)
}

func (m *machine) wantFiles(when string, want map[string]string) {
	m.t.Helper()
	for path, content := range want {
		if got := m.read(path); got != content {
			m.t.Errorf("%s, %s is %q, want %q", when, path, got, content)
		}
	}
}

// put and remove are changes below the machine's root.
func (m *machine) put(path, content string) member.Change {
	return member.Change{Action: member.Put, Entry: member.FileEntry(m.root+path, 0o600, 232, content)}
}

func (m *machine) remove(path string) member.Change {
	return member.Change{Action: member.Remove, Entry: member.Entry{Path: m.root + path}}
}

func (m *machine) change(s *Session, changes ...member.Change) error {
	return s.Change(m.t.Context(), changes)
}

func wantCommandError(t *testing.T, err error, text string) {
	t.Helper()
	if _, ok := errors.AsType[*CommandError](err); !ok || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a failed request that says %q", err, text)
	}
}
