package spec

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

func TestButaneOnTheReadOnlyUsrIsRefused(t *testing.T) {
	const flatcar = "os: flatcar"
	checkButaneCases(t, map[string]butaneCase{
		"a program on Flatcar":       {cluster: flatcar, all: writes("/usr/local/bin/a", "a"), want: "error: put programs in /opt/bin"},
		"a program on Fedora CoreOS": {all: writes("/usr/bin/a", "a"), want: "error: put programs in /usr/local/bin"},
		"a unit behind a link":       {a: writes("/lib/systemd/system/a.service", "a"), want: "error: is on the read-only /usr"},
		"a directory":                {all: "storage: {directories: [{path: /usr/share/a}]}", want: "error: /usr/share/a is on"},
		"a link":                     {all: "storage: {links: [{path: /usr/bin/a, target: /opt/a}]}", want: "error: /usr/bin/a is on"},
		"Fedora's /usr/local":        {all: writes("/usr/local/bin/a", "a")},
		"Flatcar's OEM partition":    {cluster: flatcar, all: writes("/usr/share/oem/grub.cfg", "a")},
		"a name that starts alike":   {cluster: flatcar, all: writes("/library/a", "a")},
		"a file system of one's own": {
			cluster: flatcar,
			all:     "storage: {filesystems: [{device: /dev/sdc, format: ext4, path: /usr/local}], files: [{path: /usr/local/a}]}",
		},
	})
}

func TestButaneInANewTopLevelDirectoryIsRefusedOnFedoraCoreOS(t *testing.T) {
	const refused = "error: Fedora CoreOS has no /data"
	checkButaneCases(t, map[string]butaneCase{
		"a file":          {all: writes("/data/a", "a"), want: refused},
		"a directory":     {all: "storage: {directories: [{path: /data}]}", want: refused},
		"a link":          {a: "storage: {links: [{path: /data, target: /var/data}]}", want: refused},
		"a mount point":   {all: "storage: {filesystems: [{device: /dev/sdc, format: ext4, path: /data}]}", want: refused},
		"one below /var":  {all: "storage: {filesystems: [{device: /dev/sdc, format: ext4, path: /var/data}]}"},
		"links into /var": {all: "storage: {files: [{path: /srv/a}, {path: /mnt/a}, {path: /root/a}, {path: /opt/a}, {path: /home/a}]}"},
		"on Flatcar":      {cluster: "os: flatcar", all: writes("/data/a", "a")},
	})
}

func TestEtcdsVariablesInADropInGetAWarning(t *testing.T) {
	dropIn := func(unit, lines string) string {
		return fmt.Sprintf("systemd: {units: [{name: %s, dropins: [{name: a.conf, contents: %q}]}]}\n", unit, "[Service]\n"+lines)
	}
	own := func(lines string) string { return dropIn("etcd-member.service", lines) }
	checkButaneCases(t, map[string]butaneCase{
		"the image":     {all: own("Environment=ETCD_IMAGE=a"), want: "warning: use etcd.image"},
		"its tag":       {all: own(`Environment="ETCD_IMAGE_TAG=v3.5.1"`), want: "warning: use etcd.version"},
		"metrics":       {all: own("Environment=ETCD_LISTEN_METRICS_URLS=http://0.0.0.0:2381"), want: "warning: use etcd.metricsPort"},
		"an owned one":  {all: own("Environment=ETCD_DATA_DIR=/a"), want: "warning: use dataDisk"},
		"a second word": {all: own("Environment=A=b \\\n  ETCD_LOG_LEVEL=warn"), want: "warning: set log-level in etcd.options"},
		"many units":    {all: dropIn("etcd-.service", "Environment = ETCD_LOG_LEVEL=warn"), want: "warning: sets ETCD_LOG_LEVEL"},
		"through a file": {
			all: own("EnvironmentFile=-/etc/site.env") + writes("/etc/site.env", "ETCD_LOG_LEVEL=warn\n"), want: "warning: sets ETCD_LOG_LEVEL",
		},
		"other variables": {all: own("#Environment=ETCD_NAME=a\nEnvironment=MY_ETCD_A=b \"NOTE=not ETCD_NAME=a\"")},
		"another unit":    {all: dropIn("site.service", "Environment=ETCD_NAME=a")},
	})
}

func TestKeyFilesThatFlatcarCannotUseGetAWarning(t *testing.T) {
	const flatcar, keys = "os: flatcar", "/home/core/.ssh/authorized_keys"
	private := func(more string) string {
		return "storage: {files: [{path: " + keys + ".d/a, mode: 0600" + more + "}]}"
	}
	checkButaneCases(t, map[string]butaneCase{
		"the file that is built": {cluster: flatcar, all: writes(keys, "a"), want: "warning: update-ssh-keys replaces"},
		"on Fedora CoreOS":       {all: writes(keys, "a")},
		"for root alone":         {cluster: flatcar, all: private(""), want: "warning: gives sshd no keys"},
		"in a subdirectory":      {cluster: flatcar, all: writes(keys+".d/a/b", "a"), want: "warning: gives sshd no keys"},
		"for core alone":         {cluster: flatcar, all: private(", user: {name: core}")},
	})
}

func TestFlatcarOnOracleGetsAWarning(t *testing.T) {
	wantEach(t, warningsOf(t, head+"os: flatcar\nplatform: oracle\nmembers: [{name: a}]\nsshKeys: ["+clustertest.SSHKey+"]\n"), "no image for Oracle")
}
