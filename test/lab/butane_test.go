//go:build lab

package lab

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/butaneedit"
)

// firstButane and secondButane differ in every way that apply delivers.
const firstButane = `
passwd: {users: [{name: visitor}]}
storage:
  directories: [{path: /etc/site/private, mode: 0700}]
  files:
    - {path: /etc/site/greeting, mode: 04640, user: {name: visitor}, contents: {inline: hello}}
    - {path: /etc/site/gone, contents: {inline: gone}}
    - {path: /etc/shells, append: [{inline: "/opt/first\n"}]}
  links: [{path: /etc/site/link, target: gone}, INSTANCE]
systemd:
  units:
    - {name: site-greeter.service, enabled: true, contents: "GREETER"}
    - {name: site-gone.service, enabled: true, contents: "SLEEPER"}
    - {name: site-masked.service, enabled: true, contents: "SLEEPER"}
    - {name: site-disabled.service, enabled: true, contents: "SLEEPER"}
    - {name: site-unmasked.service, mask: true}
    - {name: site-each@.service, contents: "SLEEPER"}
`

const secondButane = `
passwd: {users: [{name: visitor}]}
storage:
  directories: [{path: /etc/site/private, mode: 0750, group: {name: visitor}}]
  files:
    - {path: /etc/site/greeting, mode: 0600, group: {id: 232}, contents: {inline: hi}, append: [{inline: " there"}]}
    - {path: "/etc/site/new dir/100%", user: {name: visitor}, contents: {inline: ""}}
    - {path: /etc/shells, append: [{inline: "/opt/second\n"}]}
    - {path: /etc/sysctl.d/site.conf, contents: {inline: "vm.swappiness = 7\n"}}
  links: [{path: /etc/site/link, target: greeting, user: {name: visitor}, group: {id: 0}}, INSTANCE]
systemd:
  units:
    - {name: site-greeter.service, enabled: true, contents: "GREETER"}
    - {name: site-masked.service, mask: true}
    - {name: site-disabled.service, enabled: false, contents: "SLEEPER"}
    - {name: site-unmasked.service, enabled: true, contents: "SLEEPER"}
    - {name: site-each@.service, contents: "SLEEPER", dropins: [{name: nice.conf, contents: "[Service]\nNice=3"}]}
    - {name: site-new.timer, enabled: true, contents: "[Timer]\nOnActiveSec=1d\n[Install]\nWantedBy=timers.target"}
    - {name: site-new.service, contents: "[Service]\nExecStart=/usr/bin/true"}
`

// describeSite prints all that those two can change.
const describeSite = `sudo find /etc/site /etc/shells /etc/systemd/system \( -path '*site*' -o -name shells \) \
	-printf '%p %y %m %u:%g %l\n' | sort
sudo cat /etc/site/greeting /run/greeting /etc/shells /proc/sys/vm/swappiness
for unit in site-{greeter,gone,masked,disabled,unmasked,each@a}.service site-new.timer; do
	echo $unit $(systemctl is-enabled $unit 2>&1) $(systemctl is-active $unit)
done
cut -d' ' -f19 /proc/$(systemctl show -p MainPID --value site-each@a)/stat`

func (c *cluster) setButane(t *testing.T, butane string) {
	t.Helper()
	const install = `\n[Install]\nWantedBy=multi-user.target`
	units := strings.NewReplacer(
		// Ignition enables an instance only if it can ask systemd, which the test image's initramfs does not run.
		"INSTANCE", "{path: /etc/systemd/system/multi-user.target.wants/site-each@a.service, target: ../site-each@.service}",
		"GREETER", `[Service]\nExecStartPre=/usr/bin/cp /etc/site/greeting /run/greeting\nExecStart=/usr/bin/sleep infinity`+install,
		"SLEEPER", `[Service]\nExecStart=/usr/bin/sleep infinity`+install,
		"CRASHER", `[Service]\nRestart=always\nExecStart=/usr/bin/false`+install)
	version := map[spec.OS]string{spec.FCOS: "1.5.0", spec.Flatcar: "1.1.0"}[c.system]
	writeFile(t, filepath.Join(c.dir, "site.bu"), "variant: "+string(c.system)+"\nversion: "+version+units.Replace(butane))
}

// TestButaneIsDeliveredAsIgnitionWould holds apply to what the real Ignition and systemd make of the same Butane.
func TestButaneIsDeliveredAsIgnitionWould(t *testing.T) {
	for _, system := range []spec.OS{spec.FCOS, spec.Flatcar} {
		t.Run(string(system), func(t *testing.T) { deliverButane(t, system) })
	}
}

func deliverButane(t *testing.T, system spec.OS) {
	t.Helper()
	c := newCluster(t, system, "network: {cidr: 10.20.0.0/24, static: {}}\nbutane: [site.bu]")
	c.pinned = true
	c.setButane(t, firstButane)
	g := c.grow(t, 1)[0]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.publishNames(t, g)
	wantSite := func(t *testing.T, want string) {
		t.Helper()
		if got := g.run(t, describeSite); got != want {
			t.Fatalf("the member has\n%s\nwant\n%s", got, want)
		}
	}
	var first, second string

	step(t, "what Ignition wrote is no drift", func(t *testing.T) {
		g.powerOn(t)
		g.await(t, logBooted)
		first = g.run(t, describeSite)
		if said := c.applyAndWait(t); regexp.MustCompile(`/etc/site|site-|/etc/shells`).MatchString(said) {
			t.Error("the apply that brought the keys has delivered Butane too")
		}
		c.etcdgen(t, "apply", c.file(), "--check")
		wantSite(t, first)
	})

	step(t, "a unit that crashes takes the whole change back", func(t *testing.T) {
		stillRuns := watchEtcd(t, g)
		// The kernel would keep this setting after its file has gone.
		broken := strings.Replace(secondButane, "vm.swappiness = 7", "", 1)
		c.setButane(t, broken+`    - {name: site-wrong.service, enabled: true, contents: "CRASHER"}`)
		out, _ := c.command("apply", c.file(), "--yes").CombinedOutput()
		wantText(t, "apply", string(out), "journalctl -u site-wrong.service")
		wantText(t, "apply", string(out), "has its earlier files again")
		wantSite(t, first)
		stillRuns(t)
	})

	step(t, "an edit is delivered", func(t *testing.T) {
		stillRuns := watchEtcd(t, g)
		c.setButane(t, secondButane)
		c.apply(t)
		c.etcdgen(t, "apply", c.file(), "--check")
		second = g.run(t, describeSite)
		t.Log(second)
		stillRuns(t)
	})

	step(t, "a reinstall gives the same", func(t *testing.T) {
		c.etcdgen(t, "render", c.file())
		writeFile(t, g.config, readFile(t, c.output("members", g.name+".ign")))
		g.wipe(t)
		g.powerOn(t)
		g.await(t, logBooted)
		wantSite(t, second)
	})
}

// TestRandomButaneEditsGiveWhatIgnitionDoes plays seeded edits, and compares each sequence's end with a reinstall.
func TestRandomButaneEditsGiveWhatIgnitionDoes(t *testing.T) {
	const shipped = "/etc/shells"
	random := rand.New(rand.NewPCG(1, 2))
	c := newCluster(t, spec.FCOS, "network: {cidr: 10.20.0.0/24, static: {}}\nbutane: [site.bu]")
	c.pinned = true
	current := butaneedit.Site{}.Edited(random).Edited(random)
	c.setButane(t, current.String())
	g := c.grow(t, 1)[0]
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.publishNames(t, g)
	g.powerOn(t)
	g.await(t, logBooted)
	describe := func(t *testing.T) string {
		return g.run(t, "cd /; sudo sh <<'END'\n"+butaneedit.Describe(shipped)+"\nEND\nsystemctl is-active site-one site-two || true")
	}
	const sequences = 3
	for sequence := range sequences {
		step(t, fmt.Sprint("sequence ", sequence), func(t *testing.T) {
			c.applyAndWait(t, "--new-cluster")
			// The test image keeps no copy of /etc, so nothing could tell what that file was before Ignition came to it.
			if sequence == sequences-1 {
				current.Shipped = shipped
			}
			for range 4 {
				current = current.Edited(random).Edited(random)
				t.Log(current)
				c.setButane(t, current.String())
				c.apply(t)
			}
			applied := describe(t)
			c.etcdgen(t, "render", c.file())
			writeFile(t, g.config, readFile(t, c.output("members", g.name+".ign")))
			g.wipe(t)
			g.powerOn(t)
			g.await(t, logBooted)
			if installed := describe(t); installed != applied || !strings.Contains(installed, "etc/s") {
				t.Fatalf("apply gave\n%s\nand Ignition\n%s", applied, installed)
			}
		})
	}
}
