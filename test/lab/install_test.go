//go:build lab

package lab

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const (
	installDiskSize = 8 << 20
	// configOffset is where the test image installer leaves the config that it is given.
	configOffset = 4 << 20
)

// TestInstall has real iPXE, Ignition and systemd run the installer's config.
// coreos-installer is a fake, and the system that it writes does not boot,
// which is the case in which a second install would be most tempting.
func TestInstall(t *testing.T) {
	c := newNetBootCluster(t, 1, "  installDisk: "+dataDiskPath)
	c.withheldProgram = "coreos-installer"
	g := c.members[0]
	writeFile(t, filepath.Join(c.assets, "system.img"), unbootableSystem(t, c.site))
	g.hasDataDisk = true
	writeFile(t, g.dataDisk(), string(make([]byte, installDiskSize)))

	step(t, "a failed install is tried again and a good one reboots", func(t *testing.T) {
		g.powerOn(t)
		g.await(t, "the install failed; the disk is blank again")
		checkUnitFiles(t, g)
		addFakeInstaller(t, g)
		g.awaitReboot(t)
		wantText(t, "the journal", g.journal(), "installed; rebooting")
	})
	installed := readFile(t, g.dataDisk())

	step(t, "a second network boot leaves the disk as it is", func(t *testing.T) {
		g.powerOn(t)
		const logLeftAlone = "holds a system that did not boot, and was left as it is"
		g.await(t, logLeftAlone)
		wantText(t, "the screen", g.run(t, "sudo cat /dev/vcs1"), logLeftAlone)
		g.await(t, "etcd-install.service: Failed with result")
		// A unit that is about to restart would be "activating".
		wantText(t, "the unit's state", g.run(t, "sync; systemctl is-active etcd-install || true"), "failed")
		if readFile(t, g.dataDisk()) != installed {
			t.Error("the disk was written to")
		}
		g.powerOff()
	})

	step(t, "the installed config gives a member", func(t *testing.T) {
		takeInstalledConfig(t, g)
		g.powerOn(t)
		g.await(t, "run etcdgen apply")
		checkUnitFiles(t, g)
		c.applyAndWait(t)
		c.awaitVoters(t, g)
	})
}

// addFakeInstaller gives the live system a coreos-installer, which writes system.img and then the config.
func addFakeInstaller(t *testing.T, g *guest) {
	t.Helper()
	g.run(t, fmt.Sprintf(`sudo install /dev/stdin /usr/local/bin/coreos-installer <<'END'
#!/bin/sh -e
test "$1 $2 $3" = 'install --offline --ignition-file'
curl -fsS http://%s/assets/system.img >"$5"
dd if="$4" of="$5" bs=%d seek=1
END`, bootServer, configOffset))
}

// takeInstalledConfig has the guest's next boot be the first one of the system that it has installed.
func takeInstalledConfig(t *testing.T, g *guest) {
	t.Helper()
	config, _, _ := strings.Cut(readFile(t, g.dataDisk())[configOffset:], "\x00")
	g.config = filepath.Join(g.site.dir, g.name+".installed.ign")
	writeFile(t, g.config, config)
	g.wipe(t)
}

// unbootableSystem is a disk image with the partition by which the installer
// knows a system, and a boot sector that hands control back to the firmware.
func unbootableSystem(t *testing.T, s *site) string {
	t.Helper()
	netlab.Need(t, "sfdisk")
	path := filepath.Join(s.dir, "system.img")
	writeFile(t, path, string(make([]byte, installDiskSize)))
	s.hub.Run("sh", "-c", `printf 'label: gpt\nsize=1M,name=EFI-SYSTEM\n' | sfdisk -q "$0"`, path)
	const bootFailed = "\xcd\x18" // int 18h
	return bootFailed + readFile(t, path)[len(bootFailed):]
}
