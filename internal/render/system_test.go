package render

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

const (
	oneMachine = "members: [{name: a, ip: 10.0.0.11, mac: '52:54:00:00:00:11'}]\n"
	liveBoot   = "dataDisk: /dev/sdb\npxe: {url: 'http://10.0.0.2', version: '1'}\n"
	toDisk     = "pxe: {url: 'http://10.0.0.2', version: '1', installDisk: /dev/sda}\n"
)

// withButane is a renderer of one machine with these Butane files.
func withButane(t *testing.T, text string, files ...string) *Renderer {
	t.Helper()
	dir, names := t.TempDir(), make([]string, len(files))
	for i, content := range files {
		names[i] = fmt.Sprint(i, ".bu")
		writeFile(t, filepath.Join(dir, names[i]), content)
	}
	text = demo + text + oneMachine + "butane: [" + strings.Join(names, ", ") + "]\n"
	c := must.Get(spec.Parse(filepath.Join(dir, "c.yaml"), []byte(clustertest.WithLogin(text))))
	return New(c, must.Get(secrets.New(c, firstRender)))
}

func TestKernelArgumentsReachEachKindOfBoot(t *testing.T) {
	const (
		field = "kernelArguments: ['console=ttyS1,115200', quiet]\n"
		first = "kernel_arguments: {should_exist: [quiet, mine=1, dropped], should_not_exist: [absent]}"
		later = "kernel_arguments: {should_exist: ['mine=2 words'], should_not_exist: [dropped]}"
	)
	for _, system := range []string{"os: fcos\n", "os: flatcar\n"} {
		for way, want := range map[string]struct{ byIPXE, byIgnition string }{
			liveBoot:          {"-11 console=ttyS1,115200 quiet mine=1 mine=2 words\n", "[]"},
			toDisk:            {"=install console=ttyS1,115200 quiet ; sanboot", "[console=ttyS1,115200 quiet mine=1 mine=2 words]"},
			"platform: aws\n": {"", "[console=ttyS1,115200 quiet mine=1 mine=2 words]"},
		} {
			r := withButane(t, system+way+field, first, later)
			arguments := installed(t, checkUserData(t, r)).KernelArguments
			// Any at all would stop Flatcar's live boot.
			if fmt.Sprint(arguments.ShouldExist) != want.byIgnition || way == liveBoot && arguments.ShouldNotExist != nil {
				t.Errorf("%s%sIgnition gets %v", system, way, arguments)
			}
			if r.cluster.PXE == nil {
				continue
			}
			boot := must.Get(r.NetBoots())[0]
			if script := boot.Boot.Script(); !strings.Contains(script, want.byIPXE) {
				t.Errorf("%s%siPXE gets:\n%s", system, way, script)
			}
			if way == toDisk && installed(t, boot.Installer.Bytes()).KernelArguments.ShouldExist != nil {
				t.Errorf("%sthe installer's Ignition would stop its boot", system)
			}
		}
	}
}

func TestALiveBootRefusesKernelArgumentsThatCannotReachIt(t *testing.T) {
	for arguments, want := range map[string]string{
		"should_exist: [ignition.platform.id=metal]": "",
		`should_exist: ['a="b c"', a;b, a$b]`:        "",
		"should_exist: [ignition.platform.id=qemu]":  "0.bu:1:35: a live boot depends",
		"should_not_exist: [ignition.firstboot]":     "0.bu:1:39: a live boot depends",
		"should_exist: ['a ; shell']":                "0.bu:1:35: iPXE would not",
		"should_exist: ['a=${mac}']":                 "0.bu:1:35: iPXE would not",
		"should_exist: ['#a']":                       "0.bu:1:35: iPXE would not",
		`should_exist: ['a\']`:                       "0.bu:1:35: iPXE would not",
		"should_exist: [" + noise(2000) + "]":        "over its limit of 2047",
	} {
		_, err := withButane(t, liveBoot, "kernel_arguments: {"+arguments+"}").Files()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %s", arguments, err, want)
		}
	}
}

func TestAMemberRecordsEachBootSetting(t *testing.T) {
	r := withButane(t, "kernelArguments: [a=b, c]\n")
	recorded := member.ParseEnv(must.Get(r.Machine(r.cluster.Members[0])).Installed.Content)
	for _, setting := range BootSettings() {
		if want := map[string]string{"kernelArguments": "a=b c"}[setting.Field]; want == "" || recorded[setting.Variable] != want {
			t.Errorf("%s is recorded as %q", setting.Field, recorded[setting.Variable])
		}
	}
}

func TestTheUsersPartOfASharedFileIsInWhatIgnitionAndApplyWrite(t *testing.T) {
	file := func(path, fields string) string { return "storage: {files: [{path: " + path + ", " + fields + "}]}" }
	const flatcarOff, hostsFile = "os: flatcar\nupdates: {strategy: off}\n", "network: {hostsFile: true}\n"
	const ourHosts = member.LocalHosts + "10.0.0.11 a.etcd.test\n"
	for _, test := range []struct {
		cluster, path string
		fields        []string
		want          string
	}{
		{"", member.Hostname, []string{"contents: {inline: rack1-a}"}, "rack1-a\n"},
		{"", member.Hostname, []string{"contents: {source: 'data:,one'}", `contents: {inline: "# mine\ntwo\r\n"}`}, "two\n"},
		{"", member.Hostname, []string{"mode: 0644"}, "a\n"},
		{flatcarOff, member.LocksmithConfig, []string{`append: [{inline: "GROUP=lts\n"}]`}, "REBOOT_STRATEGY=off\nGROUP=lts\n"},
		{flatcarOff, member.LocksmithConfig, []string{"overwrite: true, contents: {inline: SERVER=disabled}"},
			"REBOOT_STRATEGY=off\nSERVER=disabled\n"},
		{flatcarOff, member.LocksmithConfig, []string{`contents: {inline: "REBOOT_STRATEGY=reboot\r\n"}`, "append: [{inline: A=b}]"},
			"REBOOT_STRATEGY=reboot\nA=b\n"},
		{hostsFile, member.Hosts, []string{`append: [{inline: "# mine\n10.0.0.2\tregistry\n"}]`, "append: [{inline: '::2 b'}]"},
			ourHosts + "# mine\n10.0.0.2\tregistry\n::2 b\n"},
		{hostsFile, member.Hosts, []string{`contents: {inline: "127.0.0.1  localhost\n10.0.0.11 a.etcd.test a\n"}`},
			ourHosts + "10.0.0.11 a\n"},
	} {
		var files []string
		for _, fields := range test.fields {
			files = append(files, file(test.path, fields))
		}
		r := withButane(t, test.cluster, files...)
		// checkUserData holds Ignition's result to what apply delivers.
		config := installed(t, checkUserData(t, r))
		appendsAgain := slices.ContainsFunc(config.Storage.Files, func(f types.File) bool { return len(f.Append) > 0 })
		if got := delivered(r)[test.path]; got != test.want || appendsAgain {
			t.Errorf("%q gives\n%s", files, got)
		}
	}
}

func TestTheRestOfAButaneFileIsStillMerged(t *testing.T) {
	const mine = `storage: {files: [{path: /etc/hostname, contents: {inline: b}}, {path: /etc/motd, contents: {inline: c}},
  {path: /etc/hosts, append: [{inline: d}]}, {path: /etc/flatcar/update.conf, mode: 0700}]}`
	// What is left of the two is the same, and Ignition would refuse it twice.
	r := withButane(t, "os: flatcar\n", mine, strings.Replace(mine, "inline: b", "inline: e", 1))
	got := map[string]string{}
	for _, f := range installed(t, checkUserData(t, r)).Storage.Files {
		got[f.Path] = fmt.Sprint(*f.Contents.Source, " ", len(f.Append))
		if f.Path == member.LocksmithConfig && *f.Mode != 0o600 {
			t.Errorf("update.conf has the mode %o", *f.Mode)
		}
	}
	if got["/etc/motd"] != "c 0" || got[member.Hostname] != "e\n 0" || got[member.Hosts] != " 1" {
		t.Errorf("got %q, %q and %q", got["/etc/motd"], got[member.Hostname], got[member.Hosts])
	}
}

func TestFlatcarsUpdateSettingsSurviveTheShellThatReadsThem(t *testing.T) {
	netlab.Need(t, "bash")
	r := withButane(t, "os: flatcar\nupdates: {flatcar: {group: lts, server: 'https://[fd00::1]/~a/v1/update/'}}\n")
	script := delivered(r)[member.LocksmithConfig] + `echo "$REBOOT_STRATEGY $GROUP $SERVER"`
	if got := must.Get(exec.Command("bash", "-c", script).Output()); string(got) != "reboot lts https://[fd00::1]/~a/v1/update/\n" {
		t.Errorf("got %s of\n%s", got, script)
	}
}

const timeServers = "ntp: [10.0.0.1, 'fd00::1', ntp.example.com]\n"

func TestTimeServersGoToTheDaemonThatTheImageRuns(t *testing.T) {
	for cluster, want := range map[string]struct{ path, text string }{
		"platform: aws\n":                {member.ChronyConfig, "\nserver fd00::1 iburst\n"},
		"os: flatcar\n":                  {member.TimesyncdConfig, "\n[Time]\nNTP=10.0.0.1 fd00::1 ntp.example.com\n"},
		"os: flatcar\nplatform: aws\n":   {member.NtpdConfig, "\nserver ntp.example.com iburst\n"},
		"os: flatcar\nplatform: gcp\n":   {member.NtpdConfig, "\nserver 10.0.0.1 iburst\n"},
		"os: flatcar\nplatform: azure\n": {member.ChronyDropIn, "\nserver 10.0.0.1 iburst prefer\n"},
	} {
		r := withButane(t, cluster+timeServers)
		checkUserData(t, r)
		got := delivered(r)[want.path]
		if !strings.HasPrefix(got, member.TimeSignature+"\n") || !strings.Contains(got, want.text) {
			t.Errorf("%s%s is\n%s", cluster, want.path, got)
		}
		if required := Requirements(r.cluster.OS)[want.path]; required.Reload == "" || required.Restart != member.RestartNever {
			t.Errorf("a change to %s requires %+v", want.path, required)
		}
	}
}

func TestChronyReadsItsFiles(t *testing.T) {
	netlab.Need(t, "chronyd")
	for _, cluster := range []string{"", "os: flatcar\nplatform: azure\n"} {
		r, path := withButane(t, cluster+timeServers), filepath.Join(t.TempDir(), "chrony.conf")
		writeFile(t, path, delivered(r)[r.cluster.TimeConfig()])
		// With -p it checks the file, prints its settings and exits.
		got, err := exec.Command("chronyd", "-p", "-f", path).CombinedOutput()
		if err != nil || strings.Count(string(got), "server ") != 3 {
			t.Errorf("%v\n%s", err, got)
		}
	}
}

func TestAMergedConfigMayNotWriteASharedFile(t *testing.T) {
	for _, path := range []string{member.Hostname, member.LocksmithConfig} {
		_, err := withButane(t, "os: flatcar\n", `ignition: {config: {merge: [{inline: '{"ignition": {"version": "3.4.0"}, `+
			`"storage": {"files": [{"path": "`+path+`", "contents": {"source": "data:,a"}}]}}'}]}}`).Files()
		if err == nil || !strings.Contains(err.Error(), path+" clashes") || !strings.Contains(err.Error(), "the Butane file itself") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAButaneMayNotWriteWhatOnlyApplyDelivers(t *testing.T) {
	auth := filepath.Join(t.TempDir(), "auth.json")
	writeFile(t, auth, `{"auths": {"registry.test": {"auth": "YTpi"}}}`)
	const etcd = "etcd: {image: 'registry.test/etcd:v3.6.17', version: 3.6.17, pull: {auth: %s}}\n"
	for _, system := range []string{"os: fcos\n", "os: flatcar\n"} {
		cluster := system + "agent: {}\n" + fmt.Sprintf(etcd, auth)
		plain := withButane(t, cluster)
		machine := must.Get(plain.Machine(plain.cluster.Members[0]))
		butanes := map[string]string{}
		for _, file := range machine.Files {
			butanes[file.Path] = "storage: {files: [{path: " + file.Path + ", contents: {inline: mine}}]}"
		}
		for _, unit := range machine.Units {
			butanes[member.UnitDir+unit.Name] = "systemd: {units: [{name: " + unit.Name + ", contents: '[Unit]'}]}"
		}
		for path, butane := range butanes {
			if path == member.Hostname || path == member.LocksmithConfig {
				continue
			}
			r := withButane(t, cluster, butane)
			_, err := r.Files()
			for _, err := range []error{err, r.CheckButane(r.cluster.Members[0])} {
				if err == nil || !strings.Contains(err.Error(), path+" clashes") {
					t.Errorf("%s: got %v", path, err)
				}
			}
		}
	}
}

// Every commit removes that unit, with or without a static network.
func TestAButaneMayNotNameTheUnitThatRollsANetworkBack(t *testing.T) {
	_, err := withButane(t, "", "systemd: {units: [{name: etcd-network-rollback.service, contents: '[Unit]'}]}").Files()
	if err == nil || !strings.Contains(err.Error(), "etcd-network-rollback.service clashes") {
		t.Errorf("got %v", err)
	}
}
