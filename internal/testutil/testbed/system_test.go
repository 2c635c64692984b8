//go:build linux

package testbed_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// unlisted is installed wherever the testbed runs, and is on neither system's list.
const unlisted = "nsenter"

// probe prints what it can do. Port 22 is open on every machine.
const probe = `#!/bin/bash
for program in jq podman ` + unlisted + `; do
	$program --version &>/dev/null
	(($? == 127)) || echo -n "$program "
done
efibootmgr
for shell in /bin/bash /usr/bin/bash sh; do
	$shell -c ': </dev/tcp/127.0.0.1/22' 2>/dev/null && echo -n 'tcp '
done
echo end
`

func TestUnitsFindOnlyWhatTheSystemShips(t *testing.T) {
	t.Parallel()
	for system, want := range map[string]struct {
		output   string
		notFound []string
	}{
		"fcos":    {": jq podman hooked tcp tcp tcp end", []string{unlisted, "unshare"}},
		"flatcar": {": jq hooked end", []string{unlisted, "podman", "unshare"}},
	} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			m := testbed.New(t, testbed.Config(1, "os: "+system)).Members()[0]
			m.Provision()
			m.Remove("/etc/systemd/system/multi-user.target.wants")
			m.WriteFile("/opt/bin/probe", probe, 0o755)
			m.WriteFile("/etc/systemd/system/probe.service",
				"[Service]\nType=oneshot\nExecStartPre=-unshare true\nExecStart=/opt/bin/probe\n", 0o644)
			m.Hook("efibootmgr", unlisted+" --version >/dev/null && echo -n 'hooked '")
			testbed.PowerOn(m)

			m.MustRun("systemctl", "start", "probe.service")
			m.WaitForJournal("probe.service", "end")
			if !strings.Contains(m.Journal(), want.output) {
				t.Errorf("want %q in:\n%s", want.output, m.Journal())
			}
			if got := m.TakeNotFound(); !slices.Equal(got, want.notFound) {
				t.Errorf("the programs that were not found are %q, want %q", got, want.notFound)
			}
			if got := m.MustRun("/opt/bin/probe"); !strings.HasPrefix(got, "jq podman "+unlisted+" hooked ") {
				t.Errorf("the test's own command printed %q", got)
			}
		})
	}
}

func TestOnlyEtcdgensLoginsAreRestricted(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "ssh", "sshd")
	bed := testbed.Start(t, testbed.Config(1))
	m := bed.Members()[0]
	// Unlike a hook's, this program's environment is that of the script that calls it.
	for program, real := range map[string]string{"socat": "/usr/bin/socat", "systemctl": "/testbed/bin/systemctl"} {
		m.WriteFile("/testbed/hooks/"+program, "#!/bin/bash\n"+unlisted+" -V &>/dev/null\nexec "+real+` "$@"`+"\n", 0o755)
	}

	bed.Operator.MustRun("ssh", m.Host, "socat -V && sudo systemctl is-active etcd-member && sudo "+unlisted+" -V")
	if got := m.TakeNotFound(); len(got) > 0 {
		t.Errorf("the test's own login did not find %q", got)
	}
	for name, run := range map[string]func(){
		"a tunnel":              func() { bed.Operator.MustRun("etcdgen", "status", "cluster.yaml", "--via", "ssh") },
		"a script through sudo": func() { bed.Operator.MustRun("etcdgen", "apply", "cluster.yaml", "--yes") },
	} {
		run()
		if got := m.TakeNotFound(); !slices.Equal(got, []string{unlisted}) {
			t.Errorf("%s: the programs that were not found are %q", name, got)
		}
	}
}
