package fleet

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/project"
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
		must.Succeed(t, f.readCheckout(Options{Lock: "apply"}))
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

// An identity may ask for its PIN between the reading of the cluster file and that of the lock file.
func TestALockFileThatArrivesDuringAPromptDoesNotVouchForTheSettingsBeforeIt(t *testing.T) {
	t.Parallel()
	const cluster = "name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\nbutane: [extra.bu]\n" +
		"backups: {to: 's3://bucket/demo', encryptTo: [], s3: {ca: store.crt, credentials: absent, region: eu-west-1}}\n"
	newCA := func() string {
		c := must.Get(spec.Parse("cluster.yaml", []byte("name: store\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\n")))
		return string(must.Get(secrets.New(c, time.Now())).Bundle())
	}
	const butane = "variant: fcos\nversion: 1.5.0\nstorage: {files: [{path: /etc/motd, contents: {local: motd}}]}\n"
	for name, pulled := range map[string]string{
		"cluster.yaml": cluster + "clients: [{name: web}]\n",
		"extra.bu":     strings.Replace(butane, "/etc/motd", "/etc/issue", 1),
		"motd":         "pulled",
		"store.crt":    newCA(),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(name, text string) { must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
			load := func() secrets.Store {
				return secrets.Store{Cluster: must.Get(spec.Load(filepath.Join(dir, "cluster.yaml")))}
			}
			write("cluster.yaml", cluster)
			write("extra.bu", butane)
			write("motd", "old")
			write("store.crt", newCA())
			stale := load()
			s := must.Get(stale.Keep(must.Get(secrets.New(stale.Cluster, time.Now()))))
			begin := func(store secrets.Store) (history.Checkout, error) {
				f := &Fleet{Cluster: store.Cluster, Store: store, Secrets: s, Etcd: &Etcd{}}
				err := f.readCheckout(Options{Lock: "apply"})
				return f.checkout, err
			}
			write("cluster.yaml", cluster+"# a comment changes nothing\n")
			must.Get(begin(stale))

			write(name, pulled)
			applied, _ := must.Get(begin(load())).Next(nil)
			must.Succeed(t, stale.RecordGenerations(history.Confirm(applied, nil)))
			checkout, err := begin(stale)
			_, isBehind := checkout.Unknown(history.Members{{IDs: []history.ID{applied.ID}, Newest: applied}})
			isSame := checkout.Settings.Digest() == applied.Digest && maps.Equal(checkout.Files, applied.Files)
			if err == nil && !isBehind && !isSame {
				t.Error("the settings from before the pull may undo the generation that it brought")
			}
		})
	}
}

func TestStatusKnowsOfAClientThatOnlyTheOutputDirectoryRecords(t *testing.T) {
	t.Parallel()
	const head = "name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: a}]\n"
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	store := secrets.Store{Cluster: must.Get(spec.Parse(path, []byte(head)))}
	branch := secrets.Store{Cluster: must.Get(spec.Parse(path, []byte(head+"clients: [{name: web}]\n")))}
	s := must.Get(project.Render(store, "", time.Now())).Secrets
	lock := must.Get(os.ReadFile(store.LockPath()))
	must.Get(project.Render(branch, "", time.Now()))
	must.Succeed(t, os.WriteFile(store.LockPath(), lock, 0o644))

	f := &Fleet{Cluster: store.Cluster, Store: store, Secrets: s, Etcd: &Etcd{}}
	must.Succeed(t, f.readCheckout(Options{}))
	if !f.Etcd.evidence.Credentials.Has(credentials.Holder{Client: "web"}) {
		t.Error("status does not tell that the client's certificate still works")
	}
}
