//go:build linux

package ops

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

const noButane = "storage: {}"

func sleeper(command, target string) string {
	return fmt.Sprintf("\nsystemd: {units: [{name: site.service, enabled: true, contents: %q}]}",
		"[Service]\nExecStart="+command+"\n[Install]\nWantedBy="+target+"\n")
}

func appends(path, text string) string {
	return fmt.Sprintf("storage: {files: [{path: %s, append: [{inline: %q}]}]}", path, text)
}

// deliver applies a Butane to the one member.
func (c cluster) deliver(butane string, more ...string) {
	c.T.Helper()
	c.saveButane(butane)
	c.Render(withoutAgents(1, append(more, withButane)...))
	c.Expect(0, apply)
}

// cutOff kills a run of that Butane at the moment.
func (c cluster) cutOff(butane string, at moment) {
	c.T.Helper()
	c.editButane(1, butane)
	at.leader, at.sudden = true, true
	c.killAt(at, "etcd-1", func() {})
	c.Machine("etcd-1").Hook(at.program, "")
}

var beforeTheCommit = moment{program: "rm", argument: "undo/index"}

func TestACutOrFailedRunLeavesNothingOfItself(t *testing.T) {
	t.Parallel()
	c := startWithButane(t, 1, noButane)
	m := c.Machine("etcd-1")

	t.Log("a rollback keeps a file private")
	m.WriteFile("/etc/site.conf", "stock\n", 0o640)
	c.deliver(`storage: {files: [{path: /etc/site.conf, overwrite: true, mode: 0600, contents: {inline: private}}]}`)
	c.editButane(1, appends("/etc/site.conf", "private")+sleeper("false", "multi-user.target"))
	c.Expect(1, apply, "has its earlier files again")
	c.wantOutput(m, "stat -c %a /etc/site.conf; cat /etc/site.conf", "600\nprivate")

	t.Log("what others change after the cut stays")
	m.WriteFile("/etc/allowed", "alice\nleaver\n", 0o644)
	c.cutOff(appends("/etc/allowed", "bob\n"), beforeTheCommit)
	m.WriteFile("/etc/allowed", "alice\nbob\ncarol\n", 0o644)
	c.deliver(appends("/etc/allowed", "dave\n"))
	c.wantOutput(m, "cat /etc/site.conf /etc/allowed", "stock\nalice\ncarol\ndave")

	t.Log("the links of a new [Install] section go with it")
	c.deliver(sleeper(keepsRunning, "multi-user.target"))
	c.cutOff(sleeper(keepsRunning, "etcd-member.service"), beforeTheCommit)
	c.deliver(sleeper(keepsRunning, "multi-user.target"))
	c.wantOutput(m, "cd /etc/systemd/system; ls *.wants/site.service", "multi-user.target.wants/site.service")

	t.Log("a link takes the place of enabled")
	c.deliver(strings.Replace(sleeper(keepsRunning, "multi-user.target"), "enabled: true, ", "", 1) +
		"\nstorage: {links: [{path: /etc/systemd/system/multi-user.target.wants/site.service, target: ../site.service}]}")
	c.wantOutput(m, "systemctl is-enabled site", "enabled")
	c.deliver(sleeper(keepsRunning, "multi-user.target"))

	t.Log("a hosts file that was a link is one again")
	m.MustRun("sh", "-ec", "mv /etc/hosts /etc/hosts.stock; ln -s hosts.stock /etc/hosts")
	c.editButane(1, `storage: {files: [{path: /etc/hosts, overwrite: true, contents: {inline: "127.0.0.1 localhost"}}]}`+sleeper("false", "multi-user.target"))
	c.Expect(1, apply, "has its earlier files again")
	c.wantOutput(m, "readlink /etc/hosts", "hosts.stock")

	t.Log("a unit that was disabled on the member stays so, and one that only the cut run enabled stops")
	m.MustRun("systemctl", "disable", "--now", "site")
	c.cutOff(sleeper("sleep 999", "multi-user.target"), beforeTheCommit)
	c.deliver(sleeper("sleep 999", "multi-user.target"))
	c.wantOutput(m, "systemctl is-active site; systemctl is-enabled site", "inactive\ndisabled")
	disabled := strings.Replace(sleeper(keepsRunning, "multi-user.target"), "true", "false", 1)
	c.deliver(disabled)
	c.cutOff(sleeper(keepsRunning, "multi-user.target"), beforeTheCommit)
	c.deliver(disabled)
	c.wantOutput(m, "systemctl is-active site; systemctl is-enabled site", "inactive\ndisabled")

	t.Log("what others write to a file that the cut run made stays")
	c.cutOff(appends("/var/log/site.log", "start\n"), beforeTheCommit)
	m.MustRun("sh", "-c", "echo theirs >>/var/log/site.log")
	c.deliver(noButane)
	c.wantOutput(m, "cat /var/log/site.log", "theirs")

	t.Log("a file that was only staged goes too")
	c.cutOff("storage: {files: [{path: /etc/site/key, contents: {inline: x}}]}", moment{program: "sync", argument: ".key.new"})
	c.deliver(noButane)
	c.wantOutput(m, "find /etc/site", "")

	t.Log("etcd restarts without a drop-in, although the run that removed it was cut off too")
	c.cutOff(`systemd: {units: [{name: etcd-member.service, dropins: [{name: site.conf, contents: "[Service]\nNice=1"}]}]}`, beforeTheCommit)
	c.cutOff(noButane, moment{program: "systemctl", argument: "daemon-reload"})
	restarted := c.restarts(m)
	c.deliver(noButane)
	restarted(m)
	c.Expect(0, check, nothingToDo)
}

func TestFilesThatOthersUseToo(t *testing.T) {
	t.Parallel()
	c := startWithButane(t, 1, appends(member.Hosts, "10.9.9.9 site\n"))
	m := c.Machine("etcd-1")

	t.Log("the hosts file goes to etcdgen and back")
	c.deliver(appends(member.Hosts, "10.9.9.8 site\n"), "network: {hostsFile: true}")
	c.deliver(appends(member.Hosts, "10.9.9.8 site\n"))
	c.wantOutput(m, "grep -v localhost /etc/hosts", "10.9.9.8 site")
	c.deliver(appends(member.Hosts, "10.9.9.7 site\n"))
	c.wantOutput(m, "grep -v localhost /etc/hosts", "10.9.9.7 site")

	c.deliver(appends(member.Hosts, m.IP.String()+" "+m.Host+"\n"))
	m.MustRun("sh", "-c", "echo 10.9.9.6 theirs >>/etc/hosts")
	c.Expect(0, check, nothingToDo)

	t.Log("an addition to core's keys joins sshKeys")
	c.deliver(appends(member.SSHKeys, c.Cluster.SSHKeys[0]+" again\n"))
	c.wantOutput(m, "grep -c . "+member.SSHKeys, "2")

	t.Log("etcd restarts for a file that an option names")
	const jwt = `etcd: {options: {auth-token: "jwt,priv-key=/etc/etcd/tls/jwt/key,sign-method=HS256"}}`
	key := func(text string) string {
		return "storage: {files: [{path: /etc/etcd/tls/jwt/key, contents: {inline: " + text + "}}]}"
	}
	c.deliver(key("first"), jwt)
	restarted := c.restarts(m)
	c.deliver(key("second"), jwt)
	restarted(m)

	t.Log("a hosts file outlasts the rollback of its run, but not the revert")
	c.saveButane(key("second") + sleeper("false", "multi-user.target"))
	c.Render(withoutAgents(1, withButane, jwt, "network: {hostsFile: true}"))
	c.Expect(1, apply, "has its earlier files again")
	c.deliver(key("second"), jwt)
	c.wantOutput(m, "grep -v localhost /etc/hosts", "")

	t.Log("a file that somebody else put there is not replaced")
	m.WriteFile("/var/lib/site/state", "theirs", 0o600)
	c.editButane(1, "storage: {files: [{path: /var/lib/site/state, contents: {inline: ours}}]}")
	c.Expect(1, apply, "/var/lib/site/state exists already", "overwrite: true")
	c.wantOutput(m, "cat /var/lib/site/state", "theirs")
}
