//go:build linux

package remote

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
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
	m.write("/proc/uptime", "1.00 1.00\n")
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

func TestAJumpOfTheClockAgesNoData(t *testing.T) {
	const days = member.DaysToKeep * 24 * time.Hour
	for name, test := range map[string]struct {
		// ran is how long the machine has run while its clock has moved by jump.
		jump, ran time.Duration
		rebooted  bool
		left      time.Duration
	}{
		"forward":          {jump: 2 * days, left: days},
		"back":             {jump: -12 * days, left: days},
		"across a reboot":  {jump: 2 * days, rebooted: true, ran: days / 3, left: days * 2 / 3},
		"time that passes": {jump: 2 * days, ran: 2 * days},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			const data, bootedFor = member.StateDir + "/aside-1/member/db", 5 * days
			setUptime := func(up time.Duration) { m.write("/proc/uptime", fmt.Sprintf("%.2f 1.00\n", up.Seconds())) }
			m.write(data, "data")
			setUptime(bootedFor)
			s := m.login()
			must.Get(s.DeleteOldData(t.Context()))

			// To the script, this is the same as a clock that has moved the other way.
			then := time.Now().Add(-test.jump)
			must.Succeed(t, filepath.WalkDir(m.root+member.StateDir, func(path string, _ fs.DirEntry, _ error) error {
				return os.Chtimes(path, then, then)
			}))
			if setUptime(bootedFor + test.ran); test.rebooted {
				setUptime(test.ran)
			}
			must.Get(s.DeleteOldData(t.Context()))
			must.Get(s.DeleteOldData(t.Context()))
			var left time.Duration
			for _, l := range s.Diagnose(t.Context()).Leftovers {
				left = time.Until(l.Expires).Round(time.Hour)
			}
			if left != test.left {
				t.Errorf("the data stays for %s, want %s", left, test.left)
			}
		})
	}
}

func TestAJumpOfTheClockAgesNoDataOnAFullDisk(t *testing.T) {
	const data, year = member.StateDir + "/aside-1/member/db", 365 * 24 * time.Hour
	for name, test := range map[string]struct {
		hadRoom bool
		jumps   []time.Duration
		ran     time.Duration
		want    string
	}{
		"full from the start": {jumps: []time.Duration{0, year}, want: "data"},
		"back and forward":    {hadRoom: true, jumps: []time.Duration{-year, year}, want: "data"},
		"time that passes":    {hadRoom: true, jumps: []time.Duration{year}, ran: year, want: absent},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(data, "data")
			m.write("/proc/uptime", "0.00 1.00\n")
			// An empty file can still be made.
			m.fake("dd", `case "$*" in *uptime*) test ! -e `+m.root+`/full || exit; esac; exec `+must.Get(exec.LookPath("dd"))+` "$@"`)
			s := m.login()
			if test.hadRoom {
				must.Get(s.DeleteOldData(t.Context()))
			}
			m.write("/full", "")
			m.write("/proc/uptime", fmt.Sprintf("%.2f 1.00\n", test.ran.Seconds()))
			for _, jump := range test.jumps {
				must.Succeed(t, filepath.WalkDir(m.root+member.StateDir, func(path string, entry fs.DirEntry, _ error) error {
					then := must.Get(entry.Info()).ModTime().Add(-jump)
					return os.Chtimes(path, then, then)
				}))
				if _, err := s.DeleteOldData(t.Context()); (err == nil) != test.hadRoom {
					t.Errorf("the error is %v", err)
				}
			}
			m.wantFiles("afterwards", map[string]string{data: test.want})
		})
	}
}

func TestADirectoryThatCannotBeDeletedHoldsUpNoOther(t *testing.T) {
	m := newMachine(t)
	m.write("/proc/uptime", "1.00 1.00\n")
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

func TestAnImageThatCouldNotBePulledIsNoWayBack(t *testing.T) {
	m := newMachine(t)
	m.fake("podman", `case "$*" in *etcd:typo) exit 1; esac`)
	m.write(member.RecordFile, "{}")
	m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE=etcd:1\n")
	s := m.login()
	must.Succeed(t, s.do(t.Context(), "pull", "etcd:2", "", ""))
	m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE=etcd:2\n")
	if s.do(t.Context(), "pull", "etcd:typo", "", "") == nil {
		t.Fatal("the pull succeeds")
	}
	removed, left := must.Get(s.RemoveOldImages(t.Context())), s.Diagnose(t.Context()).Leftovers
	if len(removed) > 0 || len(left) != 1 || left[0].Name != "etcd:1" {
		t.Errorf("%v are removed, and %v left beside the current one", removed, left)
	}
}

func TestAnImageStaysKnownAfterAReturnToAnEarlierOne(t *testing.T) {
	m := newMachine(t)
	m.fake("podman", "true")
	m.write(member.RecordFile, "{}")
	m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE=etcd:1\n")
	s := m.login()
	must.Succeed(t, s.do(t.Context(), "pull", "etcd:2", "", ""))
	m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE=etcd:2\n")
	must.Get(s.RemoveOldImages(t.Context()))
	// An archive that the member has kept takes no pull.
	m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE=etcd:1\n")
	if left := s.Diagnose(t.Context()).Leftovers; len(left) != 1 || left[0].Name != "etcd:2" {
		t.Errorf("%v are left beside the current one", left)
	}
}

// A runtime frees an image only with its last name.
func TestAnArchivesOwnNameKeepsNoOldImage(t *testing.T) {
	for name, ownName := range map[string]func(version int) string{
		"another name":        func(v int) string { return fmt.Sprint("saved:", v) },
		"the same name":       func(v int) string { return fmt.Sprint("etcd:", v) },
		"another spelling":    func(v int) string { return fmt.Sprint("localhost/etcd:", v) },
		"the current image's": func(v int) string { return fmt.Sprint("etcd:", max(v-1, 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			m, store := newMachine(t), t.TempDir()
			m.fake("podman", `cd `+store+` || exit
case $1 in
load) touch "$(basename "$(cat "$4")")" && echo "Loaded image: $(cat "$4")" ;;
tag) test -e "${2##*/}" && touch "$3" ;;
rmi) rm "${2##*/}" ;;
image) test -e "$3" ;;
esac`)
			m.write(member.RecordFile, "{}")
			m.write(member.EtcdEnv, "RUNTIME=podman\n")
			s := m.login()
			for version := 1; version <= 4; version++ {
				image := fmt.Sprint("etcd:", version)
				m.write(member.StateDir+"/images/new/image.tar", ownName(version))
				must.Succeed(t, s.do(t.Context(), "keep_archive", must.Get(s.call(t.Context(), "load_archive", image)), image))
				m.write(member.EtcdEnv, "RUNTIME=podman\nIMAGE="+image+"\n")
				must.Get(s.RemoveOldImages(t.Context()))
			}
			var left []string
			for _, entry := range must.Get(os.ReadDir(store)) {
				left = append(left, entry.Name())
			}
			if !slices.Equal(left, []string{"etcd:3", "etcd:4"}) {
				t.Errorf("the runtime has %v", left)
			}
		})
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

	// The machine had run for a day then, and has run for one more, while its clock has moved much further.
	m.write(member.StateDir+"/uptime", stored("uptime"))
	m.write(member.StateDir+"/aside-1/noticed", "")
	then := time.Now().AddDate(0, 0, -2*member.DaysToKeep)
	for _, name := range []string{"/uptime", "/aside-1/noticed"} {
		must.Succeed(t, os.Chtimes(m.root+member.StateDir+name, then, then))
	}
	m.write("/proc/uptime", "172800.00 1.00\n")
	must.Get(s.DeleteOldData(t.Context()))
	if _, err := os.Stat(m.root + member.StateDir + "/aside-1"); err != nil {
		t.Errorf("the stored uptime has not kept the data: %v", err)
	}
}

func TestTheAgreementOfFormat7IsRead(t *testing.T) {
	m, stored := newMachine(t), string(must.Get(os.ReadFile("../../../testdata/format-7/member/actions.json")))
	m.write(member.ActionsFile, stored)
	if log := must.Get(m.login().ReadActions(t.Context())); !log.Agreement.Changed || log.Text() != strings.TrimSpace(stored) {
		t.Errorf("the log is %s", log.Text())
	}
}
