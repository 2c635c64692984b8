package day2

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestTheLinearizabilityCheck(t *testing.T) {
	const first, second, third, bump = 0xa, 0xb, 0xc, 1_000_000_000
	// Each operation takes from its time to the next.
	read := func(at time.Duration, value string, cluster uint64, revision int64) operation {
		return operation{key: "k", value: value, called: at, ended: at + 1, cluster: cluster, revision: revision}
	}
	write := func(at time.Duration, value string, cluster uint64, revision int64) operation {
		o := read(at, value, cluster, revision)
		o.write = true
		return o
	}
	type then = []operation
	start := then{write(10, "1", first, 2), write(20, "2", first, 3)}
	toFirstWrite, toSecondWrite := []announcement{{30, 2, false}}, []announcement{{30, 3, false}}
	const noOrder = "no order explains"

	for _, c := range []struct {
		name     string
		then     then
		restores []announcement
		survivor uint64
		want     string
	}{
		{"the last write is read", then{read(40, "2", first, 3)}, nil, first, ""},
		{"a read during a write", then{read(20, "1", first, 2)}, nil, first, ""},
		{"a stale read", then{read(40, "1", first, 2)}, nil, first, noOrder},
		{"a key that is gone", then{read(40, "", first, 3)}, nil, first, noOrder},
		{"a value that nobody wrote", then{read(40, "9", first, 3)}, nil, first, noOrder},
		{"an unanswered write never happens", then{write(30, "3", 0, 0), read(40, "2", first, 3)}, nil, first, ""},
		{"an unanswered write happens late",
			then{write(30, "3", 0, 0), read(40, "2", first, 3), read(50, "3", first, 4)}, nil, first, ""},
		{"an unanswered write is read and then gone",
			then{write(30, "3", 0, 0), read(40, "3", first, 4), read(50, "2", first, 4)}, nil, first, noOrder},
		{"a cluster founded anew", then{read(40, "", second, 1)}, nil, second, "no restore had announced"},
		{
			"a cluster older than its restore", then{read(25, "1", second, bump)}, toFirstWrite, second,
			"no restore had announced",
		},
		{"a restore loses what it said", then{read(40, "1", second, bump)}, toFirstWrite, second, ""},
		{"a restore loses more than it said", then{read(40, "1", second, bump)}, toSecondWrite, second, noOrder},
		{"a restore keeps what it said it would lose", then{read(40, "2", second, bump)}, toFirstWrite, second, noOrder},
		{"a restore finds later writes", then{read(40, "2", second, bump)}, []announcement{{30, 2, true}}, second, ""},
		{"a restore that may find later writes loses earlier ones",
			then{read(40, "", second, bump)}, []announcement{{30, 2, true}}, second, noOrder},
		{"a cancelled restore loses a write", then{read(40, "1", first, 2)}, toFirstWrite, first, noOrder},
		{"one restore makes two clusters",
			then{read(40, "1", second, bump), read(50, "1", third, bump)}, toFirstWrite, third, "no restore had announced"},
		{"the abandoned cluster returns and is reset",
			then{read(40, "2", second, bump), write(50, "3", first, 4), read(60, "2", second, bump)},
			toSecondWrite, second, ""},
		{"the abandoned cluster returns and wins",
			then{write(40, "3", second, bump), read(50, "2", first, 3)}, toSecondWrite, first, "is gone"},
		{"a second restore keeps what the first inherited",
			then{read(40, "2", second, bump), read(60, "2", third, 2*bump)},
			[]announcement{{30, 3, false}, {50, bump, false}}, third, ""},
		{"a second restore loses what the first inherited",
			then{read(40, "2", second, bump), read(60, "", third, 2*bump)},
			[]announcement{{30, 3, false}, {50, bump, false}}, third, noOrder},
		{"a second restore goes back to the first cluster",
			then{write(40, "3", second, bump), read(60, "1", third, 2*bump)},
			[]announcement{{30, 3, false}, {50, 2, false}}, third, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantError(t, checkLinearizable(slices.Concat(start, c.then), c.restores, c.survivor), c.want)
		})
	}
	wantError(t, checkLinearizable(then{write(10, "1", 0, 0)}, nil, first), "no client got an answer")
}

func TestTheCertificateCheck(t *testing.T) {
	type held struct {
		certificate, authorities string
		settled                  bool
	}
	for _, c := range []struct {
		name string
		held []held
		want string
	}{
		{"a rotation", []held{{"a", "old", true}, {"a", "old new", true}, {"b", "old new", true}, {"b", "new", true}}, ""},
		{"step 1 is called off", []held{{"a", "old new", true}, {"a", "old", true}}, ""},
		{"an unfinished change is rolled back", []held{{"b", "new", false}, {"a", "old new", true}}, ""},
		{"an older certificate", []held{{"b", "old new", true}, {"a", "old new", false}}, "an older one"},
		{"a revoked CA", []held{{"b", "new", true}, {"b", "old new", false}}, "trusts the revoked CA old again"},
		{"another checkout's certificate", []held{{"c", "new", true}}, "never issued"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLedger()
			for _, step := range [][2]string{{"a", "old"}, {"a", "old new"}, {"b", "old new"}, {"b", "new"}} {
				l.generation++
				l.rendered([]string{step[0]}, strings.Fields(step[1]))
			}
			var err error
			for _, h := range c.held {
				wantError(t, err, "")
				err = l.observe("etcd-1", h.certificate, strings.Fields(h.authorities), h.settled)
			}
			wantError(t, err, c.want)
		})
	}
}
