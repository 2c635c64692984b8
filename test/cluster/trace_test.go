//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const (
	hasExisted = "waiting: found no cluster, and one has existed; if it is gone for good, run etcdgen restore"
	database   = "/var/lib/etcd/member/snap/db"
)

// whileStopped runs a shell command between a stop and a start of the member.
func whileStopped(m *testbed.Machine, command string) {
	m.MustRun("sh", "-ec", "systemctl stop etcd-member; "+command+"; systemctl start etcd-member")
}

func waitForCount(bed *testbed.Bed, m *testbed.Machine, text string, count int) {
	bed.Eventually(fmt.Sprintf("%s to log %q %d times", m.Name, text, count), func() error {
		if strings.Count(m.Journal(), text) < count {
			return errors.New("too few")
		}
		return nil
	})
}

// checkHashesOften is the etcd section for a version, with a short period for the corruption check.
func checkHashesOften(version string) string {
	option := "compact-hash-check-time"
	if strings.HasPrefix(version, "3.5.") {
		option = "experimental-" + option
	}
	return "etcd: {version: " + version + ", options: {" + option + ": 300ms}}"
}

func TestALoneMemberChecksItsHashesAndNeverReplacesItsData(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"3.5.36", "3.6.17", "3.7.4"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, embedded(1, checkHashesOften(version)))
			m := bed.Members()[0]
			m.WaitForJournal("finished compaction hash check")

			for i, damage := range []string{"truncate -s 0 " + walDir + "/*.wal", "rm -r " + walDir} {
				whileStopped(m, damage)
				waitForCount(bed, m, hasExisted+"; etcd-1 has earlier data", i+1)
				if !m.Exists(database) {
					t.Fatalf("the database is gone after %s", damage)
				}
			}
			whileStopped(m, "cd /var/lib/etcd; mkdir etcdgen/aside-1; mv member etcdgen/aside-1")
			waitForCount(bed, m, hasExisted, 3)

			whileStopped(m, ": >/var/lib/etcd/etcdgen/hold")
			m.WaitForJournal("this member is on hold, and /var/lib/etcd/etcdgen/hold gives no reason")
			if n := strings.Count(m.Journal(), founding); n != 1 {
				t.Errorf("it founded %d clusters", n)
			}
			whileStopped(m, "rm -r /var/lib/etcd/*")
			bed.WaitForVoters(m)
			checkNoShellErrors(t, m)
		})
	}
}

func TestATraceIsNoConsent(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(2))
	first, second := bed.Machine("etcd-1"), bed.Machine("etcd-2")
	countRounds(first)
	testbed.Wipe(first)
	whileStopped(second, "rm "+walDir+"/*.wal")
	testbed.PowerOn(first)
	checkWaits(t, bed, first, hasExisted, "etcd-2 has earlier data")

	testbed.Wipe(first)
	first.ProvisionRelease1()
	testbed.PowerOn(first)
	checkWaits(t, bed, first, noConsent, "etcd-2 has another member list")
}

var nextTry = regexp.MustCompile(`waiting: etcd failed to join, next try in (\d+) s`)

func TestADamagedMemberJoinsOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, embedded(3, checkHashesOften("3.6.17")))
	first, second, third := three(bed)
	ask := func(what string, f func(context.Context, *clientv3.Client) error) {
		bed.Eventually(what, func() error { return first.Ask(f) })
	}
	compact := func() {
		ask("a compaction", func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Put(ctx, "key", "value")
			if err == nil {
				_, err = client.Compact(ctx, reply.Header.Revision, clientv3.WithCompactPhysical())
			}
			return err
		})
	}
	compact()

	const env = "/etc/etcd/etcd.env"
	good := third.ReadFile(env)
	third.WriteFile(env, good+"ETCD_PEER_CERT_ALLOWED_CN=other\n", 0o644)
	whileStopped(third, "rm "+walDir+"/*.wal")
	third.WaitForJournal("waiting: etcd failed to join, next try in 2 s", "cannot fetch cluster info")
	if !third.Exists("/var/lib/etcd/etcdgen/earlier/snap/db") {
		t.Error("the old database was not kept")
	}
	third.WriteFile(env, strings.ReplaceAll(good, "3.6.17", "3.5.36"), 0o644)
	third.WaitForJournal("waiting: etcd failed to join", "incompatible with current running cluster")
	if ids := memberIDs(bed, first); len(ids) != 2 {
		t.Errorf("a member that pauses keeps its entry: %v", ids)
	}
	for i, match := range nextTry.FindAllStringSubmatch(third.Journal(), -1) {
		if match[1] != fmt.Sprint(2<<i) {
			t.Errorf("pause %d is %s s", i+1, match[1])
		}
	}
	for line := range strings.Lines(third.Journal()) {
		if nextTry.MatchString(line) {
			t.Log(line)
		}
	}

	third.WriteFile(env, good, 0o644)
	third.MustRun("systemctl", "restart", "etcd-member")
	bed.WaitForVoters(first, second, third)

	t.Log("the corruption check covers the member that has joined, and raises no alarm")
	checks := func() int {
		return strings.Count(first.Journal()+second.Journal()+third.Journal(), "successfully checked hash on whole cluster")
	}
	before := checks()
	bed.Eventually("a check of all members", func() error {
		if compact(); checks() == before {
			return errors.New("none yet")
		}
		return nil
	})
	ask("no alarm", func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.AlarmList(ctx)
		if err == nil && len(reply.Alarms) > 0 {
			t.Errorf("alarms: %v", reply.Alarms)
		}
		return err
	})

	ask("authentication", func(ctx context.Context, client *clientv3.Client) error {
		// Enabling it fails unless these have taken effect, on this try or an earlier one.
		_, _ = client.UserAddWithOptions(ctx, "root", "", &clientv3.UserAddOptions{NoPassword: true})
		_, _ = client.UserGrantRole(ctx, "root", "root")
		_, err := client.AuthEnable(ctx)
		return err
	})
	whileStopped(third, "rm "+walDir+"/*.wal")
	third.WaitForJournal("waiting: member remove failed:", "user name not found")
	if !third.Exists(database) {
		t.Error("the database was moved though no cluster has accepted the member")
	}
	voted := strings.Count(second.Journal(), "this member is a voter")
	second.MustRun("systemctl", "restart", "etcd-promote")
	bed.Eventually("a voter to know that it is one", func() error {
		if strings.Count(second.Journal(), "this member is a voter") == voted {
			return errors.New("it does not")
		}
		return nil
	})
	checkNoShellErrors(t, first, second, third)
}

func TestAWrongClockNeverCostsTheNewestBackups(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t, testbed.Config(1, "backups: {every: 24h, keep: 2}"))
	m := bed.Members()[0]
	const dir = "/var/lib/etcd/backups/"
	name := func(year string) string { return year + "0101T000000Z" }
	backUp := func(year string, wantYears ...string) {
		t.Helper()
		m.Hook("date", "echo "+name(year))
		m.MustRun("systemctl", "start", "etcd-backup.service")
		m.WaitForJournal("saved " + dir + name(year))
		var years []string
		for _, path := range must.Get(filepath.Glob(m.Path(dir + "*"))) {
			years = append(years, filepath.Base(path)[:4])
		}
		if !slices.Equal(years, wantYears) {
			t.Fatalf("after a backup in %s, those of %v are left; want %v", year, years, wantYears)
		}
	}
	backUp("2099", "2099")
	backUp("2030", "2030", "2099")
	backUp("1970", "1970", "2030")
	m.Remove(dir + name("1970") + ".db")
	backUp("2031", "2030", "2031")
	// One that the script has no record of, as release 1 left them.
	m.WriteFile(dir+name("2098")+".db", "", 0o600)
	backUp("2029", "2029", "2031")
}
