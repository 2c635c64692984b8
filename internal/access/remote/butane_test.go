//go:build linux

package remote

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func (m *machine) upload(path, content string) Upload {
	return Upload{Path: m.root + path, Kind: File, Mode: 0o600, User: "0", Group: "0", Content: []byte(content)}
}

func TestTheSystemsFileComesBackWhenTheUsersIsRemoved(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	m.write("/usr/etc/fcos.conf", "fcos")
	m.write("/usr/share/flatcar/etc/flatcar.conf", "flatcar")
	want := map[string]string{"/etc/fcos.conf": "fcos", "/etc/flatcar.conf": "flatcar", "/etc/own.conf": absent}
	var staged []Staged
	for path := range want {
		m.write(path, "the user's")
		staged = append(staged, must.Get(s.StageRemoval(t.Context(), m.root+path)))
	}
	must.Succeed(t, s.Install(t.Context(), nil, nil, staged...))
	m.wantFiles("after the removal", want)

	must.Succeed(t, s.RollBack(t.Context()))
	for path := range want {
		want[path] = "the user's"
	}
	m.wantFiles("after a rollback", want)
}

func TestAnyPathIsRolledBack(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	want := map[string]string{}
	var staged []Staged
	for _, path := range []string{"/etc/a/b", "/etc/a%b", "/etc/ends in a space ", "/etc" + strings.Repeat("/long", 60)} {
		want[path] = "was " + path
		m.write(path, want[path])
		staged = append(staged, must.Get(s.Stage(t.Context(), m.upload(path, "new\x00\n\n"))))
	}
	must.Succeed(t, s.Install(t.Context(), nil, nil, staged...))
	if got := must.Get(s.ReadFile(t.Context(), m.root+"/etc/a%b")); string(got) != "new\x00\n\n" {
		t.Errorf("the file holds %q", got)
	}
	if pending := m.inspect(s).Pending; len(pending) != len(want) {
		t.Errorf("pending are %q", pending)
	}
	must.Succeed(t, s.RollBack(t.Context()))
	m.wantFiles("after a rollback", want)
}

func TestAFailedUploadIsNotTakenForRequests(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	m.write("/etc/file", "")
	content := strings.Repeat(encode([]string{"touch", m.root + "/ran"}), 10_000)
	_, err := s.Stage(t.Context(), m.upload("/etc/file/below", content))
	wantCommandError(t, err, "cannot write")
	m.inspect(s)
	if _, err := os.Stat(m.root + "/ran"); err == nil {
		t.Error("the file's content was run")
	}
}
