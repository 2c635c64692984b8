package spec

import (
	"fmt"
	"strings"
	"testing"
)

const oneMachine = "members: [{name: a, ip: 10.0.0.11, mac: '52:54:00:00:00:11'%s}]\n" +
	"pxe: {url: 'http://10.0.0.2', version: '%s', installDisk: '%s'}\n"

var partitions = strings.Fields(`/dev/sda1 /dev/xvdab12 /dev/nvme0n1p2 /dev/mmcblk0p1 /dev/disk/by-id/ata-Fast_1-part1
	/dev/disk/by-path/pci-0000:00:17.0-ata-1-part3 /dev/disk/by-partlabel/etcd /dev/disk/by-partuuid/0a-01`)

func TestASystemIsInstalledOnlyOnAWholeDisk(t *testing.T) {
	for _, disk := range append(partitions, "/dev/disk/by-label/root", "/dev/disk/by-uuid/0a") {
		wantEach(t, problemsOf(t, head+fmt.Sprintf(oneMachine, "", "1", disk)), "pxe.installDisk: "+disk+" is not a whole disk")
		wantEach(t, problemsOf(t, head+fmt.Sprintf(oneMachine, ", installDisk: '"+disk+"'", "1", "/dev/sdz")),
			"members[0].installDisk: "+disk+" is not a whole disk")
	}
	for disk := range strings.FieldsSeq(`/dev/sda /dev/nvme0n1 /dev/mmcblk0 /dev/md127 /dev/pmem0 /dev/disk/by-id/nvme-Fast_p1
		/dev/disk/by-path/pci-0000:00:17.0-ata-1`) {
		wantEach(t, warningsOf(t, head+fmt.Sprintf(oneMachine, "", "1", disk)))
	}
}

// blkid finds a partition's entry in the table, so etcd-disk never takes one for blank.
func TestAPartitionForTheDataGetsAWarning(t *testing.T) {
	file := func(disk string) string {
		return head + "dataDisk: '" + disk + "'\n" + fmt.Sprintf(oneMachine, "", "1", "/dev/sdz")
	}
	for _, disk := range partitions {
		wantEach(t, warningsOf(t, file(disk)), "dataDisk: "+disk+" is a partition")
	}
	wantEach(t, warningsOf(t, file("/dev/disk/by-label/etcd-data")))
}

func TestAChannelInThePlaceOfAReleaseGetsAWarning(t *testing.T) {
	for _, version := range []string{"stable", "current", "v4593.2.5"} {
		wantEach(t, warningsOf(t, head+fmt.Sprintf(oneMachine, "", version, "/dev/sda")), "is not the number of a release")
	}
}
