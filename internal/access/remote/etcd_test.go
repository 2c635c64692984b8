//go:build linux

package remote

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAMemberThatCannotBeStoppedIsNotHeld(t *testing.T) {
	m := newMachine(t)
	m.write(member.EtcdData+"/snap/db", "data")
	s := m.login()
	m.fake("systemctl", `echo "cannot stop"; exit 1`)
	wantCommandError(t, s.Retire(t.Context(), member.HeldAsRemoved), "cannot stop")
	_, err := s.Rejoin(t.Context(), true)
	wantCommandError(t, err, "cannot stop")
	m.wantFiles("after both", map[string]string{member.HoldFile: absent, member.EtcdData + "/snap/db": "data"})
}

func TestAMemberWhoseDataCannotBeMovedRunsOn(t *testing.T) {
	m := newMachine(t)
	m.write(member.EtcdData+"/snap/db", "data")
	s := m.login()
	must.Succeed(t, s.WriteRecord(t.Context(), member.Record{}))
	m.fake("mktemp", `echo "No space left on device" >&2; exit 1`)
	_, err := s.Rejoin(t.Context(), false)
	wantCommandError(t, err, "No space left")
	if calls := m.calls(); !strings.HasSuffix(calls, "systemctl restart etcd-member.service\n") {
		t.Errorf("etcd is not started again:\n%s", calls)
	}
	m.wantFiles("after the failure", map[string]string{member.HoldFile: absent, member.EtcdData + "/snap/db": "data"})

	_, err = s.Rejoin(t.Context(), true)
	must.Succeed(t, err)
	m.wantFiles("after discarding", map[string]string{
		member.EtcdData + "/snap/db": absent, member.DataDir + "/discarded/snap/db": absent,
	})
}
