package butane

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestS390xLayoutsTranslateAsByTheSpecThatHasThem(t *testing.T) {
	for device, valid := range map[string]bool{
		"{layout: s390x-virt}":                                          true,
		"{layout: s390x-virt, luks: {tpm2: true}}":                      true,
		"{layout: s390x-eckd, luks: {tpm2: true, device: /dev/dasda}}":  true,
		"{layout: s390x-zfcp, luks: {tpm2: true, device: /dev/sdb}}":    true,
		"{layout: s390x-zfcp, luks: {tpm2: true}}":                      false,
		"{layout: s390x-eckd, luks: {tpm2: true, device: /dev/sdb}}":    false,
		"{layout: s390x-virt, mirror: {devices: [/dev/sda, /dev/sdb]}}": false,
		"{layout: s390x-typo}":                                          false,
	} {
		text := "variant: fcos\nversion: 1.6.0\nboot_device: " + device
		want, wantErr := byButane("", text)
		s, err := parseIn(".", text)
		if (err == nil) != valid || (wantErr == nil) != valid ||
			valid && s.Ignition() != strings.Replace(want, "3.5.0", "3.4.0", 1) {
			t.Errorf("%s\nours: %v\nButane: %s %v", device, err, want, wantErr)
		}
	}
}

func TestATreeTakesAnOwnerAndModes(t *testing.T) {
	dir := filesDir(t)
	for options, want := range map[string][]string{
		"file_mode: 0640":                    {"/opt/run 640 :0", "/opt/zz 640 :0"},
		"dir_mode: 0700":                     {"/opt 700 :0", "/opt/run 755 :0", "/opt/zz 644 :0"},
		"user: {name: core}, group: {id: 7}": {"/opt 755 core:7", "/opt/run 755 core:7", "/opt/zz 644 core:7"},
	} {
		storage := must.Get(parseIn(dir, "storage: {trees: [{local: tree/bin, path: /opt, "+options+"}]}")).config.Storage
		var got []string
		for _, d := range storage.Directories {
			got = append(got, fmt.Sprintf("%s %o %s:%d", d.Path, *d.Mode, valueOf(d.User.Name), valueOf(d.Group.ID)))
		}
		for _, f := range storage.Files {
			got = append(got, fmt.Sprintf("%s %o %s:%d", f.Path, *f.Mode, valueOf(f.User.Name), valueOf(f.Group.ID)))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", options, got)
		}
	}
}

func TestANewerFieldThatCannotBeTranslatedIsNamedAsSuch(t *testing.T) {
	dir := filesDir(t)
	for text, want := range map[string]string{
		"storage: {luks: [{name: a, device: /dev/sdb, cex: {enabled: true}}]}": ":1:46: storage.luks[0].cex: " +
			"is a field of Butane's fcos 1.6.0",
		"boot_device: {layout: s390x-virt, luks: {cex: {enabled: true}}}": "\n  hint: translate this part with `butane`",
		"systemd: {quadlets: [{name: a.container}]}":                      "experimental",
		"storage: {trees: [{local: tree, user: {nme: core}}]}":            ":1:40: storage.trees[0].user.nme: unused key",
		"storage: {trees: [{local: tree, filemode: 0644}]}":               "unused key filemode",
	} {
		if _, err := parseIn(dir, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}
