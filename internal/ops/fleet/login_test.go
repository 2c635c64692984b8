//go:build linux

package fleet

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

const usualA, usualB = "a.etcd.test", "b.etcd.test"

func (n *fakeNetwork) wantUnreachable(name, cause string) error {
	n.t.Helper()
	m, err := n.Get(name)
	if _, ok := errors.AsType[*UnreachableError](err); !ok || m != nil || !strings.Contains(err.Error(), cause) {
		n.t.Errorf("got %v and %v, want no machine because of %q", m, err, cause)
	}
	if slices.ContainsFunc(n.Reached(), func(m *Machine) bool { return m.Name == name }) {
		n.t.Errorf("%s counts as reached", name)
	}
	return err
}

func TestMembersAtTheirUsualHostsTakeOneLoginEach(t *testing.T) {
	n := newFakeNetwork(t)
	n.options.Interactive = true
	n.put("a", usualA)
	n.put("b", usualB)
	must.Succeed(t, n.logIn(t.Context()))
	n.wantAt("a", usualA)
	n.wantAt("b", usualB)
	if logins := n.count("logins", ""); logins != 2 {
		t.Errorf("ssh ran %d times", logins)
	}
}

func TestAnUnreachableMemberHasNoMachine(t *testing.T) {
	n := newFakeNetwork(t)
	n.options.Interactive = true
	n.put("a", usualA)
	must.Succeed(t, n.logIn(t.Context()))
	n.wantAt("a", usualA)
	if err := n.wantUnreachable("b", usualB+" port 22: No route to host"); !observed.IsAbsent(err) {
		t.Errorf("%v does not count as absent", err)
	}
	_ = n.wantUnreachable("c", "is not in cluster.yaml")
	if n.count("logins", "batch 192.0.2.2") != 1 || n.count("logins", "interactive "+usualB) != 0 {
		t.Error("its address was not tried exactly once, or ssh could ask about a host that does not answer")
	}
}

func TestMembersWhoseNamesLeadNowhereAreFoundAtTheirAddresses(t *testing.T) {
	n := newFakeNetwork(t)
	n.put("a", "192.0.2.1")
	n.put("b", "192.0.2.2")
	// ssh knows this host key under the member's name only.
	n.set("192.0.2.2", "accepts", "*HostKeyAlias="+usualB+" *")
	must.Succeed(t, n.logIn(t.Context()))
	n.wantAt("a", "192.0.2.1")
	n.wantAt("b", "192.0.2.2")
}

func TestAMemberIsFoundWhereAnotherLastSawIt(t *testing.T) {
	for name, host := range map[string]string{"by its peer URL": "b.old.test", "by its connection": "192.0.2.77"} {
		t.Run(name, func(t *testing.T) {
			n := newFakeNetwork(t)
			n.put("a", usualA)
			n.set(usualA, "ask", `[{"name": "b", "peerURLs": ["https://b.old.test:2380"]}]`)
			n.set(usualA, "connections", "0 0 192.0.2.1:2380 192.0.2.77:40000")
			n.put("b", host)
			must.Succeed(t, n.logIn(t.Context()))
			n.wantAt("b", host)
		})
	}
}

func TestARefusedHostKeyIsNotLearnedAtAnotherAddress(t *testing.T) {
	const acceptNew, known = "!(*StrictHostKeyChecking=yes*)", "*"
	for _, accepts := range []string{acceptNew, known} {
		n := newFakeNetwork(t)
		n.put("a", usualA)
		n.set(usualB, "accepts", "nothing")
		n.put("b", "192.0.2.2")
		n.set("192.0.2.2", "accepts", accepts)
		must.Succeed(t, n.logIn(t.Context()))
		if accepts == known {
			// Its name may lead to another machine by now.
			n.wantAt("b", "192.0.2.2")
		} else {
			_ = n.wantUnreachable("b", usualB+": Host key verification failed")
		}
	}
}

func TestAChangedHostKeyIsNotLearnedWhileTheUsualHostIsSilent(t *testing.T) {
	for _, changed := range []bool{true, false} {
		n := newFakeNetwork(t)
		n.options.Interactive = true
		n.put("a", usualA)
		n.put("b", "192.0.2.2")
		n.set("192.0.2.2", "accepts", "!(*StrictHostKeyChecking=yes*)") // accept-new
		if changed {
			n.set("192.0.2.2", "changed", usualB)
		}
		must.Succeed(t, n.logIn(t.Context()))
		if changed {
			_ = n.wantUnreachable("b", "the host key of "+usualB+" has changed")
		} else {
			n.wantAt("b", "192.0.2.2")
		}
	}
}

func TestTheWrongMachineStopsTheRunOnlyAtTheUsualHost(t *testing.T) {
	n := newFakeNetwork(t)
	n.put("a", usualA)
	n.put("a", "192.0.2.2")
	must.Succeed(t, n.logIn(t.Context()))
	_ = n.wantUnreachable("b", "No route to host")
	n.close()

	n.put("a", usualB)
	const cause = usualB + " leads to the machine of a"
	if err := n.logIn(t.Context()); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v", err)
	}
	_ = n.wantUnreachable("b", cause)
}

func TestSSHAsksAboutADeniedKeyOnceAndOnlyOnATerminal(t *testing.T) {
	for name, test := range map[string]struct {
		host, accepts     string
		terminal, reached bool
		asks              int
	}{
		"the user accepts":   {host: usualB, accepts: "interactive *", terminal: true, reached: true, asks: 1},
		"the user refuses":   {host: usualB, accepts: "nothing", terminal: true, asks: 1},
		"fallback host":      {host: "192.0.2.2", accepts: "interactive *", terminal: true, reached: true, asks: 1},
		"no terminal":        {host: usualB, accepts: "interactive *"},
		"fallback, in batch": {host: "192.0.2.2", accepts: "interactive *"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newFakeNetwork(t)
			n.options.Interactive = test.terminal
			n.put("a", usualA)
			n.put("b", test.host)
			n.set(test.host, "accepts", test.accepts)
			must.Succeed(t, n.logIn(t.Context()))
			if asks := n.count("logins", "interactive "+test.host); asks != test.asks {
				t.Errorf("ssh could ask %d times, want %d", asks, test.asks)
			}
			if test.reached {
				n.wantAt("b", test.host)
			} else if err := n.wantUnreachable("b", "Host key verification failed"); observed.IsAbsent(err) {
				t.Error("a machine that answers counts as absent")
			}
		})
	}
}

// switched logs in to b, and then moves its machine from the usual host to its declared address.
func (n *fakeNetwork) switched() *Machine {
	n.put("b", usualB)
	must.Succeed(n.t, n.logIn(n.t.Context()))
	m := n.wantAt("b", usualB)
	must.Succeed(n.t, m.Session.Close(), os.Rename(filepath.Join(n.dir, usualB), filepath.Join(n.dir, "192.0.2.2")))
	return m
}

func TestReconnectFindsTheNewAddressAndTakesTheLockAgain(t *testing.T) {
	n := newFakeNetwork(t)
	m := n.switched()
	n.set("192.0.2.2", "has_switched", "")
	must.Succeed(t, n.Reconnect(t.Context(), m, time.Minute))
	if n.wantAt("b", "192.0.2.2") != m || n.count("192.0.2.2/requests", "lock") != 1 {
		t.Error("the caller's machine does not have the new login, or its lock")
	}
}

func TestAMachineIsUnreachableAfterAFailedReconnect(t *testing.T) {
	for cause, change := range map[string]func(*fakeNetwork){
		"has_switched failed": func(*fakeNetwork) {},
		"ssh to ":             func(n *fakeNetwork) { must.Succeed(t, os.RemoveAll(n.dir+"/192.0.2.2")) },
		"the machine of a":    func(n *fakeNetwork) { n.put("a", "192.0.2.2") },
	} {
		t.Run(cause, func(t *testing.T) {
			n := newFakeNetwork(t)
			m := n.switched()
			change(n)
			if n.Reconnect(t.Context(), m, 0) == nil || m.Refresh(t.Context()) == nil {
				t.Error("the machine can still be used")
			}
			_ = n.wantUnreachable("b", cause)
		})
	}
}

func TestReconnectFindsAMachineThatIsBackAtItsEarlierAddress(t *testing.T) {
	const earlier, declared = "192.0.2.77", "192.0.2.2"
	for name, moves := range map[string][]string{
		"it went back by itself, and its name leads to the new address": {earlier},
		"apply logged in at the new address, and then rolled it back":   {declared, earlier},
	} {
		t.Run(name, func(t *testing.T) {
			n, at := newFakeNetwork(t), usualB
			n.put("b", at)
			n.set(at, "has_switched", "")
			must.Succeed(t, n.logIn(t.Context()))
			m := n.wantAt("b", at)
			m.State.Listen = member.Env{member.PrivateIPVar: earlier}
			for _, to := range moves {
				must.Succeed(t, m.Session.Close(), os.Rename(filepath.Join(n.dir, at), filepath.Join(n.dir, to)))
				must.Succeed(t, n.Reconnect(t.Context(), m, 0))
				n.wantAt("b", to)
				at = to
			}
		})
	}
}
