//go:build linux

package remote

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestDataIsDeletedOnlyLongAfterItWasNoticed(t *testing.T) {
	const old, kept, young, earlier = "/aside-1", "/aside-2", "/aside-3", "/earlier.~1~"
	m := newMachine(t)
	age := func(path string, days int) {
		then := time.Now().AddDate(0, 0, -days).Add(-2 * time.Hour)
		must.Succeed(t, os.Chtimes(m.root+member.StateDir+path, then, then))
	}
	for _, dir := range []string{old, kept, young, earlier, "/generations"} {
		m.write(member.StateDir+dir+"/member/db", "data")
		age(dir, 999)
	}
	m.write(member.EtcdData+"/db", "data")
	m.write(member.EtcdData+"/noticed", "")
	must.Succeed(t, os.Symlink(m.root+member.EtcdData, m.root+member.StateDir+"/aside-link"))
	age("/aside-link/noticed", 999)
	m.write(member.StateDir+kept+"/keep", "")
	s := m.login()
	if deleted := must.Get(s.DeleteOldData(t.Context())); len(deleted) > 0 {
		t.Fatalf("%v was deleted at first sight", deleted)
	}

	for dir, days := range map[string]int{old: member.DaysToKeep, kept: 999, young: member.DaysToKeep - 1, earlier: 999} {
		age(dir+"/noticed", days)
	}
	if deleted := must.Get(s.DeleteOldData(t.Context())); len(deleted) != 2 {
		t.Errorf("it has deleted %v", deleted)
	}
	m.wantFiles("afterwards", map[string]string{
		member.StateDir + old + "/member/db": absent, member.StateDir + earlier + "/noticed": absent,
		member.StateDir + kept + "/member/db": "data", member.StateDir + young + "/member/db": "data",
		member.StateDir + "/generations/member/db": "data", member.EtcdData + "/db": "data",
	})
	left := s.Diagnose(t.Context()).Leftovers
	if len(left) != 2 || !left[0].Keep || left[1].Bytes == 0 || time.Until(left[1].Expires).Round(24*time.Hour) != 24*time.Hour {
		t.Errorf("status would show %+v", left)
	}
}

func TestADirectoryThatCannotBeDeletedHoldsUpNoOther(t *testing.T) {
	m := newMachine(t)
	longAgo := time.Now().AddDate(-1, 0, 0)
	for _, dir := range []string{"/aside-1", "/aside-2", "/aside-3"} {
		m.write(member.StateDir+dir+"/noticed", "")
		must.Succeed(t, os.Chtimes(m.root+member.StateDir+dir+"/noticed", longAgo, longAgo))
	}
	m.fake("rm", `case "$*" in *aside-2) printf 'rm: Device or\nresource busy\n' >&2; exit 1; esac; exec `+must.Get(exec.LookPath("rm"))+` "$@"`)
	deleted, err := m.login().DeleteOldData(t.Context())
	if len(deleted) != 2 || !strings.Contains(fmt.Sprint(err), "aside-2: rm: Device or") {
		t.Errorf("it has deleted %v, and failed with %v", deleted, err)
	}
	m.wantFiles("afterwards", map[string]string{member.StateDir + "/aside-3/noticed": absent})
}

func TestTheCurrentImageAndOneOtherStay(t *testing.T) {
	m := newMachine(t)
	// A container uses image 2.
	m.fake("podman", `test "$*" != "rmi etcd:2"`)
	s := m.login()
	var removed []string
	for version := 1; version <= 5; version++ {
		m.write(member.EtcdEnv, fmt.Sprintf("RUNTIME=podman\nIMAGE=etcd:%d\n", version))
		m.write(member.RecordFile, "{}")
		removed = append(removed, must.Get(s.RemoveOldImages(t.Context()))...)
		if version < 5 {
			must.Succeed(t, s.do(t.Context(), "pull", fmt.Sprint("etcd:", version+1), "", ""))
		}
	}
	var left []string
	for _, leftover := range s.Diagnose(t.Context()).Leftovers {
		left = append(left, leftover.Name)
	}
	if !slices.Equal(removed, []string{"etcd:1", "etcd:3"}) || !slices.Equal(left, []string{"etcd:2", "etcd:4"}) {
		t.Errorf("%v are removed, and %v left beside the current one", removed, left)
	}
}

func TestTheAgentsRecordsOfFormat6AreRead(t *testing.T) {
	m := newMachine(t)
	stored := func(name string) string {
		return string(must.Get(os.ReadFile("../../../testdata/format-6/member/" + name)))
	}
	m.write(member.ActionsFile, stored("actions.json"))
	m.write(member.PauseFile, stored("pause.json"))
	s := m.login()
	if log := must.Get(s.ReadActions(t.Context())); log.Text() != strings.TrimSpace(stored("actions.json")) {
		t.Errorf("the log is %s", log.Text())
	}
	if pause := m.inspect(s).Pause; pause.Text() != strings.TrimSpace(stored("pause.json")) {
		t.Errorf("the pause is %+v", pause)
	}
}
