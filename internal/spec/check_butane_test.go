package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A butaneCase is a cluster of three, in which all members have one Butane file and a and b may each have another.
type butaneCase struct {
	cluster, all, a, b string
	// want starts with "error" or "warning", and goes on with a part of the only remark. Empty means none.
	want string
}

func (c butaneCase) check(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"all.bu": c.all, "a.bu": c.a, "b.bu": c.b} {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), []byte("version: 1.0.0\n"+text), 0o600))
	}
	cluster, err := Parse(filepath.Join(dir, "c.yaml"), []byte(head+c.cluster+`
sshKeys: [`+clustertest.SSHKey+`]
butane: [all.bu]
members:
- {name: a, ip: 10.0.0.11, mac: "52:54:00:00:00:11", butane: [a.bu]}
- {name: b, ip: 10.0.0.12, mac: "52:54:00:00:00:12", butane: [b.bu]}
- {name: c, ip: 10.0.0.13, mac: "52:54:00:00:00:13"}
`))
	var remarks problem.List
	kind := "error"
	if !remarks.Absorb(err) {
		kind, remarks = "warning", cluster.Warnings
	}
	wantKind, want, _ := strings.Cut(c.want, ": ")
	if len(remarks) != min(len(want), 1) || want != "" && (kind != wantKind || !strings.Contains(remarks.Error(), want)) {
		t.Fatalf("got the %ss:\n%v\nwant %s", kind, remarks, c.want)
	}
	if want != "" && (!strings.HasSuffix(remarks[0].Pos.File, ".bu") || remarks[0].Hint == "") {
		t.Errorf("the remark is not placed in the Butane, or has no remedy: %v", remarks)
	}
}

func checkButaneCases(t *testing.T, cases map[string]butaneCase) {
	for name, c := range cases {
		t.Run(name, c.check)
	}
}

func writes(path, text string) string {
	return fmt.Sprintf("storage: {files: [{path: %s, contents: {inline: %q}}]}\n", path, text)
}

func masking(unit string) string { return "systemd: {units: [{name: " + unit + ", mask: true}]}\n" }

const (
	onFlatcar   = "os: flatcar\n"
	updatesOff  = "updates: {strategy: off}\n"
	bootingLive = "dataDisk: /dev/sdb\npxe: {url: 'http://10.0.0.2', version: '1'}\n"
	together    = "warning: reboot for an update at the same time"
)

// besideWindowOf is a start that lies so far from that of etcdgen's window for a member.
func besideWindowOf(name string, offset time.Duration) (weekday, clock string) {
	hour := RebootHour([]Member{{Name: "a"}, {Name: "b"}, {Name: "c"}}, name)
	at := time.Date(2030, 1, 6, hour, 0, 0, 0, time.UTC).Add(offset) // a Sunday
	return at.Format("Mon"), at.Format("15:04")
}

func TestZincatiSettingsThatLetMembersRebootTogether(t *testing.T) {
	const late, early = "/etc/zincati/config.d/60-mine.toml", "/etc/zincati/config.d/10-mine.toml"
	window := func(weekday, clock string) string {
		return fmt.Sprintf("[[updates.periodic.window]]\ndays = [%q]\nstart_time = %q\nlength_minutes = 30\n", weekday, clock)
	}
	free, otherFree := window(besideWindowOf("a", 5*time.Hour)), window(besideWindowOf("b", 5*time.Hour))
	const immediate = "[updates]\nstrategy = 'immediate'\n"
	checkButaneCases(t, map[string]butaneCase{
		"a shared window":       {all: writes(late, free), want: "warning: all.bu:2:26: this lets a and b reboot"},
		"in an earlier file":    {all: writes(early, free), want: together},
		"as an inline table":    {all: writes(late, `updates.periodic.window = [{days = ["friday"], start_time = "3:00", length_minutes = 9}]`), want: together},
		"a window each":         {a: writes(late, free), b: writes(late, otherFree)},
		"within another's":      {a: writes(late, window(besideWindowOf("c", -20*time.Minute))), want: "warning: lets a and c"},
		"just before another's": {a: writes(late, window(besideWindowOf("c", -30*time.Minute)))},
		"immediate":             {all: writes(late, immediate), want: together},
		"immediate, too early":  {all: writes(early, immediate), want: "warning: has no effect"},
		"turned on again":       {cluster: updatesOff, all: writes(late, "updates.enabled = true"), want: together},
		"turned on for one":     {cluster: updatesOff, a: writes(late, "updates.enabled = true"), want: "warning: strategy is off"},
		"a window while off":    {cluster: updatesOff, all: writes(late, free)},
		"turned off":            {all: writes(late, "[updates]\nenabled = false\n"+free)},
		"a lock server":         {all: writes(late, "[updates]\nstrategy = 'fleet_lock'\n"+free)},
		"masked":                {all: writes(late, free) + masking("zincati.service")},
		"other settings":        {all: writes(late, "[identity]\nrollout_wariness = 0.5\n")},
		"a file it ignores":     {all: writes(late+".off", free)},
		"a live boot":           {cluster: bootingLive, all: writes(late, free)},
		"not TOML":              {all: writes(late, "[updates"), want: "warning: Zincati cannot read"},
		"in a nested config": {all: `ignition: {config: {merge: [{inline: '{"ignition": {"version": "3.4.0"}, "storage":` +
			`{"files": [{"path": "` + late + `", "contents": {"source": "data:,updates.strategy%3D%22immediate%22"}}]}}'}]}}`,
			want: together},
	})
}

func TestLocksmithSettingsThatLetMembersRebootTogether(t *testing.T) {
	conf := func(text string) string { return writes("/etc/flatcar/update.conf", text) }
	window := func(weekday, clock string) string {
		return conf(fmt.Sprintf("LOCKSMITHD_REBOOT_WINDOW_START=\"%s %s\"\n", weekday, clock))
	}
	cases := map[string]butaneCase{
		"a group":             {all: conf("GROUP=lts")},
		"the same strategy":   {all: conf("REBOOT_STRATEGY=reboot\n")},
		"off":                 {all: conf("REBOOT_STRATEGY=off\nREBOOT_WINDOW_START=04:00\n")},
		"a shared window":     {all: window("Thu", "04:00"), want: together},
		"by its older names":  {all: conf("REBOOT_WINDOW_START=04:00\nREBOOT_WINDOW_LENGTH=1h\n"), want: together},
		"a window each":       {a: window(besideWindowOf("a", 3*time.Hour)), b: window(besideWindowOf("b", 3*time.Hour))},
		"longer windows":      {all: conf("LOCKSMITHD_REBOOT_WINDOW_LENGTH=2h\n")},
		"windows of days":     {all: conf("LOCKSMITHD_REBOOT_WINDOW_LENGTH=72h\n"), want: together},
		"no window":           {all: conf("LOCKSMITHD_REBOOT_WINDOW_START=\nLOCKSMITHD_REBOOT_WINDOW_LENGTH=\n"), want: together},
		"turned on again":     {cluster: updatesOff, all: conf("REBOOT_STRATEGY=reboot\n"), want: together},
		"an unreadable start": {all: window("someday", "04:00"), want: "warning: cannot read this reboot window"},
		"etcd-lock":           {all: conf("REBOOT_STRATEGY=etcd-lock\n"), want: "warning: can take no lock"},
		"the same group":      {cluster: "updates: {flatcar: {group: lts}}\n", all: conf("GROUP='lts'\n")},
		"another group": {cluster: "updates: {flatcar: {group: lts}}\n", all: conf("GROUP=beta\n"),
			want: "error: GROUP differs from updates.flatcar.group"},
	}
	for name, c := range cases {
		c.cluster += onFlatcar
		t.Run(name, c.check)
	}
}

func TestButaneThatTakesDockerAway(t *testing.T) {
	const (
		refused, doubted = "error: on Flatcar etcd runs in docker", "warning: on Flatcar etcd runs in docker"
		noExtension      = "storage: {links: [{path: /etc/extensions/docker-flatcar.raw, target: /dev/null}]}\n"
	)
	for name, c := range map[string]butaneCase{
		"masked":                           {all: masking("docker.service"), want: "error: all.bu:2:26: this masks docker.service"},
		"its socket":                       {all: masking("docker.socket"), want: refused},
		"containerd":                       {b: masking("containerd.service"), want: refused},
		"masked by a link":                 {all: "storage: {links: [{path: /etc/systemd/system/docker.service, target: /dev/null}]}", want: refused},
		"its extension":                    {all: noExtension, want: refused},
		"for podman":                       {all: noExtension, a: writes("/etc/flatcar/enabled-sysext.conf", "podman"), want: refused},
		"only disabled":                    {all: "systemd: {units: [{name: docker.service, enabled: false}]}"},
		"only configured":                  {all: writes("/etc/docker/daemon.json", "{}")},
		"for a config that cannot be read": {all: noExtension + "ignition: {config: {merge: [{source: 'https://a.test/b'}]}}", want: doubted},
		"for one's own": {all: "storage: {links: [{path: /etc/extensions/docker-flatcar.raw, target: /dev/null}], " +
			"files: [{path: /etc/extensions/mine.raw, contents: {source: 'https://a.test/b'}}]}", want: doubted},
	} {
		c.cluster = onFlatcar
		t.Run(name, c.check)
	}
	t.Run("on Fedora CoreOS", butaneCase{all: masking("docker.service")}.check)
}

func TestOtherButaneThatWorksAgainstAMember(t *testing.T) {
	const hostsFile = "network: {hostsFile: true}\n"
	dropIn := func(text string) string {
		return fmt.Sprintf("systemd: {units: [{name: etcd-member.service, dropins: [{name: a.conf, contents: %q}]}]}", text)
	}
	checkButaneCases(t, map[string]butaneCase{
		"no network manager": {all: masking("NetworkManager.service"), want: "warning: gives the member its addresses"},
		"no sshd":            {all: masking("sshd.service"), want: "warning: cannot reach the member"},
		"sshd as a service": {cluster: onFlatcar,
			all: "systemd: {units: [{name: sshd.socket, mask: true}, {name: sshd.service, enabled: true}]}"},
		"no core":              {all: "passwd: {users: [{name: core, should_exist: false}]}", want: "warning: deletes the user core"},
		"another user":         {cluster: "ssh: {user: ops}\n", all: "passwd: {users: [{name: core, should_exist: false}]}"},
		"another ExecStart":    {all: dropIn("[Service]\nExecStart=\nExecStart=/bin/true\n"), want: "warning: clears ExecStart="},
		"a harmless drop-in":   {all: dropIn("[Service]\nNice=-5\n")},
		"no time daemon":       {cluster: "ntp: [10.0.0.1]\n", all: masking("chronyd.service"), want: "error: the servers in ntp"},
		"a member on loopback": {all: writes("/etc/hosts", "127.0.1.1 a.etcd.test\n"), want: "warning: another address"},
		"against hostsFile":    {cluster: hostsFile, all: writes("/etc/hosts", "10.0.0.9 A.etcd.test\n"), want: "error: another address"},
		"one host name":        {all: writes("/etc/hostname", "node\n"), want: "warning: several members get this host name"},
		"the advertised name":  {a: writes("/etc/hostname", "a.etcd.test"), want: "warning: whatever DNS says"},
		"no host name":         {all: writes("/etc/hostname", "{{ name }}"), want: "error: is not one host name"},
		"a fetched host name": {all: "storage: {files: [{path: /etc/hostname, contents: {source: 'https://a.test/b'}}]}",
			want: "error: without its text"},
		"against kernelArguments": {cluster: "kernelArguments: [quiet]\n", all: "kernel_arguments: {should_not_exist: [quiet]}",
			want: "error: takes away an argument"},
		"nested kernel arguments": {cluster: onFlatcar + bootingLive, all: `ignition: {config: {merge: [{inline: ` +
			`'{"ignition": {"version": "3.4.0"}, "kernelArguments": {"shouldExist": ["a"]}}'}]}}`, want: "error: live boot"},
	})
}
