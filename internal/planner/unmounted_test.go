package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestNothingIsWrittenInPlaceOfAFileSystemThatOnlyIgnitionMounts(t *testing.T) {
	const vault = "{device: /dev/vdb, format: xfs, path: /var/vault}"
	fstab := `{path: /etc/fstab, append: [{inline: "/dev/vdb /var/vault xfs defaults"}]}, `
	for name, test := range map[string]struct {
		fileSystems, others, path string
		delivered                 bool
	}{
		"no mount unit":   {vault, "", "/var/vault/key", false},
		"the EFI's":       {"{device: /dev/vda2, format: vfat, path: /boot/efi}", "", "/boot/efi/config.txt", false},
		"another's unit":  {vault + ", {device: /dev/vdc, format: xfs, path: /var/vault/in, with_mount_unit: true}", "", "/var/vault/key", false},
		"the inner one":   {vault + ", {device: /dev/vdc, format: xfs, path: /var/vault/in, with_mount_unit: true}", "", "/var/vault/in/key", true},
		"beside it":       {vault, "", "/var/vaults", true},
		"a mount unit":    {"{device: /dev/vdb, format: xfs, path: /var/vault, with_mount_unit: true}", "", "/var/vault/key", true},
		"a line in fstab": {vault, fstab, "/var/vault/key", true},
		"a script":        {vault, inline("/opt/open", "mount /dev/vdb '/var/vault/'") + ", ", "/var/vault/key", true},
		"the system's":    {"{device: /dev/disk/by-label/boot, format: ext4, path: /boot}", "", "/boot/grub2/user.cfg", true},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(text string) string {
				return withButane(t, fmt.Sprintf("%s  filesystems: [%s]\n", storage(test.others+inline(test.path, text)), test.fileSystems))
			}
			plan := must.Get(installed(t, with("old")).plan(with("new"), Options{})).String()
			if strings.Contains(plan, "write "+test.path) != test.delivered || strings.Contains(plan, "needs a reinstall") == test.delivered {
				t.Errorf("the plan is:\n%s", plan)
			}
		})
	}
}
