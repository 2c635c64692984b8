package day2

import (
	"maps"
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
		{"only a later cluster shows which restore has failed",
			then{{key: "other", called: 40, ended: 41, cluster: second, revision: bump}, read(60, "2", third, 2*bump)},
			[]announcement{{30, 2, false}, {35, 3, false}, {50, bump, false}}, third, ""},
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

func TestTheAccessCheck(t *testing.T) {
	type clients = map[string]client
	open, limited := clients{"app": {}}, clients{"app": {read: "a/", write: "b/"}}
	withPassword, othersLimited := clients{"app": {write: "a/", hasPassword: true}}, clients{"web": {write: "a/"}}
	// A step is an apply by a checkout. The first one's has rendered the credential.
	type step struct {
		clients               clients
		revocation, authority string
		// isAsked is true if someone has revoked or deleted the holder, and fails if the apply did.
		isAsked, fails bool
	}
	for _, c := range []struct {
		name, holder string
		kind         kind
		steps        []step
		got          access
		want         string
	}{
		{"no limits", "app", clientCertificate, []step{{clients: open}}, fullAccess, ""},
		{"locked out", "app", clientCertificate, []step{{clients: open}}, refused, `"refused"`},
		{"limits", "app", clientCertificate, []step{{clients: limited}}, "r- rw --", ""},
		{"limits that are not in force", "app", clientCertificate, []step{{clients: limited}}, fullAccess, `not "r- rw --"`},
		{"a deleted client", "app", clientCertificate, []step{{clients: open}, {isAsked: true}}, refused, ""},
		{"a deleted client that still connects", "app", clientCertificate,
			[]step{{clients: limited}, {clients: othersLimited, isAsked: true}}, noRights, `not "refused"`},
		{"a revoked password that works", "app", password,
			[]step{{clients: withPassword}, {clients: withPassword, revocation: "1", isAsked: true}}, "rw -- --", `not "refused"`},
		{"a password", "app", password, []step{{clients: withPassword}}, "rw -- --", ""},
		{"a password that outlives its setting", "app", password,
			[]step{{clients: withPassword}, {clients: limited}}, "r- rw --", `not "refused"`},
		{"a nameless certificate with rights", "app", namelessCertificate, []step{{clients: withPassword}}, "rw -- --", `not "-- -- --"`},
		{"a name returns with its old keys", "app", clientCertificate,
			[]step{{clients: open}, {isAsked: true}, {clients: open}}, fullAccess, "is given out again"},
		{"a revocation that nobody asked for", "app", clientCertificate,
			[]step{{clients: open}, {clients: open, revocation: "1"}}, refused, "nobody has revoked"},
		{"a dropped CA that works", "app", clientCertificate,
			[]step{{clients: open}, {clients: open, authority: "new"}}, fullAccess, `not "refused"`},
		{"only another checkout knows of it", "app", clientCertificate, []step{{clients: open, fails: true}, {}}, fullAccess, ""},
		{"a peer", "etcd-1", peerCertificate, []step{{clients: limited}}, fullAccess, ""},
		{"a server with rights", "etcd-1", serverCertificate, []step{{clients: limited}}, fullAccess, `not "-- -- --"`},
		{"a removed member that works", "etcd-2", peerCertificate, []step{{}}, fullAccess, `not "refused"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRoll()
			held := r.add(credential{line: line{holder: c.holder}, kind: c.kind, id: "1"})
			var want map[*credential]access
			var err error
			for i, s := range c.steps {
				wantError(t, err, "")
				r.doom(func(string) bool { return s.isAsked })
				if !s.fails {
					want, err = r.applied(grant{settings{numbers: []int{1}, clients: s.clients},
						map[string]string{c.holder: s.revocation}, []string{s.authority}, map[*credential]bool{held: i == 0}})
				}
			}
			if err == nil {
				err = compareAccess("etcd-1", want, map[*credential]access{held: c.got})
			}
			wantError(t, err, c.want)
		})
	}
}

func TestTheUndoingCheck(t *testing.T) {
	// Each step is who applies, the value in the file, and how it went. Both start with the value 0 in force.
	const undone = "did not know"
	for _, c := range []struct{ name, steps, want string }{
		{"a stale file is applied", "alice 1 ok, bob 0 ok", undone},
		{"a stale file is refused", "alice 1 ok, bob 0 fails", ""},
		{"a stale file fails half-way", "alice 1 ok, bob 0 moves", undone},
		{"a half-way change is undone", "alice 1 moves, bob 0 ok", undone},
		{"a change that never arrived", "alice 1 fails, bob 0 ok", ""},
		{"a stale file has an edit of its own", "alice 1 ok, bob 2 ok", undone},
		{"a stale file brings back what was deleted", "alice - ok, bob 0 ok", undone},
		{"a stale file lacks what was added", "alice - ok, bob - pulls, alice 1 ok, bob - ok", undone},
		{"both make the same edit", "alice 1 ok, bob 1 ok, bob 2 ok", ""},
		{"a revert of one's own", "alice 1 ok, alice 0 ok", ""},
		{"a revert that was begun is finished by the other", "alice 1 ok, alice 0 fails, bob 0 ok", ""},
		{"a revert after a pull", "alice 1 ok, bob - pulls, bob 0 ok", ""},
		{"a pull that is out of date", "alice 1 ok, bob - pulls, alice 2 ok, bob 1 ok", undone},
		{"an overwrite", "alice 1 ok, bob 0 overwrites", ""},
		{"an overwrite is undone", "alice 1 ok, bob 0 overwrites, alice 1 ok", undone},
	} {
		t.Run(c.name, func(t *testing.T) {
			cs, knows := changes{}, map[string]knowledge{"alice": {}}
			var err error
			for step := range strings.SplitSeq("alice 0 ok, bob - pulls, "+c.steps, ", ") {
				wantError(t, err, "")
				words := strings.Fields(step)
				by, value, outcome := words[0], strings.Trim(words[1], "-"), words[2]
				a := attempt{by: by, knows: knows[by], file: facts{}, overwrites: outcome == "overwrites"}
				a.inForce = a.overwrites || outcome == "ok"
				if value != "" {
					a.file["x"] = value
				}
				if outcome == "moves" {
					a.moved = moved(map[string]facts{"etcd-1": {"x": cs["x"].value}}, map[string]facts{"etcd-1": a.file})
				}
				if outcome == "pulls" {
					knows[by] = maps.Clone(knows["alice"])
				} else {
					err = cs.note(a)
				}
			}
			wantError(t, err, c.want)
		})
	}
	if got := moved(nil, map[string]facts{"etcd-1": {"x": "1"}}); got != nil {
		t.Errorf("a member that was not seen before has moved %v", got)
	}
}
