//go:build linux

package remote

import (
	"os"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestTheReadOnlyBootTakesChangesAndIsClosedAgain(t *testing.T) {
	netlab.Isolated(t)
	netlab.Need(t, "mount")
	const users, other, flags = "/boot/grub2/user.cfg", "/boot/other", syscall.MS_NODEV | syscall.MS_NOSUID
	m := newMachine(t)
	boot := m.root + "/boot"
	must.Succeed(t, os.Mkdir(boot, 0o755), syscall.Mount("tmpfs", boot, "tmpfs", flags, ""))
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(boot, syscall.MNT_DETACH)) })
	m.write(users, "old\n")
	m.write(other, "other")
	asBooted := func() { must.Succeed(t, syscall.Mount("", boot, "", flags|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")) }
	s := m.login()
	commit := func(when string, want map[string]string) {
		t.Helper()
		must.Succeed(t, s.Commit(t.Context()))
		m.wantFiles(when, want)
		var state syscall.Statfs_t
		must.Succeed(t, syscall.Statfs(boot, &state))
		if closed := int64(flags | syscall.MS_RDONLY); int64(state.Flags)&closed != closed { //nolint:unconvert // its type varies
			t.Errorf("%s, /boot has the flags %#x", when, state.Flags)
		}
	}
	edit := m.put(users, "new\n")
	edit.Action, edit.Length = member.Edit, len("old\n")

	asBooted()
	must.Succeed(t, m.change(s, edit, m.remove(other)))
	m.write("/boot/.left.new", "")
	m.write(member.UndoDir+".staged", boot+"/.left.new\n")
	asBooted()
	must.Succeed(t, s.RollBack(t.Context()))
	commit("after a reboot and a rollback", map[string]string{users: "old\n", other: "other", "/boot/.left.new": absent})

	must.Succeed(t, m.change(s, edit))
	commit("after an edit", map[string]string{users: "new\n"})

	must.Succeed(t, m.change(s, m.remove(users)))
	commit("after a removal", map[string]string{users: absent})
}

func TestARollbackGoesOnThoughBootStaysReadOnly(t *testing.T) {
	netlab.Isolated(t)
	const users = "/boot/grub2/user.cfg"
	m := newMachine(t)
	boot := m.root + "/boot"
	must.Succeed(t, os.Mkdir(boot, 0o755), syscall.Mount("tmpfs", boot, "tmpfs", 0, ""))
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(boot, syscall.MNT_DETACH)) })
	m.write(users, "old")
	m.write(member.EtcdEnv, "old")
	m.fake("mount", "exit 32")
	s := m.login()
	must.Succeed(t, m.change(s, m.put(users, "new"), m.put(member.EtcdEnv, "new")))
	must.Succeed(t, syscall.Mount("", boot, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	if s.RollBack(t.Context()) == nil {
		t.Error("the rollback succeeded")
	}
	m.wantFiles("after the rollback", map[string]string{users: "new", member.EtcdEnv: "old"})
}
