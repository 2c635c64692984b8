//go:build linux

package remote

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestASwitchTakesDownNoConnectionOfTheUsers(t *testing.T) {
	m := newMachine(t)
	m.fake("nmcli", `[ "$1" != -g ] || printf '%s\n' etcd-private:vlan etcd-parent:bond etcd-port-1:802-3-ethernet etcd-storage:vlan
`+recordCall)
	s := m.login()
	m.switchAndWait(s, m.switchTo(s, member.ActivateNetworkManager), nil)
	calls := m.calls()
	for id, want := range map[string]bool{"etcd-private": true, "etcd-parent": true, "etcd-port-1": false, "etcd-storage": false} {
		if got := strings.Contains(calls, "connection down "+id+"\n"); got != want {
			t.Errorf("%s was taken down: %v", id, got)
		}
	}
}

func TestAUnitThatFailsDoesNotKeepAMemberCutOff(t *testing.T) {
	for name, start := range map[string]string{"it needs the network": `grep -qx old "$FAKES/network"`, "it fails anyway": "false"} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.fake("nmcli", `[ "$4" != up ] || cp `+m.root+member.NetworkManagerProfile+` "$FAKES/network"`)
			m.fake("systemctl", `case $* in
"show -p ActiveState --value a.service") echo active ;;
"restart a.service") `+start+` && `+recordCall+` ;;
esac`)
			s := m.login()
			changed := m.switchTo(s, member.ActivateNetworkManager)
			must.Succeed(t, s.RememberUnits(t.Context(), []member.UnitChange{{Name: "a.service"}}))
			m.switchAndWait(s, changed, nil)

			if got := (&machine{t: t, root: m.bin}).read("/network"); got != "old" {
				t.Errorf("the network in force is the %s one", got)
			}
			if calls := m.calls(); strings.Contains(calls, "restart a.service") != (start != "false") {
				t.Errorf("it ran:\n%s", calls)
			}
			m.wantFiles("after the rollback", map[string]string{member.UndoDir + "/index": absent})
		})
	}
}

func TestAFileOrAReloadThatFailsDoesNotKeepAMemberCutOff(t *testing.T) {
	// It comes before the network's files, which must not wait for it.
	const blocked, timer = "/etc/Cache", member.UnitDir + "a.timer"
	for name, isBlocked := range map[string]bool{"a file": true, "a reload": false} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.fake("nmcli", `[ "$4" != up ] || cp `+m.root+member.NetworkManagerProfile+` "$FAKES/network"`)
			m.fake("systemctl", `[ "$*" != "restart a.timer" ]`)
			m.write(blocked, "old")
			m.write(timer, "")
			s := m.login()
			changed := m.switchTo(s, member.ActivateNetworkManager)
			if isBlocked {
				must.Succeed(t, m.change(s, m.remove(blocked)))
				m.write(blocked+"/data", "a unit's")
			} else {
				changed = append(changed, m.changed(timer, member.Requirement{Reload: member.ReloadTimer})...)
			}
			changed = append(changed, m.changed(member.SSHKeys, member.Requirement{Reload: member.ReloadSSHKeys})...)
			m.switchAndWait(s, changed, nil)

			if got := (&machine{t: t, root: m.bin}).read("/network"); got != "old" {
				t.Errorf("the network in force is the %s one", got)
			}
			if calls := m.calls(); !strings.Contains(calls, "update-ssh-keys") {
				t.Errorf("the later reloads were left out:\n%s", calls)
			}
			// The only copy of the earlier file is among the pending ones.
			if state := m.inspect(m.login()); len(state.Pending) > 0 != isBlocked || state.WasCutOff != isBlocked {
				t.Errorf("pending are %v; it was cut off: %t", state.Pending, state.WasCutOff)
			}
		})
	}
}
