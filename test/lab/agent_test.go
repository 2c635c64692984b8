//go:build lab && linux

package lab

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// fakeUpdate does on each system what its update agent does once an update is installed.
var fakeUpdate = map[spec.OS]string{
	spec.Flatcar: "touch " + member.RebootRequired,
	// Zincati itself waits five minutes between its requests.
	spec.FCOS: `url=$(sed -n 's/^base_url = "\(.*\)"/\1/p' ` + member.ZincatiConfig + `)
body='{"client_params": {"id": "lab", "group": "default"}}'
until curl -sf -H 'fleet-lock-protocol: true' -d "$body" "${url}v1/pre-reboot"; do sleep 10; done
systemctl reboot`,
}

func TestARoundOfUpdates(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) { roundOfUpdates(t, system) })
	}
}

func roundOfUpdates(t *testing.T, system spec.OS) {
	c := newCluster(t, system, onVultr+"etcd: {options: {"+slowElections+"}}\n")
	all := c.grow(t, 3)
	c.serveImage(c.spec.Etcd.Image, "etcd")
	c.metadata.describe(all...)
	c.publishNames(t, all...)
	voters := c.boot(t, all...)

	step(t, "apply has installed an agent without privileges", func(t *testing.T) {
		status := all[0].run(t, "cat /proc/$(systemctl show -p MainPID --value etcd-agent)/status")
		for _, text := range []string{"Uid:\t232\t232", "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
			wantText(t, "the agent's process", status, text)
		}
		checkUnits(t, all[0])
	})
	step(t, "doctor measures with the system's own programs", func(t *testing.T) {
		// Emulated disks and networks may well be too slow.
		out, _ := c.command("doctor", c.file()).CombinedOutput()
		t.Logf("%s", out)
		for _, text := range []string{"percentile of the test writes", "packets of 1450 bytes reach", "ports are closed"} {
			wantText(t, "doctor's output", string(out), text)
		}
	})
	writes := c.startWriter(t, all...)

	step(t, "all want to reboot, and take turns", func(t *testing.T) {
		for _, g := range all {
			g.run(t, "cat >/tmp/update <<'END'\n"+fakeUpdate[system]+"\nEND\nsudo systemd-run bash /tmp/update")
		}
		for waiting := slices.Clone(all); len(waiting) > 0; {
			g := awaitConsent(t, waiting)
			waiting = slices.DeleteFunc(waiting, func(other *guest) bool { return other == g })
			g.awaitReboot(t)
			g.powerOn(t)
			eventually(t, g.name+" to vote again", func() error {
				// The others are read first: a consent that they show by then came before this journal.
				early := slices.IndexFunc(waiting, hasConsent)
				if strings.Contains(g.journal(), "ready to serve client requests") {
					return nil
				}
				if early >= 0 {
					t.Fatalf("%s reboots before %s is back", waiting[early].name, g.name)
				}
				return errors.New("it does not")
			})
			g.await(t, "released the maintenance lock: it has rebooted")
		}
		c.wantVoters(t, voters, all...)
		writes.awaitMore(t)
		writes.verify(t, all...)
	})
}

func hasConsent(g *guest) bool { return strings.Contains(g.journal(), "the machine may reboot") }

func awaitConsent(t *testing.T, guests []*guest) *guest {
	t.Helper()
	eventually(t, "a member to be allowed a reboot", func() error {
		if !slices.ContainsFunc(guests, hasConsent) {
			return errors.New("none is")
		}
		return nil
	})
	return guests[slices.IndexFunc(guests, hasConsent)]
}
