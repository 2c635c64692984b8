//go:build linux

package ops

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMemberThatIsCutOffGoesBackWithAUnitThatNeedsTheNetwork(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	const needsNetwork = "sleep infinity\n        ExecStartPre=sh -c 'ip route show 10.20.0.0/24 | grep -q eth1'"
	c := start(t, metal(network, 11, 12, 13))
	for _, m := range c.Members() {
		m.Hook("nmcli", nmcli)
	}
	c.saveButane(greeter("old", needsNetwork))
	c.Render(metal(network, 11, 12, 13) + withButane)
	c.Expect(0, apply)

	// Only the member that moves gets the edit, so that both changes are in the run's one update.
	c.Operator.MustRun("sh", "-c", `printf 'variant: fcos\nversion: 1.5.0\n%s\n' "$1" >own.bu`, "-",
		`storage: {files: [{path: /etc/systemd/system/greeter.service.d/own.conf, contents: {inline: "[Unit]"}}]}`)
	c.Render(metal(network, 11, 12) + "  - {name: etcd-3, ip: 10.20.0.99, butane: [own.bu]}\n" + withButane)
	c.Expect(1, apply+" --timeout 30s", "cut it off, and it has gone back")
	c.Render(metal(network, 11, 12, 13) + withButane)
	c.awaitStatus(allVote)
	c.Machine("etcd-3").MustRun("systemctl", "is-active", "greeter.service")
}

func TestApplyRollsEtcdBackForAUnitThatNeedsIt(t *testing.T) {
	t.Parallel()
	c := start(t, metal("static: {}, hostsFile: true", 11, 12, 13))
	// The unit needs an etcd that was started on the earlier files, and only a restart brings one.
	const dropIn = "    - {name: etcd-member.service, dropins: [{name: site.conf, contents: \"[Service]\\nRestart=no\\nExecStartPre=%s\"}]}\n"
	const needsEtcd = "sleep infinity\n        ExecStartPre=systemctl is-active etcd-member.service"
	c.saveButane(greeter("old", needsEtcd) + fmt.Sprintf(dropIn, "true"))
	c.Render(metal("static: {}, hostsFile: true", 11, 12, 13) + withButane)
	c.Expect(0, apply)

	c.saveButane(greeter("new", needsEtcd) + fmt.Sprintf(dropIn, "false"))
	c.Expect(1, apply+" --timeout 20s", "has its earlier files again")
	c.wantGreeting("old")
	c.awaitStatus(allVote)
}

func TestARollbackRestartsAnEtcdThatAUnitHasRestartedOnTheNewFiles(t *testing.T) {
	t.Parallel()
	c := start(t, metal("advertise: ip", 11, 12, 13))
	withOwn := metal("advertise: ip", 11, 12) + "  - {name: etcd-3, ip: 10.20.0.13, butane: [site.bu]}\n"
	c.saveButane(greeter("old", keepsRunning))
	c.Render(withOwn)
	c.Expect(0, apply)

	// systemd does the same by itself if the drop-in has etcd require the unit. The testbed reads that only at etcd's start.
	const restartsEtcd = "false\n        ExecStartPre=systemctl restart etcd-member.service"
	const dropIn = `    - {name: etcd-member.service, dropins: [{name: site.conf, contents: "[Service]\nExecStartPre=%s"}]}`
	c.saveButane(greeter("new", restartsEtcd) + fmt.Sprintf(dropIn, "sh -c 'systemctl show -p InvocationID etcd-member >/run/on-new-files'"))
	c.Expect(1, apply+" --timeout 20s", "has its earlier files again")
	m := c.Machine("etcd-3")
	if strings.TrimSpace(m.ReadFile("/run/on-new-files")) == strings.TrimSpace(invocations(m)[0]) {
		t.Error("etcd still runs on the files that were rolled back")
	}
	c.awaitStatus(allVote)
}

func TestAMemberThatIsCutOffGoesBackThoughAFileCannot(t *testing.T) {
	t.Parallel()
	const network = "static: {}, hostsFile: true"
	c := start(t, metal(network, 11, 12, 13))
	for _, m := range c.Members() {
		m.Hook("nmcli", nmcli)
	}
	edit := func(ip, butane string) {
		c.Operator.MustRun("sh", "-c", `printf 'variant: fcos\nversion: 1.5.0\n%s\n' "$1" >own.bu`, "-", butane)
		c.Render(metal(network, 11, 12) + "  - {name: etcd-3, ip: " + ip + ", butane: [own.bu]}\n")
	}
	const link = `storage: {links: [{path: /etc/Cache, target: /var/tmp}]}`
	edit("10.20.0.13", link)
	c.Expect(0, apply)

	// The link cannot come back in the place of a directory that a unit has written to.
	edit("10.20.0.99", `storage: {directories: [{path: /etc/Cache}]}
systemd: {units: [{name: fill.service, enabled: true, contents: "[Service]\nExecStartPre=touch /etc/Cache/data\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target"}]}`)
	third := c.Machine("etcd-3")
	c.Expect(1, apply+" --timeout 30s", "cut it off, and it has gone back", "rolling back failed too", "/etc/Cache")
	c.wantOutput(third, "ip -o addr show to 10.20.0.13 | wc -l", "1")

	third.MustRun("rm", "/etc/Cache/data")
	edit("10.20.0.13", link)
	c.Expect(0, apply)
	c.wantOutput(third, "readlink /etc/Cache", "/var/tmp")
	c.awaitStatus(allVote)
}
