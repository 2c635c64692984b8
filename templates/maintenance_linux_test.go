package templates_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// askMaintenance sends requests to a script that has its files below root, and gives the replies in lines.
func askMaintenance(t *testing.T, root, requests string) string {
	t.Helper()
	netlab.NeedLinux(t, "flock", "realpath")
	script := strings.NewReplacer("/var/lib/etcd", root+"/data", "/run/", root+"/run/", "/etc/", root+"/etc/").
		Replace(templates.Read("scripts/etcd-maintenance"))
	const runningEtcd = `systemctl() { [[ $* != "is-active etcd-member.service" ]] || echo active; }; `
	run := exec.CommandContext(t.Context(), "bash", "-c", runningEtcd+script, "etcd-maintenance", "answer", "auto")
	run.Stdin = strings.NewReader("lock for a test\n" + requests)
	return strings.ReplaceAll(string(must.Get(run.CombinedOutput())), "\x00", "\n")
}

func TestMaintenanceWritesAndListsInItsDirectory(t *testing.T) {
	root := t.TempDir()
	state := root + "/data/etcdgen"
	must.Succeed(t, os.MkdirAll(state+"/aside-1", 0o755))
	replies := askMaintenance(t, root, "actions first\npause second\ndelete\nlist\n")
	if want := strings.Repeat("0\n\n", 4) + "0\n" + state + "/aside-1\n"; replies != want {
		t.Errorf("the replies are %q, want %q", replies, want)
	}
	for name, want := range map[string]string{"actions.json": "first", "pause.json": "second", "aside-1/noticed": ""} {
		if got := string(must.Get(os.ReadFile(filepath.Join(state, name)))); got != want {
			t.Errorf("%s has %q", name, got)
		}
	}
}

func TestARepairSaysWhereTheDataWent(t *testing.T) {
	root := t.TempDir()
	state := root + "/data/etcdgen"
	must.Succeed(t, os.MkdirAll(state, 0o755), os.MkdirAll(root+"/data/member/wal", 0o700))
	replies := askMaintenance(t, root, "repair begun\trecord\n")
	moved := must.Get(filepath.Glob(state + "/aside-*/member/wal"))
	if len(moved) != 1 || replies != "0\n\n0\n"+strings.TrimSuffix(moved[0], "/member/wal")+"\n" {
		t.Errorf("the data is in %v, and the replies are %q", moved, replies)
	}
	if record := string(must.Get(os.ReadFile(state + "/actions.json"))); record != "record" {
		t.Errorf("the record is %q", record)
	}
}

func TestARepairThatFailsKeepsItsFirstRecord(t *testing.T) {
	root := t.TempDir()
	state := root + "/data/etcdgen"
	must.Succeed(t, os.MkdirAll(state, 0o755), os.MkdirAll(root+"/data/member/wal", 0o700))
	t.Setenv("BASH_FUNC_mktemp%%", "() { return 1; }")
	replies := askMaintenance(t, root, "repair begun\tsucceeded\n")
	if record := string(must.Get(os.ReadFile(state + "/actions.json"))); record != "begun" {
		t.Errorf("the record is %q, and the replies are %q", record, replies)
	}
}

// etcd's user owns the data directory, and the directories that were once its member/.
func TestMaintenanceFollowsNoLinkOutOfItsDirectory(t *testing.T) {
	for link, target := range map[string]string{
		"etcdgen":                 "",
		"etcdgen/earlier/noticed": "noticed",
		"discarded/noticed":       "noticed",
	} {
		t.Run(link, func(t *testing.T) {
			root, elsewhere := t.TempDir(), t.TempDir()
			link = filepath.Join(root, "data", link)
			must.Succeed(t, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(filepath.Join(elsewhere, target), link))
			if target != "" {
				must.Succeed(t, os.MkdirAll(root+"/data/etcdgen", 0o755))
			}
			replies := askMaintenance(t, root, "actions first\npause second\ndelete\n")
			if written := must.Get(os.ReadDir(elsewhere)); len(written) > 0 {
				t.Errorf("it has written %v elsewhere, and replied %q", written, replies)
			}
		})
	}
}

func TestMaintenanceRefusesADirectoryThatOthersCanChange(t *testing.T) {
	root := t.TempDir()
	state := root + "/data/etcdgen"
	must.Succeed(t, os.MkdirAll(state, 0o755), os.Chmod(state, 0o777))
	replies := askMaintenance(t, root, "actions first\n")
	if len(must.Get(os.ReadDir(state))) > 0 || !strings.Contains(replies, state+" must be") {
		t.Errorf("the replies are %q", replies)
	}
}
