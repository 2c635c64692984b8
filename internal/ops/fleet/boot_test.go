//go:build linux

package fleet

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// bootingSSH stands before the fake ssh. For b, it runs the file "early" until ssh could ask once, and "late"
// from the next login on. It notes each time that the host key of the early system may have been stored.
const bootingSSH = `#!/usr/bin/env bash
cd "${0%/*}" || exit
refuse() { echo "$1" >&2; exit 255; }
[[ $* == *BatchMode=yes* ]] && batch=1
[[ $* == *StrictHostKeyChecking=no* ]] && unverified=1
installer=no
if [[ ${*: -2:1} == b.etcd.test && ! -e booted ]]; then
	[[ $batch ]] || touch booted
	[[ $unverified ]] || touch stored
	. ./early
elif [[ ${*: -2:1} == b.etcd.test ]]; then
	. ./late
fi
[[ $unverified ]] || exec ./ready-ssh "$@"
[[ $* == *PasswordAuthentication=no* ]] || touch password
printf 'etcdgen-ready\n%s\n' $installer
`

func TestWaitingOnATerminalAsksAgainOnceTheMachineIsUp(t *testing.T) {
	const (
		denied     = `refuse "Permission denied (publickey)."; `
		passphrase = `[[ ! $batch ]] || ` + denied
		newHostKey = `[[ ! $batch || $unverified ]] || refuse "Host key verification failed."; `
	)
	for name, test := range map[string]struct {
		installs    bool
		early, late string
	}{
		"a passphrase, and a login too early": {early: passphrase + `refuse "System is booting up."`, late: passphrase},
		"a passphrase, and an installer":      {installs: true, early: passphrase + "installer=yes", late: passphrase},
		"a user that the installer lacks":     {installs: true, early: denied, late: newHostKey},
	} {
		t.Run(name, func(t *testing.T) {
			n := newFakeNetwork(t)
			n.options.Interactive, n.options.Wait = true, 10*time.Second
			if test.installs {
				n.cluster.PXE = &spec.PXE{InstallDisk: "/dev/vda"}
			}
			n.put("a", usualA)
			n.put("b", usualB)
			n.set(".", "early", test.early)
			n.set(".", "late", test.late)
			ssh := filepath.Join(n.dir, "ssh")
			must.Succeed(t, os.Rename(ssh, filepath.Join(n.dir, "ready-ssh")), os.WriteFile(ssh, []byte(bootingSSH), 0o755))
			must.Succeed(t, n.logIn(t.Context()))
			if _, err := os.Stat(filepath.Join(n.dir, "stored")); err == nil && test.installs {
				t.Error("ssh could store the installer's host key")
			}
			if _, err := os.Stat(filepath.Join(n.dir, "password")); err == nil {
				t.Error("ssh could send a password to a host that it has not verified")
			}
			n.wantAt("b", usualB)
		})
	}
}

func TestWaitingAsksOnlyOnceAboutAHostKeyThatTheUserRefuses(t *testing.T) {
	n := newFakeNetwork(t)
	n.options.Interactive, n.options.Wait = true, time.Second
	n.put("b", usualB)
	n.set(usualB, "accepts", "nothing")
	must.Succeed(t, n.logIn(t.Context()))
	if asks := n.count("logins", "interactive "+usualB); asks != 1 {
		t.Errorf("ssh could ask %d times", asks)
	}
}
