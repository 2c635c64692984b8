//go:build linux

package remote

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const backupTimer = member.UnitDir + "etcd-backup.timer"

// An update that replaces, adds and removes files, inside and outside the TLS directory.
var (
	beforeUpdate = map[string]string{
		member.EtcdEnv: "ETCD_NAME=old\n", member.PeerKey: "old key",
		member.ClusterEnv: absent, backupTimer: "old timer",
	}
	afterUpdate = map[string]string{
		member.EtcdEnv: "ETCD_NAME=new\n", member.PeerKey: "new key",
		member.ClusterEnv: "$(new)\n\n", backupTimer: absent,
	}
)

func machineBeforeUpdate(t *testing.T) *machine {
	m := newMachine(t)
	for path, content := range beforeUpdate {
		if content != absent {
			m.write(path, content)
		}
	}
	return m
}

func (m *machine) update(s *Session) error {
	var changes []member.Change
	for _, path := range []string{member.EtcdEnv, member.PeerKey, member.ClusterEnv} {
		changes = append(changes, m.put(path, afterUpdate[path]))
	}
	return m.change(s, append(changes, m.remove(backupTimer))...)
}

func TestAnUpdateIsPendingUntilItIsCommitted(t *testing.T) {
	m := machineBeforeUpdate(t)
	s := m.login()
	must.Succeed(t, m.update(s))
	m.wantFiles("after the update", afterUpdate)
	calls := m.calls()
	for _, want := range []string{"chown -h 232:232 /etc/etcd/tls/", "systemctl stop etcd-backup.timer", "systemctl disable -q etcd-backup.timer"} {
		if !strings.Contains(calls, want) {
			t.Errorf("%q is not among the calls:\n%s", want, calls)
		}
	}
	state := m.inspect(m.login())
	if len(state.Pending) != len(afterUpdate) || state.Name() != "new" || state.Earlier[member.NameVar] != "old" {
		t.Errorf("the next login sees %+v", state)
	}

	must.Succeed(t, s.Commit(t.Context()), s.Commit(t.Context()))
	m.wantFiles("after the commit", afterUpdate)
	if state := m.inspect(s); len(state.Pending) > 0 || state.Earlier[member.NameVar] != "new" {
		t.Errorf("after the commit, the state is %+v", state)
	}
	if _, err := os.Stat(m.root + member.UndoDir); err == nil {
		t.Error("the copy of the old key is still there")
	}
}

func TestFindGivesTheLastCommitAndApartWhatIsPending(t *testing.T) {
	m := newMachine(t)
	m.write("/etc/replaced", "old")
	m.write("/etc/edited", "ab")
	m.write(`/etc/real/back\slash`, "x")
	must.Succeed(t, os.Symlink("real", m.root+"/etc/link"))
	s, edit := m.login(), m.put("/etc/edited", "XY")
	edit.Action, edit.Offset, edit.Length = member.Edit, 0, 1
	must.Succeed(t, m.change(s, edit, m.put("/etc/replaced", "new"), m.put("/etc/added", "")))

	var paths []string
	for _, name := range []string{"replaced", "edited", "added", "link", `link/back\slash`, "none"} {
		paths = append(paths, m.root+"/etc/"+name)
	}
	found, now, err := s.Find(t.Context(), m.inspect(s).Pending, paths, paths[:3])
	must.Succeed(t, err)
	describe := func(f member.Found) string {
		return fmt.Sprintf("%s %s %s %.4s %s", path.Base(path.Dir(f.Real)), f.Kind, f.Mode, f.SHA256, f.Text)
	}
	hash := func(text string) string { return member.Hash(text)[:4] }
	for i, want := range [][2]string{
		{"etc file 640 " + hash("old") + " old", "etc file 600 " + hash("new") + " "},
		{"etc file 640 " + hash("ab") + " ab", "etc file 600 " + hash("XYb") + " "},
		{"etc    ", "etc file 600 " + hash("") + " "},
		{"etc link 777 " + hash("real") + " ", ".    "},
		{"real file 640 " + hash("x") + " ", ".    "},
		{"etc    ", ".    "},
	} {
		if got := [2]string{describe(found[paths[i]]), describe(now[paths[i]])}; got != want {
			t.Errorf("%s: got %q, want %q", paths[i], got, want)
		}
	}
}

func TestAnEditAndItsRollbackKeepTheFileThatOthersHaveOpen(t *testing.T) {
	m := newMachine(t)
	m.write("/etc/log", "one\nours\ntwo\n")
	s, edit := m.login(), m.put("/etc/log", "ours again\n")
	before := must.Get(os.Stat(edit.Path))
	edit.Action, edit.Offset, edit.Length = member.Edit, 4, 5
	want := func(text string, mode os.FileMode) {
		t.Helper()
		if now := must.Get(os.Stat(edit.Path)); m.read("/etc/log") != text || now.Mode() != mode || !os.SameFile(before, now) {
			t.Errorf("it is another file, or has %q and mode %v", m.read("/etc/log"), now.Mode())
		}
	}
	must.Succeed(t, m.change(s, edit))
	want("one\nours again\ntwo\n", 0o600)
	must.Succeed(t, os.WriteFile(edit.Path, []byte("one\nours again\ntwo\nthree\n"), 0))
	must.Succeed(t, s.RollBack(t.Context()), s.RollBack(t.Context()), s.Commit(t.Context()))
	want("one\nours\ntwo\nthree\n", 0o640)

	t.Log("also if the file is then replaced")
	must.Succeed(t, m.change(s, edit), m.change(s, m.put("/etc/log", "whole")), s.RollBack(t.Context()), s.Commit(t.Context()))
	before = must.Get(os.Stat(edit.Path))
	want("one\nours\ntwo\nthree\n", 0o640)

	t.Log("a change of mode alone takes back nothing that was written since")
	edit.Read = nil
	must.Succeed(t, m.change(s, edit), os.WriteFile(edit.Path, []byte("later"), 0), s.RollBack(t.Context()))
	want("later", 0o640)
}

func TestARepeatedRollbackRemovesNothingThroughALink(t *testing.T) {
	m := newMachine(t)
	m.write("/etc/real/file", "theirs")
	must.Succeed(t, os.Symlink("real", m.root+"/etc/link"))
	s, removal, directory := m.login(), m.remove("/etc/link"), m.put("/etc/link", "")
	removal.First, directory.First, directory.Kind, directory.Mode = true, true, member.Directory, "755"
	must.Succeed(t, m.change(s, removal, directory, m.put("/etc/link/file", "ours")), s.RollBack(t.Context()), s.RollBack(t.Context()))
	m.wantFiles("after two rollbacks", map[string]string{"/etc/link/file": "theirs"})
}

func TestAFileInADirectoryBelowTheCertificatesStaysThere(t *testing.T) {
	m := machineBeforeUpdate(t)
	const below = member.TLSDir + "/tracing/peer.key"
	must.Succeed(t, m.change(m.login(), m.put(below, "theirs")))
	m.wantFiles("afterwards", map[string]string{below: "theirs", member.PeerKey: "old key"})
}

func TestARollBackReturnsToTheFilesThatLastWorked(t *testing.T) {
	m := machineBeforeUpdate(t)
	s := m.login()
	must.Succeed(t, m.update(s), m.change(s, m.put(member.EtcdEnv, "newer")))
	for range 2 {
		must.Succeed(t, s.RollBack(t.Context()))
		m.wantFiles("after the rollback", beforeUpdate)
	}
	if mode := must.Get(os.Stat(m.root + member.PeerKey)).Mode(); mode != 0o640 {
		t.Errorf("the key came back with mode %v", mode)
	}
}

func TestNoFileIsReplacedUnlessAllHaveArrived(t *testing.T) {
	m := machineBeforeUpdate(t)
	s := m.login()
	err := m.change(s, m.put(member.EtcdEnv, "new"), m.put(member.PeerKey+"/below-a-file", "new"), m.remove(backupTimer))
	wantCommandError(t, err, "below-a-file")
	m.wantFiles("after the failure", beforeUpdate)
	if pending := m.inspect(s).Pending; len(pending) > 0 {
		t.Errorf("%v are pending", pending)
	}
	must.Succeed(t, s.Lock(t.Context(), time.Second, "the next run"))
	m.wantFiles("once the next run has begun", map[string]string{"/etc/etcd/.etcd.env.new": absent})
}

// cutOffAt kills the request that makes the nth call of mv or sync from here on.
func (m *machine) cutOffAt(n int) {
	must.Succeed(m.t, os.WriteFile(m.bin+"/left", fmt.Appendln(nil, n), 0o600))
	const count = `read -r left <"$FAKES/left"; echo $((left - 1)) >"$FAKES/left"
if [ "$left" = 1 ]; then kill -KILL $PPID; exit 1; fi
`
	m.fake("sync", count)
	m.fake("mv", count+"exec "+realMv+` "$@"`)
}

var realMv, _ = exec.LookPath("mv") // the fake fails without it

func TestAnUpdateThatIsCutOffAnywhereCanBeRolledBackAndRepeated(t *testing.T) {
	// A step that skipped would never finish the update, and so never end the loop.
	needPrograms(t)
	mixed, finished := false, false
	for step := 1; !finished && !t.Failed(); step++ {
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			m := machineBeforeUpdate(t)
			m.cutOffAt(step)
			if finished = m.update(m.login()) == nil; finished {
				return
			}
			s := m.login()
			pending, changed := m.inspect(s).Pending, 0
			for path, old := range beforeUpdate {
				if got := m.read(path); got != old {
					changed++
					if got != afterUpdate[path] || !slices.Contains(pending, m.root+path) {
						t.Errorf("%s is %q, and %v are pending", path, got, pending)
					}
				}
			}
			mixed = mixed || 0 < changed && changed < len(beforeUpdate)
			if len(pending) > 0 {
				must.Succeed(t, s.RollBack(t.Context()))
			}
			m.wantFiles("after the rollback", beforeUpdate)
			must.Succeed(t, m.update(s))
			m.wantFiles("after the second update", afterUpdate)
		})
	}
	if !mixed {
		t.Error("no update was cut off between two files")
	}
}

func TestHostsIsEditedInPlaceUnlessItIsALink(t *testing.T) {
	m := newMachine(t)
	s, hosts := m.login(), m.root+member.Hosts
	m.write("/etc/shipped-hosts", "shipped\n")
	must.Succeed(t, os.Symlink("shipped-hosts", hosts))
	if !m.inspect(s).HostsLinked {
		t.Error("the link was not noticed")
	}
	must.Succeed(t, s.WriteHosts(t.Context(), "a long first text\n"))
	mounted := must.Get(os.Open(hosts))
	defer mounted.Close()
	must.Succeed(t, s.WriteHosts(t.Context(), "é\n"))
	m.wantFiles("after two writes", map[string]string{member.Hosts: "é\n", "/etc/shipped-hosts": "shipped\n"})
	if !os.SameFile(must.Get(mounted.Stat()), must.Get(os.Lstat(hosts))) {
		t.Error("etcd's container would not see the second write")
	}
}

func TestAnyPathIsRolledBack(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	want := map[string]string{}
	var changes []member.Change
	for _, path := range []string{"/etc/a/b", "/etc/a%b", "/etc/ends in a space ", "/etc" + strings.Repeat("/long", 60)} {
		want[path] = "was " + path
		m.write(path, want[path])
		changes = append(changes, m.put(path, "new\x00\n\n"))
	}
	must.Succeed(t, m.change(s, changes...))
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
	wantCommandError(t, m.change(s, m.put("/etc/file/below", content)), "cannot write")
	m.inspect(s)
	if _, err := os.Stat(m.root + "/ran"); err == nil {
		t.Error("the file's content was run")
	}
}
