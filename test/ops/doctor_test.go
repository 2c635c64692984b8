//go:build linux

package ops

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// findings are `doctor --json` as lines of "member check verdict: detail; remedy".
type findings struct {
	t     testing.TB
	lines []string
}

func (c cluster) doctor(flags string) findings {
	c.T.Helper()
	netlab.Need(c.T, "ping")
	var report struct {
		Passed bool
		Checks []struct{ Name, Member, Verdict, Detail, Remedy string }
	}
	result := c.Run("doctor FILE --json " + flags)
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		c.T.Fatalf("%v\n%s", err, result.Stderr)
	}
	found, status := findings{t: c.T}, 0
	for _, check := range report.Checks {
		found.lines = append(found.lines,
			fmt.Sprintf("%s %s %s: %s; %s", check.Member, check.Name, check.Verdict, check.Detail, check.Remedy))
		if check.Verdict == "fail" {
			status = 3
		}
		if (check.Verdict == "fail" || check.Verdict == "warn") && check.Remedy == "" {
			c.T.Errorf("%+v has no remedy", check)
		}
	}
	if result.Status != status || report.Passed != (status == 0) {
		c.T.Errorf("exit status %d, passed %t", result.Status, report.Passed)
	}
	c.T.Log(strings.Join(found.lines, "\n"))
	return found
}

func (f findings) want(start string, texts ...string) {
	f.t.Helper()
	matches := func(line string) bool { return strings.HasPrefix(line, start) && testbed.Lacks(line, texts...) == nil }
	if !slices.ContainsFunc(f.lines, matches) {
		f.t.Errorf("there is no finding %q with %q", start, texts)
	}
}

// The checks of fsync and of round trips are left out, since a busy test machine may fail them.
func (f findings) wantSoundMachine(name string) {
	f.t.Helper()
	for _, check := range []string{"address", "mtu", "clock", "dns", "firewall", "hold"} {
		f.want(name + " " + check + " pass")
	}
}

func TestDoctorChecksMachinesBeforeThereIsACluster(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "strace")
	bed := testbed.New(t, testbed.Config(3, "os: flatcar"))
	c := cluster{bed.Console()}
	first, second, third := c.three()
	testbed.PowerOn(first, second, third)
	for _, m := range c.Members() {
		m.WaitForJournal("no certificates")
	}
	found := c.doctor("")
	found.wantSoundMachine("etcd-2")
	found.want("etcd-1 etcd warn", "no cluster yet", "etcdgen apply")
	found.want("etcd-1 round-trip", "a round trip to")
	found.want(" drift warn", "etcd-1, etcd-2, etcd-3")

	first.Hook("dd", `exec strace -qq -o /dev/null -e inject=fdatasync:delay_enter=400000 /usr/bin/dd "$@"`)
	first.MustRun("nft", "flush", "ruleset")
	second.Net.IP("link set dev eth1 mtu 1200")
	second.WriteFile(member.HoldFile, "held: by hand\n", 0o644)
	third.Hook("date", `real -d '5 seconds ago' "$@"`)
	third.WriteFile("/etc/hosts", first.IP.String()+" "+second.Host+"\n", 0o644)
	found = c.doctor("")
	found.want("etcd-1 fsync fail", "the disk is slow", "SSD")
	found.want("etcd-1 firewall fail", "port 2379")
	found.want("etcd-1 mtu fail", "do not reach etcd-2, whose MTU is 1200")
	found.want("etcd-2 hold fail", "held: by hand")
	found.want("etcd-3 clock fail", "behind the other members'")
	found.want("etcd-1 clock pass")
	found.want("etcd-3 dns fail", "etcd-2.etcd.test resolves to 10.20.0.11, and etcd-2 is at 10.20.0.12")
	found.want("etcd-1 dns pass")
	if first.Exists(member.DataDir + "/.etcdgen-probe") {
		t.Error("the test file was left behind")
	}
}

func TestDoctorChecksARunningCluster(t *testing.T) {
	t.Parallel()
	const storedKey, storedValue, login = "/private/key-name", "private-value-AAAA", "proxy-password"
	c := start(t, withoutAgents(3, "x-note: private-remark # private-comment",
		"etcd: {options: {warning-apply-duration: 1ns}, pull: {proxy: 'http://me:"+login+"@proxy.test'}}"))
	first, second, third := c.three()
	c.Eventually("a write", func() error { return put(first, storedKey, storedValue) })
	first.WaitForJournal(storedKey)

	// A unit of the user's, with a name that etcdgen's would have if the file had backups.
	first.WriteFile(member.UnitDir+"etcd-backup.service", "[Service]\nType=oneshot\nExecStart=echo private-output\n", 0o644)
	first.MustRun("sh", "-ec", "systemctl daemon-reload; systemctl start etcd-backup.service")
	first.WaitForJournal("private-output")

	found := c.doctor("--bundle bundle.tar.gz")
	found.wantSoundMachine("etcd-1")
	found.want(" etcd pass", "fault tolerance: 1")
	found.want(" hashes pass")
	found.want(" drift pass")
	c.Expect(1, "doctor FILE --bundle cluster.yaml", "exists already")
	bundle := c.From.MustRun("tar", "-xzOf", "bundle.tar.gz")
	must.Succeed(t, testbed.Lacks(bundle, "founding a new cluster", "apply request took too long", "ETCD_NAME=etcd-3", "proxy.test"))
	for _, secret := range []string{"PRIVATE KEY", storedKey, storedValue, login, "private-remark", "private-comment", "private-output"} {
		if strings.Contains(bundle, secret) {
			t.Errorf("the bundle has %q", secret)
		}
	}

	t.Log("a value rots, and a record leads to another member")
	database := member.EtcdData + "/snap/db"
	// In place, since a restart would make etcd find it.
	file := must.Get(os.OpenFile(third.Path(database), os.O_WRONLY, 0))
	for _, at := range regexp.MustCompile(storedValue).FindAllStringIndex(third.ReadFile(database), -1) {
		must.Get(file.WriteAt([]byte("rot"), int64(at[0])))
	}
	must.Succeed(t, file.Close())
	c.SetRecord(second.Host, first.IP)
	found = c.doctor("")
	found.want(" hashes fail", "the hash of etcd-3 differs", "member reset")
	found.want("etcd-1 dns fail", "etcd-2.etcd.test resolves to 10.20.0.11")
	c.SetRecord(second.Host, second.IP)

	t.Log("a database cannot be opened")
	third.MustRun("systemctl", "stop", "etcd-member")
	must.Succeed(t, os.WriteFile(third.Path(database), []byte(strings.Repeat("garbage!", 1<<13)), 0o600))
	third.MustRun("systemctl", "start", "etcd-member")
	third.WaitForJournal("invalid database")
	c.doctor("").want("etcd-3 etcd fail", "corrupt", "member reset")
}
