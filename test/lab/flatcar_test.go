//go:build lab

package lab

import (
	"fmt"
	"path/filepath"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_4"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/metadata"
)

// The lab's private network has no DHCP, so the address is static. Embedded keys make the fullest config.
const onAWS = embedded + `
platform: aws
network: {cidr: 10.20.0.0/24, static: {mtu: 1400}}
dataDisk: ` + dataDiskPath + `
butane: [notes.bu]
ssh: {jump: ` + jumpHost + `}
`

// notes are small files of the user's. Beside embedded keys, AWS has room for few.
func notes(count int) string {
	butane := "variant: flatcar\nversion: 1.1.0\nstorage:\n  files:\n"
	for i := range count {
		butane += fmt.Sprintf("    - {path: /etc/notes/%d, contents: {inline: this is note %[1]d}}\n", i)
	}
	return butane
}

func TestOneFlatcarMember(t *testing.T) {
	c := newCluster(t, spec.Flatcar, onAWS)
	c.pinned = true
	writeFile(t, filepath.Join(c.dir, "notes.bu"), notes(2))
	c.workFromOutside()
	g := c.grow(t, 1)[0]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.metadata.describe(g)
	c.publishNames(t, g)

	step(t, "a packed config boots", func(t *testing.T) {
		checkPacked(t, readFile(t, g.config), "aws")
		if len(readFile(t, g.config)) < 12_000 {
			t.Fatal("the config is only a placeholder, so the member would wait for apply")
		}
		g.powerOn(t)
		c.awaitVoters(t, g)
		wantText(t, "the last note", g.run(t, "cat /etc/notes/1"), "this is note 1")
	})

	step(t, "etcdgen reaches it over SSH through a jump host", func(t *testing.T) {
		checkStatusOverSSH(t, c)
	})

	step(t, "apply adds the agent, and the unit that it asks for root", func(t *testing.T) {
		c.settings += "maintenance: {repair: auto}\n"
		c.save(t)
		c.apply(t)
		g.run(t, "systemctl is-active etcd-agent")
		const request = "echo list | sudo setpriv --reuid=232 --regid=232 --clear-groups socat -t 30 - UNIX:" + member.MaintenanceSocket
		if reply := g.run(t, request); reply != "0\x00\x00" {
			t.Errorf("the reply is %q", reply)
		}
	})

	step(t, "units and logins find only what the system ships", func(t *testing.T) {
		if realImage(g.system) != "" {
			t.Log("a real image needs no restriction")
			return
		}
		const probe = `bash -c 'type -t jq; type -t nsenter || echo no nsenter'`
		const want = "file\nno nsenter"
		g.run(t, "type nsenter")
		wantText(t, "a unit's output", g.run(t, "sudo systemd-run -q --wait --pipe --unit etcd-probe "+probe), want)
		for _, command := range []string{probe, "sudo " + probe} {
			login := c.operator.Run(filepath.Join(c.dir, "bin", "ssh"), "-J", jumpHost, g.privateIP.String(), command)
			wantText(t, "a login's output", login, want)
		}
	})
}

func checkPacked(t *testing.T, userData, platformName string) {
	t.Helper()
	config, _, err := ignition.Parse([]byte(userData))
	must.Succeed(t, err)
	if config.Ignition.Config.Replace.Source == nil || len(config.Storage.Files)+len(config.Systemd.Units) > 0 {
		t.Fatalf("the config, of %d bytes, is not packed", len(userData))
	}
	if platform, _ := metadata.Lookup(platformName); len(userData) > platform.UserDataLimit {
		t.Fatalf("the config has %d bytes, and the limit is %d", len(userData), platform.UserDataLimit)
	}
	t.Logf("the packed config has %d bytes", len(userData))
}
