package butane

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func deliveryOf(t *testing.T, files ...string) *Delivery {
	t.Helper()
	var snippets []*Snippet
	for _, text := range files {
		s, err := ParseSnippet(FCOS, "site.bu", []byte("variant: fcos\nversion: 1.5.0\n"+text), leakguard.New(nil))
		must.Succeed(t, err)
		snippets = append(snippets, s)
	}
	return new(Merge(snippets)).Delivery([]string{member.Hostname})
}

func TestTheRecordOfFormat4(t *testing.T) {
	const dir = "../../testdata/format-4/"
	source, err := os.ReadFile(dir + "site.bu")
	must.Succeed(t, err)
	s, err := ParseSnippet(FCOS, "site.bu", source, leakguard.New(nil))
	must.Succeed(t, err)
	text, err := os.ReadFile(dir + "butane.json")
	must.Succeed(t, err)
	stored, err := member.ParseWritten("butane.json", string(text))
	must.Succeed(t, err)
	// That format has neither directories nor fetched files, and does not say which attributes an entry sets.
	got := new(Merge([]*Snippet{s})).Delivery(nil).Record(nil)
	got.Entries = slices.DeleteFunc(got.Entries, func(e member.WrittenEntry) bool { return e.Kind == member.Directory || e.Path == "/usr/local/bin/tool" })
	slices.SortFunc(stored.Entries, func(a, b member.WrittenEntry) int { return strings.Compare(a.Path, b.Path) })
	if !reflect.DeepEqual(got, stored) {
		t.Errorf("the record is %s, want %s", got, stored)
	}
}

func TestOnlySomeEditsTakeAReinstall(t *testing.T) {
	for text, want := range map[string]member.InstallPart{
		`storage: {files: [{path: /etc/a, contents: {inline: a}}], links: [{path: /etc/b, target: a}]}`: "",
		`passwd: {users: [{name: core, ssh_authorized_keys: [key]}]}`:                                   "",
		`ignition: {config: {merge: [{inline: '{"ignition":{"version":"3.0.0"}}'}]}}`:                   "",

		`passwd: {users: [{name: core, groups: [docker]}]}`:                            member.Users,
		`passwd: {groups: [{name: site}]}`:                                             member.Users,
		`storage: {disks: [{device: /dev/vdc}]}`:                                       member.Disks,
		`storage: {luks: [{name: a, device: /dev/vdc}]}`:                               member.Disks,
		`storage: {filesystems: [{device: /dev/vdc, format: xfs}]}`:                    member.FileSystems,
		`systemd: {units: [{name: var-lib-etcd.mount, contents: "[Mount]"}]}`:          member.FileSystems,
		`kernel_arguments: {should_not_exist: [quiet]}`:                                member.KernelArguments,
		`storage: {files: [{path: /etc/a, append: [{source: "https://a.example/"}]}]}`: member.RemoteContent,
		`ignition: {config: {merge: [{source: "https://a.example/"}]}}`:                member.RemoteContent,
		`storage: {links: [{path: /etc/b, target: /etc/a, hard: true}]}`:               member.SpecialFiles,
		`storage: {files: [{path: /var/lib/etcd/member/snap/db}]}`:                     member.SpecialFiles,
		`storage: {files: [{path: /etc/etcd/undo/index}]}`:                             member.SpecialFiles,
		`storage: {links: [{path: /var/lib, target: /srv}]}`:                           member.SpecialFiles,
		`storage: {files: [{path: "/etc/a\nb", contents: {inline: a}}]}`:               member.SpecialFiles,
		`storage: {files: [{path: /etc/a, append: [{source: "data:,a%00b"}]}]}`:        member.SpecialFiles,
	} {
		d := deliveryOf(t, text)
		installed := d.Installed()
		if want == "" && len(installed) > 0 || want != "" && (len(installed) != 1 || installed[want] == "" || len(d.Entries) > 0) {
			t.Errorf("%s: leaves %v to Ignition and delivers %v, want only %q", text, installed, d.Entries, want)
		}
	}
}

func TestLaterFilesAndMergedConfigsWin(t *testing.T) {
	d := deliveryOf(t, `
storage:
  files:
    - {path: /etc/a, mode: 0600, contents: {inline: first}, append: [{inline: " one"}]}
    - {path: /etc/b, contents: {inline: file}}
    - {path: /etc/hostname, contents: {inline: shared}}`, `
ignition:
  config:
    merge: [{inline: '{"ignition":{"version":"3.3.0"},"storage":{"files":[{"path":"/etc/a","contents":{"source":"data:,merged"}}]}}'}]
storage:
  files: [{path: /etc/a, contents: {inline: second}, append: [{inline: " two"}]}]
  links: [{path: /etc/b, target: a}]`)
	if len(d.Entries) != 2 {
		t.Fatalf("the items are %v", d.Entries)
	}
	content, err := d.Entries[0].Read()
	must.Succeed(t, err)
	got := fmt.Sprintf("%s %s; %t %s", content, d.Entries[0].Mode, d.Entries[1].Kind == member.Link, d.Entries[1].Text())
	if want := "merged one two 600; true a"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestItemsThatNeedAReinstallFirst(t *testing.T) {
	d := deliveryOf(t, `
passwd: {users: [{name: visitor}]}
storage:
  filesystems: [{device: /dev/vdc, path: /var/site, format: xfs, with_mount_unit: true}]
  files:
    - {path: /opt/tool, contents: {source: "https://a.example/"}}
    - {path: /etc/free, contents: {inline: /opt/tool}}
    - {path: /etc/owned, user: {name: visitor}}
    - {path: /var/site/below}
    - {path: /var/sites}
systemd:
  units:
    - {name: runs.service, contents: "[Service]\nExecStart=-/opt/tool"}
    - {name: as.service, contents: "[Service]\nUser=visitor"}
    - {name: free.service, contents: "[Service]\n# /opt/tool\nUser=visitors\nExecStart=/opt/toolbox"}`)
	for part, want := range map[member.InstallPart][]string{
		member.Users:         {"/etc/owned", member.UnitDir + "as.service"},
		member.FileSystems:   {"/var/site/below"},
		member.RemoteContent: {member.UnitDir + "runs.service"},
		member.Disks:         nil,
	} {
		var got []string
		for _, item := range d.Entries {
			if d.Needs(item, []member.InstallPart{part}) {
				got = append(got, item.Path)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v need the %s, want %v", got, part, want)
		}
	}
}

func TestAlsoCountsInALinkedUnit(t *testing.T) {
	d := deliveryOf(t, `
storage:
  files: [{path: /etc/site/a.service, contents: {inline: "[Install]\nAlso=a.timer"}}]
  links: [{path: /etc/systemd/system/a.service, target: ../../site/a.service}]
systemd: {units: [{name: a.service, enabled: true}]}`)
	if !d.Enabled["a.timer"] {
		t.Errorf("it enables %v", d.Enabled)
	}
}
