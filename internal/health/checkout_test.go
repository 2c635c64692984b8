package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestACheckoutThatIsBehindGetsNoAdviceToApply(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"a member without keys": func(w *world) { w.down(3, func(m *observed.State) { wiped(m); m.ServerCert = "" }) },
		"another peer URL":      func(w *world) { w.answers[0].Members[1].PeerURLs = []string{"https://old:1"} },
		"a member that the file lacks": func(w *world) {
			w.cluster.Members = w.cluster.Members[:2]
			w.answers[2].Member = ""
		},
		"a damaged list": func(w *world) {
			w.Secrets = must.Get(secrets.New(w.cluster, time.Now()))
			w.edit(1, func(m *observed.State) { m.Revocations.Damaged = true })
		},
	} {
		w := newWorld(t, 3)
		spoil(w)
		advises := func(r *Report) bool {
			text := fmt.Sprint(r.Faults, r.Warnings)
			return strings.Contains(text, "etcdgen apply") || strings.Contains(text, "member remove") ||
				slices.ContainsFunc(r.Faults, func(f Fault) bool { return slices.Contains(f.Command, "apply") })
		}
		current := w.assess()
		if !advises(current) {
			t.Errorf("%s: a current checkout is told %v", name, current.Faults)
		}
		w.Behind = &history.Generation{ID: history.ID{Number: 7}, By: "ann@desk"}
		r := w.assess()
		if advises(r) || len(r.Faults) != len(current.Faults) || !strings.Contains(r.Warnings[0], "generation 7, which ann@desk") {
			t.Errorf("%s: got %v and %q", name, r.Faults, r.Warnings)
		}
	}
}

func TestARevocationThatIsNotInForceIsNamed(t *testing.T) {
	serials := credentials.Serials{"A1"}
	inForce := observed.Revocations{Listed: serials, Exists: true, Checked: true}
	for name, test := range map[string]struct {
		// state is that of a client that has left the file, and onM2 the list of one member.
		state credentials.State
		onM2  observed.Revocations
		want  string
	}{
		"in force":              {credentials.Revoked, inForce, ""},
		"by another checkout":   {credentials.Managed, inForce, ""},
		"missed":                {credentials.Revoked, observed.Revocations{Exists: true, Checked: true}, "m2 may accept"},
		"missed, and not known": {credentials.Managed, observed.Revocations{Exists: true, Checked: true}, "m2 may accept"},
		"not read by etcd":      {credentials.Revoked, observed.Revocations{Listed: serials, Exists: true}, "m2 may accept"},
		"no list":               {credentials.Revoked, observed.Revocations{Checked: true}, "m2 refuses every new connection"},
		"not restarted": {
			credentials.Revoked, observed.Revocations{Listed: serials, Exists: true, Checked: true, OutdatedConnections: true},
			"m2 may still have open connections",
		},
	} {
		w := withClientGone(t, test.state, inForce)
		w.edit(2, func(m *observed.State) { m.Revocations = test.onM2 })
		wantWarning(t, name, w, test.want)
	}
	empty := observed.Revocations{Exists: true, Checked: true}
	wantWarning(t, "not applied", withClientGone(t, credentials.Managed, empty), "they still work; run `etcdgen apply")
	wantWarning(t, "undecided", withClientGone(t, credentials.Issued, empty), "certs revoke cluster.yaml gone")
	stale := withClientGone(t, credentials.Managed, empty)
	stale.StaleSecrets = true
	wantWarning(t, "secrets that cannot tell", stale, "secrets are out of date")
}

func withClientGone(t *testing.T, state credentials.State, list observed.Revocations) *world {
	w := newWorld(t, 3)
	w.Secrets = must.Get(secrets.New(w.cluster, time.Now()))
	w.Credentials = credentials.Record{{
		Holder: credentials.Holder{Client: "gone"}, Keys: secrets.FirstKeys, State: state,
		Certificates: map[credentials.Serial]credentials.Date{"A1": ""},
	}}
	for n := range 3 {
		w.edit(n+1, func(m *observed.State) { m.Revocations = list })
	}
	return w
}

func wantWarning(t *testing.T, name string, w *world, want string) {
	t.Helper()
	if got := w.assess().Warnings; len(got) != min(len(want), 1) || !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestBlankMachinesGetNoAdviceToApplyWhenOnlyARestoreHelps(t *testing.T) {
	for blank, want := range map[int]string{1: "apply", 2: "restore"} {
		w := newWorld(t, 3)
		for n := 1; n <= blank; n++ {
			w.down(n, func(m *observed.State) { wiped(m); m.ServerCert = "" })
		}
		var commands []string
		for _, f := range w.assess().Faults {
			if len(f.Command) > 0 {
				commands = append(commands, f.Command[1])
			}
		}
		if !slices.Equal(commands, []string{want}) {
			t.Errorf("with %d blank machines the commands are %q, not %s", blank, commands, want)
		}
	}
}
