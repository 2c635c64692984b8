//go:build lab

package lab

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// awkwardUnits are those that a plain restart does not suit. Each EDIT differs from one apply to the next.
const awkwardUnits = `
systemd:
  units:
    - {name: site-served.socket, enabled: true, contents: "[Socket]\nListenStream=/run/site-EDIT.sock\n[Install]\nWantedBy=sockets.target"}
    - {name: site-served.service, enabled: true, contents: "SLEEPER"}
    - {name: site-refusing.service, enabled: true, contents: "[Unit]\nDescription=EDIT\nRefuseManualStop=yes\nSLEEPER"}
    - {name: site-base.service, enabled: ENABLED, contents: "SLEEPER"}
    - {name: site-part.service, enabled: true, contents: "[Unit]\nPartOf=site-base.service\nSLEEPER"}
`

func TestUnitsThatSystemdDoesNotSimplyRestart(t *testing.T) {
	c := newCluster(t, spec.FCOS, "network: {cidr: 10.20.0.0/24, static: {}}\nbutane: [site.bu]")
	c.pinned = true
	edit := func(name, enabled, more string) {
		c.setButane(t, strings.NewReplacer("EDIT", name, "ENABLED", enabled).Replace(awkwardUnits)+more)
	}
	edit("first", "true", "")
	g := c.grow(t, 1)[0]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.publishNames(t, g)
	g.powerOn(t)
	g.await(t, logBooted)
	c.applyAndWait(t)
	const refusing = "systemctl show -p MainPID site-refusing"
	before := g.run(t, refusing)
	wantRunning := func(t *testing.T) {
		t.Helper()
		for _, unit := range []string{"served.socket", "served.service", "base.service", "part.service"} {
			g.run(t, "systemctl is-active site-"+unit)
		}
		wantText(t, "the sockets", g.run(t, "ss -xl"), "/run/site-second.sock")
		wantText(t, "the refusing unit", g.run(t, refusing), before)
	}

	step(t, "a socket moves under its service, and a refusing unit waits for the boot", func(t *testing.T) {
		edit("second", "true", "")
		wantText(t, "apply", c.applyAndWait(t), "next boot")
		wantRunning(t)
	})
	step(t, "a rollback brings back what had stopped along with another", func(t *testing.T) {
		edit("third", "false", `    - {name: site-wrong.service, enabled: true, contents: "CRASHER"}`)
		out, _ := c.command("apply", c.file(), "--yes").CombinedOutput()
		wantText(t, "apply", string(out), "has its earlier files again")
		wantRunning(t)
	})
}
