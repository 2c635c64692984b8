//go:build linux

package remote

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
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
	var write []butane.File
	for _, path := range []string{member.EtcdEnv, member.PeerKey, member.ClusterEnv} {
		write = append(write, m.file(path, afterUpdate[path]))
	}
	return s.Install(m.t.Context(), write, []string{m.root + backupTimer})
}

func TestAnUpdateIsPendingUntilItIsCommitted(t *testing.T) {
	m := machineBeforeUpdate(t)
	s := m.login()
	must.Succeed(t, m.update(s))
	m.wantFiles("after the update", afterUpdate)
	calls := m.calls()
	for _, want := range []string{"chown 232:232 /etc/etcd/tls/", "systemctl disable -q --now etcd-backup.timer"} {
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

func TestDigestsMatchWhatWasInstalled(t *testing.T) {
	m := newMachine(t)
	s, file := m.login(), m.file(member.PeerKey, "key\n")
	must.Succeed(t, s.Install(t.Context(), []butane.File{file}, nil))
	got, err := s.Digests(t.Context(), []string{file.Path, m.root + member.CACert})
	if want := map[string]Digest{file.Path: DigestOf(file)}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestARollBackReturnsToTheFilesThatLastWorked(t *testing.T) {
	m := machineBeforeUpdate(t)
	s := m.login()
	must.Succeed(t, m.update(s), s.Install(t.Context(), []butane.File{m.file(member.EtcdEnv, "newer")}, nil))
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
	files := []butane.File{m.file(member.EtcdEnv, "new"), m.file(member.PeerKey+"/below-a-file", "new")}
	wantCommandError(t, s.Install(t.Context(), files, []string{m.root + backupTimer}), "below-a-file")
	m.wantFiles("after the failure", beforeUpdate)
	if pending := m.inspect(s).Pending; len(pending) > 0 {
		t.Errorf("%v are pending", pending)
	}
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
