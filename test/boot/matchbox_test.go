//go:build linux

package boot

import (
	"encoding/json"
	"maps"
	"net"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// The fields that matchbox documents. It ignores any other, and a group whose
// selector is misspelt matches every machine.
type (
	group struct {
		ID       string            `json:"id"`
		Name     string            `json:"name"`
		Profile  string            `json:"profile"`
		Selector map[string]string `json:"selector"`
		Metadata json.RawMessage   `json:"metadata"`
	}
	profile struct {
		ID         string `json:"id"`
		Name       string `json:"name"`
		IgnitionID string `json:"ignition_id"`
		GenericID  string `json:"generic_id"`
		CloudID    string `json:"cloud_id"`
		Boot       struct {
			Kernel string   `json:"kernel"`
			Initrd []string `json:"initrd"`
			Args   []string `json:"args"`
		} `json:"boot"`
	}
)

// matchbox reads a data directory by matchbox's documented rules.
type matchbox struct {
	t     testing.TB
	files map[string]string
}

func (f directory) matchbox() matchbox { return matchbox{f.t, f.files("out/prod/matchbox")} }

func (m matchbox) decode(name string, into any) {
	m.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(m.files[name]))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		m.t.Fatalf("%s: %v", name, err)
	}
}

// match gives the profile of the group with the most selectors that all match.
func (m matchbox) match(query string) (p profile, found bool) {
	m.t.Helper()
	labels, err := url.ParseQuery(query)
	must.Succeed(m.t, err)
	mac, err := net.ParseMAC(labels.Get("mac"))
	must.Succeed(m.t, err)
	labels.Set("mac", mac.String())
	byLength := map[int]group{}
	for name := range m.files {
		if path.Dir(name) != "groups" {
			continue
		}
		var g group
		m.decode(name, &g)
		if name != "groups/"+g.ID+".json" {
			m.t.Errorf("%s has the id %q", name, g.ID)
		}
		matches := true
		for key, value := range g.Selector {
			matches = matches && labels.Get(key) == value
		}
		if _, tied := byLength[len(g.Selector)]; matches && tied {
			m.t.Errorf("matchbox would pick any of several groups for %s", query)
		} else if matches {
			byLength[len(g.Selector)] = g
		}
	}
	if len(byLength) == 0 {
		return p, false
	}
	id := byLength[slices.Max(slices.Collect(maps.Keys(byLength)))].Profile
	if m.decode("profiles/"+id+".json", &p); p.ID != id {
		m.t.Errorf("the profile %s has the id %q", id, p.ID)
	}
	return p, true
}

func (m matchbox) ipxe(query string) string {
	p, _ := m.match(query)
	script := "#!ipxe\nkernel " + p.Boot.Kernel
	for _, arg := range p.Boot.Args {
		script += " " + arg
	}
	for _, initrd := range p.Boot.Initrd {
		script += "\ninitrd " + initrd
	}
	return script + "\nboot\n"
}

func (m matchbox) ignition(query string) string {
	p, _ := m.match(query)
	if path.Ext(p.IgnitionID) != ".ign" {
		m.t.Errorf("matchbox would read %q as a Butane template", p.IgnitionID)
	}
	return m.files["ignition/"+p.IgnitionID]
}

var configQuery = regexp.MustCompile(` ignition\.config\.url=` + bootURL + `/ignition\?(\S+)`)

// booted is the config that the machine with this MAC ends up running.
func (m matchbox) booted(mac string) string {
	m.t.Helper()
	found := configQuery.FindStringSubmatch(m.ipxe("mac=" + mac))
	if found == nil {
		m.t.Fatalf("the script for %s names no config", mac)
	}
	return m.ignition(found[1])
}

func TestMatchboxGivesEachMachineItsOwnConfig(t *testing.T) {
	t.Parallel()
	const fcosStem, flatcarStem = bootURL + "/assets/fedora-coreos/fedora-coreos-1.2.3-live-", bootURL +
		"/assets/flatcar/1.2.3/flatcar_production_"
	for name, config := range pxeClusters {
		t.Run(name, func(t *testing.T) {
			f := rendered(t, config)
			m := f.matchbox()
			for member, mac := range map[string]string{"a": "52:54:00:AA:00:11", "b": "5254.00aa.0012"} {
				want, got := f.read("out/prod/members/"+member+".ign"), m.booted(mac)
				if strings.HasSuffix(name, "install") {
					got = unpack(t, got)["/etc/etcd/member.ign"]
				}
				if got != want || m.ignition("mac="+mac) != want {
					t.Errorf("%s does not get the config of %s", mac, member)
				}
			}
			for _, query := range []string{"mac=52-54-00-aa-00-99", "mac=52-54-00-aa-00-99&stage=install"} {
				if p, found := m.match(query); found {
					t.Errorf("%s, which is no member, gets %s", query, p.ID)
				}
			}

			script := m.ipxe("mac=" + macOfA)
			if strings.HasPrefix(name, "fcos") {
				wantText(t, "the script", script, "kernel "+fcosStem+"kernel.x86_64 initrd=main ",
					"initrd --name main "+fcosStem+"initramfs.x86_64.img\n",
					" coreos.live.rootfs_url="+fcosStem+"rootfs.x86_64.img ", " ignition.firstboot ",
					" ignition.platform.id=metal ")
			} else {
				wantText(t, "the script", script, "kernel "+flatcarStem+"pxe.vmlinuz initrd=main ",
					"initrd --name main "+flatcarStem+"pxe_image.cpio.gz\n", " flatcar.first_boot=1 ")
			}
			if strings.Contains(script, "coreos.inst.") {
				t.Errorf("these arguments would erase the disk at every network boot:\n%s", script)
			}
			if strings.Contains(script, "sanboot") != strings.HasSuffix(name, "install") {
				t.Errorf("only an installed machine may boot from its disk:\n%s", script)
			}
			for file, text := range m.files {
				if holdsKey(t, text) {
					t.Errorf("%s holds a private key", file)
				}
			}
		})
	}
}

func TestArmMachinesGetTheirOwnFiles(t *testing.T) {
	t.Parallel()
	arm := strings.Replace(install, "}", ", arch: arm64}", 1)
	wantText(t, "fcos", rendered(t, common+arm).matchbox().ipxe("mac="+macOfA), "live-kernel.aarch64 ",
		"live-initramfs.aarch64.img", "live-rootfs.aarch64.img")
	f := rendered(t, common+arm+flatcar)
	wantText(t, "flatcar", f.matchbox().ipxe("mac="+macOfA), "/assets/flatcar-arm64/1.2.3/")
	wantText(t, "the installer", unpack(t, f.matchbox().booted(macOfA))["/etc/etcd/install.env"],
		"/assets/flatcar-arm64\n")
	wantText(t, "dnsmasq.conf", f.read("out/prod/dns/dnsmasq.conf"), "ipxe-arm64.efi")
}

func TestEmbeddedKeysAreServedWithAWarning(t *testing.T) {
	t.Parallel()
	for _, way := range []string{live, install} {
		f := rendered(t, common+way+"certs: {delivery: embedded}\n")
		wantText(t, "render's stderr", finish(f.command(etcdgen, "render", "cluster.yaml")).stderr,
			"warning", "anyone on the boot network")
		m := f.matchbox()
		if !holdsKey(t, m.booted(macOfA)) {
			t.Error("the config holds no key")
		}
		if link, ok := unpack(t, m.ignition("mac="+macOfA))["/etc/etcd/tls"]; ok {
			t.Errorf("the keys are written through a link to a disk that is not mounted yet: %s", link)
		}
		for name, text := range m.files {
			info, err := os.Stat(f.path("out/prod/matchbox/" + name))
			must.Succeed(t, err)
			if holdsKey(t, text) && info.Mode().Perm() != 0o600 {
				t.Errorf("%s holds a key, and has mode %v", name, info.Mode())
			}
		}
	}
}

func TestARemovedMemberLeavesMatchbox(t *testing.T) {
	t.Parallel()
	f := rendered(t, common+"  - {name: c, ip: 10.20.0.13, mac: 52-54-00-aa-00-13}\n"+install)
	if _, found := f.matchbox().match("mac=52-54-00-aa-00-13"); !found {
		t.Fatal("c has no group")
	}
	f.render(common + install)
	for name := range f.matchbox().files {
		if strings.Contains(name, "prod.c.") {
			t.Errorf("%s is still there", name)
		}
	}
}
