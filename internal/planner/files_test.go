package planner

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// withButane has the file name a Butane with this text.
func withButane(t *testing.T, text string, more ...string) string {
	path := filepath.Join(t.TempDir(), "site.bu")
	must.Succeed(t, os.WriteFile(path, []byte("variant: fcos\nversion: 1.5.0\n"+text), 0o600))
	return config(3, append(more, "butane: ["+path+"]")...)
}

func mergesKey(key string) string {
	return `ignition: {config: {merge: [{inline: '{"ignition": {"version": "3.4.0"}, ` +
		`"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["` + key + `"]}]}}'}]}}`
}

func TestPlansForFiles(t *testing.T) {
	const (
		jwt    = `etcd: {options: {auth-token: "jwt,priv-key=/etc/etcd/tls/jwt.key,sign-method=HS256"}}`
		remote = `ignition: {config: {merge: [{source: "https://a.example/"}]}}`
	)
	key := func(text string) string {
		return withButane(t, "storage: {files: [{path: /etc/etcd/tls/jwt.key, contents: {inline: "+text+"}}]}", jwt)
	}
	colleague := strings.Join(strings.Fields(clustertest.SSHKey)[:2], " ") + " colleague"
	eachMember := func(do func(*Node)) func(*world) {
		return func(w *world) {
			for _, n := range w.machines {
				do(n)
			}
		}
	}
	hasKey := eachMember(func(n *Node) { n.State.SSHKeys += "\n" + colleague; n.committedKeys = n.State.SSHKeys })
	stripped := func(w *world) {
		for _, file := range must.Get(render.New(w.parse(config(3)), w.keys).Machine(w.parse(config(3)).Members[0])).Files {
			if file.Mode == 0o755 {
				eachMember(func(n *Node) {
					n.assume(butane.File{Path: file.Path, Mode: file.Mode, Content: render.Stripped(file.Content)})
				})(w)
			}
		}
	}
	quadlet := func(name, text string) string {
		return withButane(t, "storage: {files: [{path: "+member.QuadletDir+name+", contents: {inline: "+text+"}}]}")
	}
	script := func(path, more string) string {
		return "storage: {files: [{path: " + path + ", contents: {inline: x}}]}\n" +
			`systemd: {units: [{name: site.service, enabled: true, contents: "[Service]\nExecStart=` + path + more + `\n[Install]\nWantedBy=a.target"}]}`
	}
	checkPlans(t, map[string]planCase{
		"a quadlet's drop-in": {
			from: quadlet("site.kube.d/a.conf", "old"), to: quadlet("site.kube.d/a.conf", "new"), want: quiet, note: "restart site.service",
		},
		"what moves to a URL stays": {from: withButane(t, script("/etc/old", "")), to: withButane(t, remote), note: "keeps /etc/old"},
		"and so does the script of a unit that waits": {
			from: withButane(t, script("/etc/old", "")), want: quiet, note: "keeps /etc/old",
			to: withButane(t, script("/etc/new", `\nUser=visitor`)+"\npasswd: {users: [{name: visitor}]}"),
		},
		"and a link that becomes a hard one": {
			from: withButane(t, "storage: {links: [{path: /etc/a, target: /etc/b}]}"), note: "needs a reinstall",
			to: withButane(t, "storage: {links: [{path: /etc/a, target: /etc/b, hard: true}]}"),
		},
		"the key of a reverted run, beside a URL": {
			from: withButane(t, remote), to: withButane(t, remote), want: quiet, note: "remove the key",
			spoil: eachMember(func(n *Node) { n.State.SSHKeys += "\n" + colleague }),
		},
		"a file that an option names": {from: key("old"), to: key("new"), want: rolling},
		"a file that waits for a reinstall": {
			from: withButane(t, "storage: {files: [{path: /etc/site/a}]}"), note: "only with its reinstall",
			to: withButane(t, "storage: {files: [{path: /etc/site/a, user: {name: visitor}}]}\npasswd: {users: [{name: visitor}]}"),
		},
		"stays while that option waits for a restart": {from: key("old"), to: config(3), spoil: off("m3"), left: "jwt.key"},
		"a timer waits with its service": {
			to: withButane(t, `passwd: {users: [{name: visitor}]}
systemd: {units: [{name: a.service, contents: "[Service]\nUser=visitor"}, {name: a.timer, enabled: true, contents: "[Install]\nWantedBy=a.target"}]}`),
			note: "a.timer only with its reinstall",
		},
		"a directory that may have moved to a URL": {from: withButane(t, "storage: {directories: [{path: /etc/site}]}"), to: withButane(t, remote)},
		"a unit waits with its script": {
			to: withButane(t, strings.Replace(script("/etc/new", ""), "contents: {inline", "user: {name: visitor}, contents: {inline", 1)+
				"\npasswd: {users: [{name: visitor}]}"), note: "site.service only with its reinstall",
		},
		"but is disabled at once": {
			from: withButane(t, script("/etc/a", `\nUser=alice`)+"\npasswd: {users: [{name: alice}]}"), want: quiet, note: "disable and stop site.service",
			to: withButane(t, strings.Replace(script("/etc/a", `\nUser=alice`), "true", "false", 1)+"\npasswd: {users: [{name: alice}, {name: bob}]}"),
		},
		"an option whose file is at a URL": {
			to:      withButane(t, `storage: {files: [{path: /etc/etcd/tls/jwt.key, contents: {source: "https://a.example/"}}]}`, jwt),
			refusal: "only with a reinstall",
		},
		"a hosts file that a run did not get to": {
			from: config(3, "network: {hostsFile: true}"), to: config(3),
			spoil: eachMember(func(n *Node) { n.State.Hosts = member.LocalHosts + "10.9.9.9 registry\n" }),
		},
		"the readable scripts":         {to: config(3), spoil: stripped, want: quiet, note: "m2: update, with no restart\n"},
		"a merged config's key stays":  {from: withButane(t, mergesKey(colleague)), to: withButane(t, mergesKey(colleague))},
		"and goes with that config":    {from: withButane(t, mergesKey(colleague)), to: config(3), want: quiet, note: "remove the key"},
		"a key from a config at a URL": {from: withButane(t, remote), to: withButane(t, remote), spoil: hasKey, note: "keep the key"},
		"any other key":                {to: config(3), spoil: hasKey, want: quiet, note: "remove the key"},
		"a leaver's, beside such a URL": {
			from: withButane(t, remote+"\npasswd: {users: [{name: core, ssh_authorized_keys: ["+colleague+"]}]}"),
			to:   withButane(t, remote), want: quiet, note: "remove the key",
		},
		"the system's time settings come back": {
			from: config(3, "ntp: [time.example]"), to: config(3), want: quiet, note: "bring back the earlier " + member.ChronyConfig,
			spoil: eachMember(func(n *Node) {
				n.Files.Shipped, n.Files.Found["/usr/etc/chrony.conf"] = member.FCOSShipped, member.Found{Kind: member.File}
			}),
		},
	})
}

func TestTheRecordsOfEveryFormatAreRead(t *testing.T) {
	stored := func(name string) member.Found {
		return member.Found{Kind: member.File, Text: string(must.Get(os.ReadFile("../../testdata/" + name)))}
	}
	for name, found := range map[string]map[string]member.Found{
		"formats 2 to 4": {member.OwnedFiles: stored("format-2/member/owned-files"), member.ButaneRecordFile: stored("format-4/butane.json")},
		"format 5":       {member.WrittenFile: stored("format-5/member/written.json")},
		"format 7":       {member.WrittenFile: stored("format-7/member/written.json")},
	} {
		t.Run(name, func(t *testing.T) {
			n := installed(t, config(3)).machines["m1"]
			n.State.Installed[member.ButaneVar] = "another"
			must.Succeed(t, n.ReadRecord(found))
			record := n.Files.Record
			for _, want := range []member.WrittenEntry{
				{Path: member.UnitDir + "etcd-member.service", Kind: member.File, Owner: member.ByEtcdgen},
				{Path: "/etc/site/greeting", Kind: member.File},
				{Path: member.ChronyConfig, Kind: member.Addition, Appended: "server time.example.com\n"},
			} {
				if !slices.ContainsFunc(record.Entries, func(e member.WrittenEntry) bool {
					return e.Path == want.Path && e.Kind == want.Kind && e.Owner == want.Owner && e.Appended == want.Appended
				}) {
					t.Errorf("%+v is not among %+v", want, record.Entries)
				}
			}
			if !record.Enabled["site.service"] || record.Installed[member.Disks] != "41bc8a5ee4bcdf1f" || n.Files.Unrecorded {
				t.Errorf("the record is %s", record)
			}
			if text := found[member.WrittenFile].Text; text != "" && record.String() != text {
				t.Errorf("part of it was not read: %s", record)
			}
		})
	}
}

func TestWhatIsInferredOfEtcdgensOwnFiles(t *testing.T) {
	w := installed(t, withButane(t, "storage: {files: [{path: /etc/chrony.conf, append: [{inline: x}]}]}"))
	n := w.machines["m1"]
	must.Succeed(t, n.Render(w.keys, Nodes{n}, false), n.ReadRecord(map[string]member.Found{
		member.ButaneRecordFile: {Text: `{"version":1}`}, member.OwnedFiles: {Text: member.EtcdEnv},
		member.ChronyConfig: {Text: member.TimeSignature + "\n"}, member.SSHKeys: {Text: "leaver\n"},
	}))
	record := n.Files.Record
	if !slices.Contains(record.Entries, member.WrittenEntry{Path: member.ChronyConfig, Kind: member.File, Owner: member.ByEtcdgen}) ||
		!slices.Equal(record.SSHKeys, []string{member.KeyID("leaver")}) {
		t.Errorf("the record is %s", record)
	}
}

func TestAKeyLeavesAPlaceholderThatHadNoRoomForItsWholeRecord(t *testing.T) {
	leaver := strings.Join(strings.Fields(clustertest.SSHKey)[:2], " ") + " leaver"
	const fetched = "ssh-ed25519 AAAA fetched"
	// The record repeats appended text, so it takes as much room again.
	var noise strings.Builder
	for range 350 {
		noise.WriteString(rand.Text())
	}
	file := withButane(t, `ignition: {config: {merge: [{source: "https://a.example/"}]}}
storage: {files: [{path: /etc/site, append: [{inline: `+noise.String()+`}]}]}`, "platform: aws")
	w := installed(t, file)
	booted := w.parse(file)
	booted.SSHKeys = append(booted.SSHKeys, leaver)
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Inline string }
			}
		}
	}
	must.Succeed(t, yaml.Unmarshal(must.Get(render.New(booted, w.keys).Member(booted.Members[0])).Butane.Bytes(), &config))
	n := w.machines["m1"]
	n.State.SSHKeys = strings.Join(append(booted.SSHKeys, fetched), "\n")
	found := map[string]member.Found{member.SSHKeys: {Text: n.State.SSHKeys}}
	for _, f := range config.Storage.Files {
		found[f.Path] = member.Found{Text: f.Contents.Inline}
	}
	if found[member.EtcdEnv].Text == "" || strings.Contains(found[member.WrittenFile].Text, "/etc/site") {
		t.Fatal("the user-data was not read, or has the whole record")
	}

	must.Succeed(t, n.Render(w.keys, Nodes{n}, false), n.ReadRecord(found))
	if _, _, removed := n.sshKeysChange(); !slices.Equal(removed, []string{leaver}) {
		t.Errorf("apply removes %q", removed)
	}
	if !n.isOnRecord("/etc/site") || len(n.changedInstallParts()) > 0 {
		t.Errorf("the record is %s", n.Files.Record)
	}
}
