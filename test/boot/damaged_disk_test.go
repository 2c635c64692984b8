//go:build linux

package boot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// badSector fakes one that lies so many bytes from the start, for head, or from the end, for tail.
// libblkid gives up at a read that fails, and reports what it reports of a blank disk.
func badSector(program string, distance int) map[string]string {
	return map[string]string{
		"blkid": "exit 2", "wipefs": "exit 0",
		program: fmt.Sprintf(`[[ $1 = -c ]] && (($(numfmt --from=iec "$2") > %d)) && exit 1
PATH=${PATH#*:} exec %s "$@"`, distance, program),
	}
}

const dataDisk = "mkfs.ext4 -q -L etcd-data disk"

var damagedDisks = map[string]struct {
	prepare string
	fakes   map[string]string
}{
	// These are the places farthest from each end at which libblkid looks: for LUKS, and for Promise's RAID.
	"a bad sector near the start": {dataDisk, badSector("head", 4<<20)},
	"a bad sector near the end":   {dataDisk, badSector("tail", 3087*512-1)},
	// blkid passes over a signature with a wrong checksum. It checks LVM's, and since 2.39 ext4's.
	"a changed byte in ext4's superblock": {dataDisk + " -b 4096 && printf X | dd of=disk bs=1 seek=1164 conv=notrunc", nil},
	"a wrong checksum in LVM's label": {
		`printf 'LABELONE\1\0\0\0\0\0\0\0bad!\40\0\0\0LVM2 001' | dd of=disk bs=1 seek=512 conv=notrunc`, nil,
	},
}

func TestADamagedDiskIsNotTakenForABlankOne(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "numfmt", "e2fsck")
	discover, _, _ := strings.Cut(templates.Read("scripts/etcd-discover"), "\ndescribe() {")
	for name, damage := range damagedDisks {
		t.Run(name, func(t *testing.T) {
			i := newInstaller(t, "fcos", true)
			i.write("etcd-disk", templates.Read("scripts/etcd-disk"))
			i.write("etcd-discover", strings.ReplaceAll(discover, "/dev/${", "${")+"\ndescribe_disk sys/disk")
			for program, body := range damage.fakes {
				i.write("bin/"+program, "#!/bin/bash\n"+body+"\n")
			}
			run := func(script string, args ...string) outcome {
				i.run("sh", "-c", "rm disk && truncate -s 8M disk && "+damage.prepare)
				before, cmd := i.read("disk"), i.command(i.path(script), args...)
				cmd.Env = i.env
				result := finish(cmd)
				if i.read("disk") != before {
					t.Errorf("%s wrote to it: %+v", script, result)
				}
				return result
			}
			if result := run("etcd-disk", "disk"); result.status == 0 {
				t.Errorf("etcd-disk accepts it: %+v", result)
			}
			if result := run("etcd-install", "run"); result.status != 3 {
				t.Errorf("the installer does not stay: %+v", result)
			}
			wantText(t, "discovery's report", run("etcd-discover").stdout, "\nholds ")
		})
	}
}

// Erasing the start of a disk, or cutting an install off, can leave the GPT's copy at the end.
func TestADiskWithOnlyTheCopyOfAGPTIsBlank(t *testing.T) {
	t.Parallel()
	i := newInstaller(t, "fcos", true)
	i.run("sh", "-c", "sfdisk -q disk <layout && dd if=/dev/zero of=disk bs=1M count=1 conv=notrunc")
	_, calls := i.boot("run")
	wantText(t, "the boot", calls, "coreos-installer", reboot)
}
