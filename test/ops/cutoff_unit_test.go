//go:build linux

package ops

import "testing"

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
