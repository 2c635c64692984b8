//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed/layout"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	founding   = "founding a new cluster"
	joining    = "joining as a learner"
	voter      = "this member is a voter"
	noMajority = "waiting: no majority of the voters accepts this member"
	noConsent  = "waiting: founding needs an answer from every member"
	notMyName  = "waiting: this member's name must lead to this machine"
	staysOut   = "this member was removed and stays out"

	walDir = "/var/lib/etcd/member/wal"
)

// embedded is [testbed.Config] for members that found and join with nobody present.
func embedded(n int, more ...string) string {
	return testbed.Config(n, append(more, testbed.Embedded)...)
}

// metal is [embedded] without a metadata service, for members etcd-N at the
// private addresses 10+N, in the order given.
func metal(ipv6 bool, members []int, more ...string) string {
	lines := []string{"name: test", "domain: " + testbed.Domain, testbed.Embedded, "members:"}
	for _, n := range members {
		lines = append(lines, fmt.Sprintf("  - {name: etcd-%d, ip: %q}", n, testbed.PrivateIP(10+n, ipv6)))
	}
	return strings.Join(append(lines, more...), "\n") + "\n"
}

func three(bed *testbed.Bed) (first, second, third *testbed.Machine) {
	return bed.Machine("etcd-1"), bed.Machine("etcd-2"), bed.Machine("etcd-3")
}

// memberIDs maps the peer URLs in a member's own list, quorum or not, to their IDs.
func memberIDs(bed *testbed.Bed, m *testbed.Machine) map[string]uint64 {
	ids := map[string]uint64{}
	bed.Eventually("the member list of "+m.Name, func() error {
		return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			list, err := client.MemberList(ctx, clientv3.WithSerializable())
			if err != nil {
				return err
			}
			for _, member := range list.Members {
				ids[member.PeerURLs[0]] = member.ID
			}
			return nil
		})
	})
	return ids
}

func peerURL(m *testbed.Machine) string { return strings.Replace(m.ClientURL(), ":2379", ":2380", 1) }

// removeMember does what an operator would, through another member.
func removeMember(bed *testbed.Bed, gone, through *testbed.Machine) {
	bed.Eventually("the removal of "+gone.Name, func() error {
		id, listed := memberIDs(bed, through)[peerURL(gone)]
		if !listed {
			return nil
		}
		return through.Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.MemberRemove(ctx, id)
			return errors.Join(err, errors.New("not seen yet"))
		})
	})
}

var published = regexp.MustCompile(`published local member.*"cluster-id":"(\w+)"`)

// checkOneCluster fails unless all the members that ever served, on any boot of
// these machines, did so in one and the same cluster.
func checkOneCluster(t testing.TB, machines ...*testbed.Machine) {
	t.Helper()
	clusters := map[string]string{}
	for _, m := range machines {
		for _, match := range published.FindAllStringSubmatch(m.AllJournals(), -1) {
			clusters[match[1]] = m.Name
		}
	}
	if len(clusters) != 1 {
		t.Fatalf("want one cluster, got %v", clusters)
	}
}

var shellError = regexp.MustCompile(`(?m)^.*(: line \d+: |jq: error|parse error).*`)

func checkNoShellErrors(t *testing.T, machines ...*testbed.Machine) {
	t.Helper()
	for _, m := range machines {
		if line := shellError.FindString(m.AllJournals()); line != "" {
			t.Errorf("%s: %s", m.Name, line)
		}
	}
}

// checkWaits waits for the message, and then watches the machine go on waiting.
// Each round begins with a question to its own bootstrap listener, which a hook counts.
func checkWaits(t *testing.T, bed *testbed.Bed, m *testbed.Machine, message ...string) {
	t.Helper()
	m.WaitForJournal(message...)
	m.WriteFile("/run/rounds", "", 0o644)
	bed.Eventually(m.Name+" to go on waiting", func() error {
		if strings.Contains(m.Journal(), founding) || m.Exists(walDir) {
			t.Fatalf("%s started etcd", m.Name)
		}
		if len(m.ReadFile("/run/rounds")) < 3 {
			return errors.New("too few rounds")
		}
		return nil
	})
}

// countRounds must come before the boot that [checkWaits] is to watch.
func countRounds(machines ...*testbed.Machine) {
	for _, m := range machines {
		m.Hook("getent", `[[ $ETCD_INITIAL_ADVERTISE_PEER_URLS = *"$2"* ]] && printf . >>/run/rounds; real "$@"`)
	}
}

// watchLiving returns a check that the machine's etcd has neither stopped nor
// seen its member list change since the call.
func watchLiving(t *testing.T, bed *testbed.Bed, m *testbed.Machine) (check func()) {
	state := func() string {
		return m.MustRun("systemctl", "show", "-p", "ActiveState,InvocationID", "etcd-member")
	}
	before, ids := state(), memberIDs(bed, m)
	return func() {
		t.Helper()
		if after := state(); after != before {
			t.Errorf("%s was\n%sand is\n%s", m.Name, before, after)
		}
		if after := memberIDs(bed, m); !maps.Equal(after, ids) {
			t.Errorf("the members on %s were %v and are %v", m.Name, ids, after)
		}
	}
}

func waitForFile(bed *testbed.Bed, m *testbed.Machine, path string) {
	bed.Eventually(path+" on "+m.Name, func() error {
		if !m.Exists(path) {
			return errors.New("it is not there")
		}
		return nil
	})
}

func waitForUnit(bed *testbed.Bed, m *testbed.Machine, state string) {
	bed.Eventually("etcd-member on "+m.Name+" to be "+state, func() error {
		if got := strings.TrimSpace(m.Run("systemctl", "is-active", "etcd-member").Stdout); got != state {
			return errors.New("it is " + got)
		}
		return nil
	})
}

// A step is a call of a program with some text among its arguments.
type step struct {
	name, program, argument string
	// done says that the call takes effect, though its caller never learns so.
	done bool
}

// pauseAt makes the machine stand still at a step. It returns a wait for that
// moment, and a way to let the machine go on.
func pauseAt(bed *testbed.Bed, m *testbed.Machine, at step) (reached, resume func()) {
	effect := ":"
	if at.done {
		// A request that etcd turns down has not taken effect.
		effect = `reply=$(real "$@"); [[ $1 != -s || $reply = *header* ]] || { echo "$reply"; exit; }`
	}
	m.Hook(at.program, fmt.Sprintf(`if [[ $* = *%q* ]]; then
%s
touch /run/paused
until [[ -e /run/resume ]]; do sleep .2; done
fi
real "$@"`, at.argument, effect))
	return func() { waitForFile(bed, m, "/run/paused") }, func() {
		m.Hook(at.program, "")
		m.WriteFile("/run/resume", "", 0o644)
	}
}

func loggedAt(t testing.TB, m *testbed.Machine, text string) time.Time {
	m.WaitForJournal(text)
	return times(t, m, text)[0]
}

func times(t testing.TB, m *testbed.Machine, text string) (found []time.Time) {
	for line := range strings.Lines(m.Journal()) {
		if strings.Contains(line, text) {
			at, err := time.Parse(layout.JournalTime, strings.Fields(line)[0])
			if err != nil {
				t.Fatal(err)
			}
			found = append(found, at)
		}
	}
	return found
}
