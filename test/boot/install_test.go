//go:build linux

package boot

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// fakes replace what would touch the real machine. Each notes its call.
var fakes = map[string]string{
	"systemctl": "",
	"sync":      "",
	// It fails, as it does with matchbox.
	"curl":             "exit 22",
	"coreos-installer": writeImage,
	"flatcar-install":  writeImage,
	// It keeps boot entries in a file, which a machine with a BIOS does not have.
	"efibootmgr": `[[ -e entries ]] || exit 2
case "$*" in
"") printf 'BootCurrent: 0001\nBoot0001* PXE\n'; cat entries ;;
*" -C "*) printf 'Boot%04X* %s\tHD(1)\n' $((10 + $(wc -l <entries))) "${@: -1}" >>entries ;;
*" -B") sed -i "/^Boot$3/d" entries ;;
*" -n "*) grep -q "^Boot$3" entries ;;
*) exit 1 ;;
esac`,
}

const writeImage = `[[ -e silent-failure ]] && exit
sfdisk -q disk <layout && [[ ! -e failure ]]`

// layouts are the first partitions of each system's disk image.
var layouts = map[string]string{
	"fcos":    "label: gpt\nsize=1M,name=BIOS-BOOT\nsize=1M,name=EFI-SYSTEM\nsize=1M,name=boot\nname=root\n",
	"flatcar": "label: gpt\nsize=1M,name=EFI-SYSTEM\nsize=1M,name=BIOS-BOOT\nsize=1M,name=USR-A\nname=ROOT\n",
}

// An installer is the rendered install script, with a disk image for a disk.
type installer struct {
	directory
	env []string
}

func newInstaller(t *testing.T, system string, uefi bool) installer {
	t.Helper()
	netlab.Need(t, "bash", "blkid", "partx", "sfdisk", "wipefs", "mkfs.ext4")
	f := rendered(t, common+install+"os: "+system+"\n")
	machine := unpack(t, f.matchbox().booted(macOfA))
	_, command, _ := strings.Cut(machine["etcd-install.service"], "\nExecStart=")
	f.write("etcd-install", strings.ReplaceAll(machine[strings.Fields(command)[0]], "/sys/block/", "sys/block/"))
	wantText(t, "install.env", machine["/etc/etcd/install.env"], "DISK=/dev/vda\n")
	wantText(t, "the unit", machine["etcd-install.service"], "\nRestartPreventExitStatus=3\n")
	for name, body := range fakes {
		f.write("bin/"+name, "#!/bin/bash\necho "+name+" \"$*\" >>calls\n"+body+"\n")
	}
	f.write("layout", layouts[system])
	if uefi {
		f.write("entries", "")
	}
	f.run("truncate", "-s", "8M", "disk")
	return installer{f, append(strings.Fields(strings.ReplaceAll(machine["/etc/etcd/install.env"], `"`, "")), "DISK=disk",
		"PATH="+f.path("bin")+":"+os.Getenv("PATH"))}
}

// boot is one network boot that ends in the installer, or with "booted" in the installed system.
func (i installer) boot(mode string) (result outcome, calls string) {
	i.write("calls", "")
	cmd := i.command(i.path("etcd-install"), mode)
	cmd.Env = i.env
	return finish(cmd), i.read("calls")
}

const reboot = "systemctl --no-block reboot"

// wantUntouched boots, and fails if the installer ran or a byte of the disk changed.
func (i installer) wantUntouched(reboots bool, message string) (calls string) {
	i.t.Helper()
	before := i.read("disk")
	result, calls := i.boot("run")
	if i.read("disk") != before || strings.Contains(calls, "-install") {
		i.t.Errorf("the disk was written to:\n%s", calls)
	}
	if strings.Contains(calls, reboot) != reboots || (result.status == 3) == reboots {
		i.t.Errorf("want reboot = %v, got status %d after:\n%s", reboots, result.status, calls)
	}
	wantText(i.t, "the console", result.stdout, message)
	return calls
}

func TestASecondNetworkBootNeverReinstalls(t *testing.T) {
	t.Parallel()
	for system, command := range map[string]string{
		"fcos":    "coreos-installer install --offline --ignition-file /etc/etcd/member.ign disk\n",
		"flatcar": "/disk -i /etc/etcd/member.ign -b " + bootURL + "/assets/flatcar -V 1.2.3 ",
	} {
		t.Run(system, func(t *testing.T) {
			i := newInstaller(t, system, false)
			result, calls := i.boot("run")
			result.ok(t)
			wantText(t, "the first boot", calls, command, reboot,
				bootURL+"/progress?mac="+macOfA+"&step=installing\n", "&step=installed\n")

			// A BIOS that came back here would do so again, so the machine stays.
			wantText(t, "the second boot", i.wantUntouched(false, "boot order"), "&step=disk-not-booted\n")

			i.run("wipefs", "-a", "-f", "disk")
			_, calls = i.boot("run")
			wantText(t, "the boot after wipefs", calls, command, reboot)
		})
	}
}

func TestUEFIIsSentOnToTheDiskButNotForEver(t *testing.T) {
	t.Parallel()
	for system, partition := range map[string]string{"fcos": "-p 2 ", "flatcar": "-p 1 "} {
		t.Run(system, func(t *testing.T) {
			i := newInstaller(t, system, true)
			_, calls := i.boot("run")
			wantText(t, "the first boot", calls, partition, "efibootmgr -q -n 000A", reboot)
			for range 4 {
				result, _ := i.boot("booted")
				result.ok(t)
				wantText(t, "a later boot", i.wantUntouched(true, "rebooting into it"), partition, "-n 000A")
			}
			// From here on the disk does not boot.
			wantText(t, "the second try", i.wantUntouched(true, "rebooting into it"), "-n 000B")
			wantText(t, "the third try", i.wantUntouched(true, "rebooting into it"), "-n 000C")
			i.wantUntouched(false, "did not boot")
			if entries := i.read("entries"); entries != "" {
				t.Errorf("boot entries are left over:\n%s", entries)
			}
		})
	}
}

func TestTheInstallerLeavesOtherDisksAlone(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "fcos", true)
	for prepare, message := range map[string]string{
		"mkfs.ext4 -q -L etcd-data disk":         "is etcd's data disk",
		"mkfs.ext4 -q disk":                      "not blank (TYPE=ext4)",
		"echo type=83 | sfdisk -q disk":          "not blank (PTTYPE=dos)",
		"echo 'label: gpt' | sfdisk -q disk":     "not blank (PTTYPE=gpt)",
		"mkswap disk":                            "not blank (TYPE=swap)",
		"truncate -s 0 disk # an empty CD drive": "cannot be read",
	} {
		i.run("sh", "-c", "rm disk && truncate -s 8M disk && "+prepare)
		i.wantUntouched(false, message)
	}
}

func TestAFailedInstallIsTriedAgainWithoutAReboot(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "flatcar", false)
	for _, kind := range []string{"failure", "silent-failure"} {
		i.write(kind, "")
		if result, calls := i.boot("run"); result.status != 1 || !strings.Contains(calls, "flatcar-install") ||
			strings.Contains(calls, reboot) {
			t.Errorf("%s: %+v after:\n%s", kind, result, calls)
		}
		must.Succeed(t, os.Remove(i.path(kind)))
	}
	_, calls := i.boot("run")
	wantText(t, "the next try", calls, "flatcar-install", reboot)
}
