package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// A run reads its files before it logs in, and with --wait it compares generations minutes later.
func TestWhatGitDoesDuringARunDoesNotVouchForItsSettings(t *testing.T) {
	netlab.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	git := func(line string) string {
		args := append([]string{"-C", filepath.Dir(path), "-c", "user.name=a", "-c", "user.email=a@example.com"}, strings.Fields(line)...)
		return strings.TrimSpace(string(must.Get(exec.Command("git", args...).Output())))
	}
	write := func(client string) {
		text := "name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\nclients: [{name: " + client + "}]\n"
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o644))
	}
	begin := func() history.Checkout {
		c := must.Get(spec.Parse(path, must.Get(os.ReadFile(path))))
		f := &Fleet{Cluster: c, Store: secrets.Store{Cluster: c}, Secrets: must.Get(secrets.New(c, time.Now())), Etcd: &Etcd{}}
		must.Succeed(t, f.readCheckout(0))
		return f.checkout
	}
	git("init")
	write("old")
	git("add cluster.yaml")
	git("commit -m old")
	stale := begin()
	write("pulled")
	git("commit -am pulled")
	applied, _ := begin().Next(nil)
	if applied.Commit != git("rev-parse HEAD") {
		t.Fatalf("the generation is from the commit %q", applied.Commit)
	}
	if _, isBehind := stale.Unknown(history.Members{{IDs: []history.ID{applied.ID}, Newest: applied}}); !isBehind {
		t.Error("after a pull, the settings from before it may undo a generation")
	}

	write("edited")
	edited := begin()
	git("stash")
	if next, _ := edited.Next(nil); next.Commit != "" {
		t.Error("an edit that was stashed meanwhile counts as committed")
	}
}
