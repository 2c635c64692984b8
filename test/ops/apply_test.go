//go:build linux

package ops

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestPushDeliveryFoundsACluster(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Config(3, jump, "dataDisk: /dev/vdb"))
	c := cluster{bed.ConsoleOn(bed.Outsider())}
	first, second, third := c.three()
	third.Provision()
	if err := os.Symlink("/var/lib/etcd/etcdgen/tls", third.Path("/etc/etcd/tls")); err != nil {
		t.Fatal(err)
	}
	testbed.PowerOn(first, second, third)

	c.Expect(1, "apply FILE", "peer.key", "not confirmed")
	c.Expect(0, "apply FILE --dry-run", "via ssh", "peer.key")
	if first.Exists("/etc/etcd/tls/ca.crt") {
		t.Fatal("a run that was not confirmed wrote a file")
	}
	c.Expect(0, apply, "applied")
	c.awaitStatus(allVote)
	if got := third.MustRun("stat", "-c", "%a", "/var/lib/etcd/etcdgen/tls/peer.key"); got != "600\n" {
		t.Errorf("the key behind the link has mode %s", got)
	}
	c.Expect(0, apply, nothingToDo)

	writer := c.StartWriter()
	restarted := c.restarts(c.Members()...)
	c.Render(testbed.Config(3, jump, "dataDisk: /dev/vdb",
		"etcd: {options: {snapshot-count: 5000}}"))
	said := c.Expect(0, apply, "ETCD_SNAPSHOT_COUNT: (not set) -> 5000",
		"3. "+c.awaitStatus(allVote).Leader+": transfer leadership")
	if strings.Count(said, "restarting") != 3 {
		t.Error("want three restarts")
	}
	restarted(c.Members()...)
	c.CheckWrites(writer, c.Members()...)
	c.Expect(0, apply, nothingToDo)
}

func TestUpgradeAndThenNewNamesAndPorts(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "git")
	at := func(etcd string) string { return withoutAgents(3, "etcd: {"+etcd+"}") }
	c := start(t, at("version: 3.5.36"))
	writer := c.StartWriter()
	restarted := c.restarts(c.Members()...)

	t.Log("a file that names no version keeps the running one")
	c.Render(at(""))
	c.Expect(0, apply, nothingToDo)
	c.Render(at("options: {feature-gates: CompactHashCheck=true}"))
	c.Expect(1, apply, "stays on 3.5.36", "etcd 3.5 has no such option")

	t.Log("what is refused stops nothing")
	c.Render(at("version: 3.7.4"))
	c.Expect(1, apply, "cluster.yaml:8:17: etcd.version: 3.7.4 would skip a series")
	c.Render(at("version: 3.6.17, image: registry.test/missing:v3.6.17"))
	c.Expect(1, apply, "cannot pull registry.test/missing:v3.6.17")
	c.Render(at("version: 3.6.17"))
	c.Machine("etcd-3").Hook("podman", `[[ $* = *--version ]] && echo "etcd Version: 3.7.4" || real "$@"`)
	c.Expect(1, apply, "holds etcd 3.7.4")
	c.Machine("etcd-3").Hook("podman", "")
	restarted()

	must.Succeed(t, os.Mkdir(c.Dir+"/snapshots", 0o700), os.WriteFile(c.Dir+"/snapshots/notes.txt", nil, 0o600))
	c.Expect(0, apply, "save a snapshot")
	addable := c.Operator.MustRun("sh", "-c", `cd "$0" && git init -q && git ls-files -o --exclude-standard; rm -r .git`, c.Dir+"/snapshots")
	if strings.TrimSpace(addable) != "notes.txt" {
		t.Errorf("of a directory that the user had made, git would add:\n%s", addable)
	}
	for _, m := range c.awaitStatus(allVote).Members {
		if m.Version != "3.6.17" {
			t.Errorf("%s runs %s", m.Name, m.Version)
		}
	}
	if saved, _ := filepath.Glob(c.Dir + "/snapshots/test-*.db"); len(saved) != 1 {
		t.Errorf("the snapshots are %v", saved)
	}
	c.CheckWrites(writer, c.Members()...)

	t.Log("another domain and other ports")
	oldURLs := c.Cluster.Endpoints()
	c.Render(strings.Replace(at("version: 3.6.17, clientPort: 3379, peerPort: 3380"), testbed.Domain,
		"new."+testbed.Domain, 1))
	second := c.startWriterAt(append(oldURLs, c.Cluster.Endpoints()...))
	c.Expect(0, apply, "update its peer URL: https://etcd-2.etcd.test:2380 -> https://etcd-2.new.etcd.test:3380")
	c.awaitStatus(allVote)
	c.CheckWrites(writer, c.Members()...)
	c.CheckWrites(second, c.Members()...)
	c.Expect(0, apply, nothingToDo)
}

func TestApplyKeepsTheQuorum(t *testing.T) {
	t.Parallel()
	config := withoutAgents(3)
	c := start(t, config)
	writer := c.StartWriter()
	first, second, third := c.three()
	files := func() string { return first.ReadFile(etcdEnv) + second.ReadFile(etcdEnv) + third.ReadFile(etcdEnv) }
	before := files()

	t.Log("an option that keeps etcd from starting")
	c.Render(config + `etcd: {options: {auth-token: "jwt,sign-method=RS256,priv-key=/etc/etcd/tls/missing.key"}}`)
	said := c.Expect(1, apply, "did not come back", "missing.key", "has its earlier files again")
	if files() != before || strings.Count(said, "rolling back") != 1 || strings.Contains(said, ": done") {
		t.Fatal("the run did not stop, and go back, at the first member")
	}
	c.awaitStatus(allVote)

	t.Log("a login that leads to another member")
	restarted := c.restarts(first, second, third)
	// Not rendered, since the certificates of etcd-4 would then be revoked, with a restart.
	c.writeBeside("cluster.yaml", strings.Replace(config, "name: etcd-3", "{name: etcd-4, sshHost: "+first.Host+"}", 1)+
		"etcd: {options: {snapshot-count: 5000}}")
	c.Expect(1, apply, "etcd-4: etcd-1.etcd.test leads to the machine of etcd-1")

	t.Log("one of three is down")
	c.powerOff(third)
	c.Render(config + "etcd: {options: {snapshot-count: 5000}}")
	c.Expect(1, apply, "would cost the quorum", "etcd-3:", "--allow-pause")
	if files() != before {
		t.Fatal("a postponed restart has changed a file")
	}
	c.Render(config + "certs: {extraNames: [more.test]}")
	c.Expect(1, apply, "etcd-1: update, with no restart", "etcd-2: done", "etcd-3: ssh to")
	c.powerOnAgain(third)
	c.awaitStatus(allVote)
	restarted(third)

	t.Log("the quorum is lost, and apply brings it back")
	for _, m := range []*testbed.Machine{second, third} {
		m.WriteFile(etcdEnv, m.ReadFile(etcdEnv)+"ETCD_CIPHER_SUITES=ROT13\n", 0o644)
		m.MustRun("systemctl", "restart", "etcd-member")
	}
	c.awaitStatus("unhealthy unhealthy unhealthy", "no quorum")
	c.Expect(0, "backup FILE --to .", "warning: the cluster has no quorum", "saved test-")
	restarted = c.restarts(first)
	c.Expect(0, apply, "ETCD_CIPHER_SUITES: ROT13 -> (not set)")
	restarted()
	c.awaitStatus(allVote)
	c.WaitForWrite(writer)
	c.CheckWrites(writer, first, second, third)
}

func TestApplyWithoutARestart(t *testing.T) {
	t.Parallel()
	config := testbed.Config(1)
	c := start(t, config)
	m := c.Machine("etcd-1")
	restarted := c.restarts(m)

	t.Log("the firewall, and backups")
	c.Render(config + "network: {firewall: false}\nbackups: {every: 1h, keep: 2}")
	c.Expect(0, apply, "with no restart", "write /etc/systemd/system/etcd-backup.timer")
	if rules := m.MustRun("nft", "list", "tables"); rules != "table inet etcdgen-source\n" {
		t.Errorf("only the table for the source address should be left:\n%s", rules)
	}
	m.MustRun("systemctl", "is-enabled", "etcd-backup.timer")
	const dir = "/var/lib/etcd/backups/"
	m.MustRun("systemctl", "start", "etcd-backup.service")
	for _, name := range []string{"20200101T000000Z.db", "20200102T000000Z.db", "mine.db"} {
		m.WriteFile(dir+name, "", 0o600)
	}
	m.MustRun("systemctl", "start", "etcd-backup.service")
	kept, _ := filepath.Glob(m.Path(dir + "*"))
	// Both runs may fall in one second, and then share a name.
	if len(kept) != 3 || m.Exists(dir+"20200101T000000Z.db") || !m.Exists(dir+"mine.db") {
		t.Fatalf("the backups are %v", kept)
	}
	if _, err := etcddb.VerifySnapshot(kept[1], io.Discard); err != nil {
		t.Error(err)
	}
	c.Render(config)
	c.Expect(0, apply, "remove /etc/systemd/system/etcd-backup.timer")
	if m.Exists("/etc/systemd/system/timers.target.wants/etcd-backup.timer") ||
		m.Exists("/usr/local/bin/etcd-backup") || !m.Exists(dir+"mine.db") {
		t.Error("backups are off, but the timer is there or the snapshots are gone")
	}

	t.Log("an address that cannot be found restarts nothing")
	c.Render(config + "network: {interface: eth9}")
	c.Expect(1, apply, "no private address", "has its earlier files again")
	c.Render(config)
	c.Expect(0, apply, nothingToDo)

	t.Log("ssh keys")
	const keysFile, other = "/home/core/.ssh/authorized_keys.d/ignition", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g other"
	own := c.Cluster.SSHKeys[0]
	c.Render(config + fmt.Sprintf("sshKeys: [%q]", other))
	c.Expect(1, apply, "would lock you out", "has its earlier files again")
	c.Render(config + fmt.Sprintf("sshKeys: [%q, %q]", own, other))
	c.Expect(0, apply, `add the key "other" (SHA256:`)
	if got := m.ReadFile(keysFile); got != own+"\n"+other+"\n" {
		t.Errorf("the keys are\n%s", got)
	}

	t.Log("what takes a reinstall")
	c.Operator.MustRun("sh", "-c",
		`printf 'variant: flatcar\nversion: 1.1.0\npasswd: {users: [{name: visitor}]}\n' >more.bu`)
	c.Render(config + fmt.Sprintf("sshKeys: [%q, %q]\nos: flatcar\ndataDisk: /dev/vdb\nbutane: [more.bu]", other, own))
	c.Expect(0, apply, nothingToDo,
		"etcd-1 needs a reinstall: os is flatcar, and it runs fcos; dataDisk is /dev/vdb, and it has none; its "+
			"butane files have changed in their users")
	restarted()

	t.Log("but a lone member does restart, from its own machine, for a port")
	c.Render(config + "etcd: {peerPort: 3380}")
	c.on(m).Expect(0, apply, "via local", "does not serve while one restarts")
	c.awaitStatus("voter")
}

func TestKeysGoOnlyToAKnownHost(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "script")
	bed := testbed.New(t, testbed.Config(1))
	c, m := cluster{bed.Console()}, bed.Machine("etcd-1")
	testbed.PowerOn(m)
	c.checkHostKeys("elsewhere.test")
	c.Expect(1, apply, "Host key verification failed", "log in once with ssh")
	if m.Exists("/etc/etcd/tls/peer.key") {
		t.Fatal("an unknown host got a key")
	}

	t.Log("on a terminal ssh asks")
	var screen strings.Builder
	run := c.From.Command("script", "-qec", "etcdgen "+strings.Join(testbed.Words(apply), " "), "/dev/null")
	keyboard, _ := run.StdinPipe()
	output, _ := run.StdoutPipe()
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(io.TeeReader(output, &screen)).ReadString('?'); err == nil {
		fmt.Fprintln(keyboard, "yes")
	}
	_, _ = io.Copy(&screen, output)
	if err := run.Wait(); err != nil || !strings.Contains(screen.String(), "continue connecting") {
		t.Fatalf("%v\n%s", err, &screen)
	}
	c.awaitStatus("voter")
}
