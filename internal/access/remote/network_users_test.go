//go:build linux

package remote

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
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
