//go:build linux

package ops

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	withButane = "butane: [site.bu]"
	check      = "apply FILE --check"
	recordFile = "/etc/etcd/written.json"
	// fileSecret is in the Butane's files, and so must be in no output.
	fileSecret = "hunter2"
)

func (c cluster) saveButane(butane string) {
	c.T.Helper()
	c.Operator.MustRun("sh", "-c", `printf 'variant: fcos\nversion: 1.5.0\n%s\n' "$1" >site.bu`, "-", butane)
}

// editButane saves site.bu and renders a cluster of that size with it.
func (c cluster) editButane(members int, butane string) {
	c.T.Helper()
	c.saveButane(butane)
	c.Render(withoutAgents(members, withButane))
}

// startWithButane boots a cluster from user-data that has this Butane.
func startWithButane(t *testing.T, members int, butane string) cluster {
	bed := testbed.New(t, testbed.Config(members))
	c := cluster{bed.Console()}
	c.editButane(members, butane)
	c.Boot()
	return c
}

// greeter has a unit that copies a greeting to /run when it starts, and then runs the command.
func greeter(greeting, command string) string {
	return fmt.Sprintf(`
storage:
  files: [{path: /etc/site/greeting, mode: 0600, contents: {inline: %q}}]
systemd:
  units:
    - name: greeter.service
      enabled: true
      contents: |
        [Service]
        ExecStartPre=cp /etc/site/greeting /run/greeting
        ExecStart=%s
        [Install]
        WantedBy=multi-user.target
`, greeting, command)
}

const keepsRunning = "sleep 1000"

func (c cluster) wantOutput(m *testbed.Machine, script, want string) {
	c.T.Helper()
	result := m.Run("bash", "-c", script)
	if got := strings.TrimSpace(result.Stdout); got != want {
		c.T.Fatalf("on %s, %s gives\n%s\nwant\n%s\n%s", m.Name, script, got, want, result.Stderr)
	}
}

func (c cluster) wantGreeting(want string) {
	c.T.Helper()
	for _, m := range c.Members() {
		c.wantOutput(m, "cat /etc/site/greeting /run/greeting; systemctl is-active greeter; systemctl is-enabled greeter",
			want+want+"active\nenabled")
	}
}

func TestApplyDeliversUnitsOneMemberAtATime(t *testing.T) {
	t.Parallel()
	c := startWithButane(t, 3, greeter("hello", keepsRunning))
	writer, restarted := c.StartWriter(), c.restarts(c.Members()...)
	c.Expect(0, check, nothingToDo)

	t.Log("a unit restarts for a file that it names")
	c.editButane(3, greeter(fileSecret, keepsRunning))
	said := c.Expect(0, apply, "write /etc/site/greeting", "restart greeter.service if it runs")
	if strings.Contains(said, fileSecret) || strings.Contains(said, "reinstall") {
		t.Error("apply printed the file, or asks for a reinstall")
	}
	c.wantGreeting(fileSecret)
	c.Expect(0, check, nothingToDo)

	t.Log("a unit that was disabled on the machine stays so")
	first := c.Machine("etcd-1")
	first.MustRun("systemctl", "disable", "--now", "greeter")
	first.WriteFile("/etc/site/greeting", "edited", 0o600)
	c.Expect(0, apply, "restart greeter.service if it runs")
	c.wantOutput(first, "systemctl is-active greeter; systemctl is-enabled greeter", "inactive\ndisabled")
	first.MustRun("systemctl", "enable", "--now", "greeter")

	t.Log("a unit that fails is rolled back on the first member, and the others never see it")
	c.editButane(3, greeter("broken", "false"))
	if said := c.Expect(1, apply, "journalctl -u greeter.service", "has its earlier files again"); strings.Count(said, "rolling back") != 1 {
		t.Error("more than one member was changed")
	}
	c.wantGreeting(fileSecret)

	t.Log("no unit is touched while the cluster cannot spare a member")
	c.editButane(3, greeter("later", keepsRunning))
	third := c.Machine("etcd-3")
	restarted()
	c.powerOff(third)
	c.Expect(1, apply, "greeter.service could stop etcd", "etcd-3")
	c.wantOutput(first, "cat /etc/site/greeting", fileSecret)
	c.powerOnAgain(third)

	t.Log("the next run finishes one that was killed with the files in place")
	c.killAt(moment{program: "systemctl", argument: "is-enabled greeter", sudden: true}, c.awaitStatus(allVote).Leader, func() {})
	c.Expect(0, apply)
	c.editButane(3, greeter("last", keepsRunning))
	c.killAt(moment{program: "systemctl", argument: "restart greeter", sudden: true}, c.awaitStatus(allVote).Leader, func() {})
	c.Expect(0, apply, "finish what an earlier run began")
	c.wantGreeting("last")

	t.Log("a drop-in restarts etcd, and one that breaks it is rolled back")
	const dropIn = `systemd: {units: [{name: etcd-member.service, dropins: [{name: site.conf, contents: "[Service]\n%s"}]}]}`
	restarted = c.restarts(c.Members()...)
	c.editButane(3, fmt.Sprintf(dropIn, "Environment=SITE=1"))
	c.Expect(0, apply, "update and restart", "remove /etc/site/greeting", "stop greeter.service")
	restarted(c.Members()...)
	c.wantOutput(third, "systemctl is-active greeter; find /etc/site /etc/systemd -name 'greet*'", "inactive")
	c.editButane(3, fmt.Sprintf(dropIn, "ExecStartPre=false"))
	c.Expect(1, apply+" --timeout 20s", "has its earlier files again")
	c.awaitStatus(allVote)
	c.CheckWrites(writer, c.Members()...)
}

func TestApplyDeliversFilesAndLinks(t *testing.T) {
	t.Parallel()
	c := startWithButane(t, 1, `
storage:
  files: [{path: /etc/site/old, contents: {inline: old}}, {path: /etc/site/turns, contents: {inline: file}}]
  links: [{path: /etc/site/link, target: old}]`)
	m := c.Machine("etcd-1")
	restarted := c.restarts(m)
	m.WriteFile("/etc/system.conf", "server a\n", 0o640)
	blob := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(blob)
	c.Operator.WriteFile("/tmp/blob", string(blob), 0o644)
	c.Operator.MustRun("cp", "/tmp/blob", "blob")

	const awkward = `/etc/site/a b $(c) %d\e 'f' *`
	edited := func(appended, more string) string {
		return fmt.Sprintf(`
storage:
  directories: [{path: /etc/site/private, mode: 0700}]
  files:
    - {path: %q, mode: 0755, contents: {local: blob}}
    - {path: /etc/system.conf, append: [{inline: %q}]}
    %s
  links: [{path: /etc/site/link, target: "no such file"}, {path: /etc/site/turns, target: private}]`, awkward, appended, more)
	}
	const listing = `find /etc/site -mindepth 1 -printf '%P %y %m %l\n' | sort | sed 's/ $//'; cat /etc/system.conf`
	const delivered = `a b $(c) %d\e 'f' * f 755` + "\nlink l 777 no such file\nprivate d 700\nturns l 777 private\nserver a\n"

	t.Log("a change that locks etcdgen out is rolled back whole")
	c.editButane(1, edited("server b\n", "- {path: /home/core/.ssh/authorized_keys.d/ignition, overwrite: true, contents: {inline: none}}"))
	c.Expect(1, apply, "would lock you out", "has its earlier files again")
	c.wantOutput(m, listing, "link l 777 old\nold f 644\nturns f 644\nserver a")

	t.Log("every kind of entry arrives")
	c.editButane(1, edited("server b\n", ""))
	c.Expect(0, apply, "remove /etc/site/old")
	c.wantOutput(m, listing, delivered+"server b")
	if m.ReadFile(awkward) != string(blob) {
		t.Error("the binary file arrived changed")
	}
	c.Expect(0, check, nothingToDo)

	t.Log("an edit on the machine is drift, and appended text is replaced, not repeated")
	m.WriteFile(awkward, "edited", 0o755)
	c.Expect(3, check, "write "+awkward)
	c.editButane(1, edited("server c\n", ""))
	c.Expect(0, apply)
	c.wantOutput(m, listing, delivered+"server c")

	t.Log("what needs a new user waits for the reinstall, and the rest does not")
	c.editButane(1, edited("server d\n", "- {path: /etc/site/theirs, user: {name: visitor}, contents: {inline: x}}")+
		"\npasswd: {users: [{name: visitor}]}")
	c.Expect(0, apply, "gets /etc/site/theirs only with its reinstall", "have changed in their users")
	c.wantOutput(m, listing, delivered+"server d")

	t.Log("without the Butane nothing of it stays")
	c.Render(testbed.Config(1))
	c.Expect(0, apply)
	c.wantOutput(m, listing+"; stat -c %a /etc/system.conf", "server a\n640")
	c.Expect(0, check, nothingToDo)
	restarted()
}

func TestTheButaneNeverTouchesWhatEtcdKeeps(t *testing.T) {
	t.Parallel()
	const hosts = `storage: {files: [{path: /etc/hosts, append: [{inline: "10.9.9.9 site\n"}]}]}`
	c := startWithButane(t, 1, hosts)
	m := c.Machine("etcd-1")

	t.Log("a line for the hosts file stands once, whoever writes that file")
	c.Render(testbed.Config(1, withButane, "network: {hostsFile: true}"))
	c.Expect(0, apply)
	c.editButane(1, hosts)
	c.Expect(0, apply)
	c.wantOutput(m, "grep -c site /etc/hosts", "1")

	t.Log("the data directory keeps its owner and mode")
	before := m.MustRun("stat", "-c", "%a %u", "/var/lib/etcd")
	c.editButane(1, "storage: {directories: [{path: /var/lib/etcd, mode: 0500, user: {id: 0}}]}")
	c.Expect(0, apply)
	c.wantOutput(m, "stat -c '%a %u' /var/lib/etcd", strings.TrimSpace(before))

	t.Log("what render refuses, apply and diff refuse too")
	c.Operator.MustRun("sh", "-c", "grep -v butane cluster.yaml >old.yaml")
	for _, butane := range []string{
		"storage: {files: [{path: /var/lib/etcd/member/snap/db, overwrite: true, contents: {inline: x}}]}",
		"storage: {files: [{path: /etc/etcd/etcd.env, append: [{inline: x}]}]}",
		"storage: {files: [{path: " + recordFile + "}]}",
		"systemd: {units: [{name: etcd-member.service, mask: true}]}",
	} {
		c.saveButane(butane)
		c.Expect(1, apply, "site.bu:3:", "clashes with what etcdgen keeps there")
		c.Expect(1, "diff old.yaml FILE", "clashes with what etcdgen keeps there")
	}
}

// Earlier releases wrote no record, and user-data may have no room for one.
func TestAMemberWithoutARecordOfItsButane(t *testing.T) {
	t.Parallel()
	const users = "\npasswd: {users: [{name: visitor}]}"
	file := func(name string) string {
		return "storage: {files: [{path: /etc/site/" + name + ", contents: {inline: x}}]}" + users
	}
	c := startWithButane(t, 1, file("a"))
	m := c.Machine("etcd-1")

	t.Log("an apply with the Butane that it booted with makes the record")
	m.Remove(recordFile)
	c.Expect(0, apply, nothingToDo)
	if got := m.ReadFile(recordFile); !strings.Contains(got, `"/etc/site/a"`) || !strings.Contains(got, `"users"`) {
		t.Fatalf("the record is %s", got)
	}

	t.Log("an edit before that is delivered, and what cannot be known is said")
	m.Remove(recordFile)
	c.editButane(1, file("b"))
	c.Expect(0, apply, "whatever has left the Butane since stays", "it has no record of their users")
	c.wantOutput(m, "ls /etc/site", "a\nb")
	c.editButane(1, file("a"))
	c.Expect(0, apply)
	c.wantOutput(m, "ls /etc/site", "a")
	c.editButane(1, file("c"))
	c.Expect(0, apply)
	c.Expect(0, check, nothingToDo)

	t.Log("a file that is replaced there is set aside, and does not come back")
	m.Remove(recordFile)
	c.deliver(strings.Replace(file("c"), "inline: x", "inline: y", 1))
	c.deliver(users)
	c.wantOutput(m, "ls /etc/site/c; cat /etc/etcd/originals/*", "x")

	t.Log("a part of a line does not pass for an addition from the boot")
	m.Remove(recordFile)
	m.WriteFile("/etc/site.conf", "#option\n", 0o644)
	c.deliver(appends("/etc/site.conf", "option\n"))
	c.wantOutput(m, "cat /etc/site.conf", "#option\noption")

	t.Log("what waited for the Butane of the boot is on record once that is back")
	m.Remove(recordFile)
	c.deliver(users)
	c.deliver(file("a"))
	c.deliver(users)
	c.wantOutput(m, "ls /etc/site/a", "")

	m.WriteFile(recordFile, "{", 0o600)
	c.Expect(1, apply, recordFile+" is damaged")
}
