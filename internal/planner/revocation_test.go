package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// cutOff has a run end after it has made m2 the second member of the file, and before it has committed that.
func cutOff(file string, more ...string) func(*world) {
	return func(w *world) {
		c := w.parse(file)
		m := c.Members[1]
		n := must.Get(Installed(c, m, w.keys, spec.Addresses{m.Name: m.IP}))
		n.Want, n.Hosts, n.State.Earlier = nil, "", w.machines["m2"].State.Earlier
		n.State.Pending = append(more, member.ServerCert, member.ServerKey, member.PeerCert, member.PeerKey)
		w.machines[m.Name], w.report.Members[1].Name, w.report.Members[1].ListedAs = n, m.Name, m.Name
	}
}

func TestNoRollbackBringsBackCertificatesThatAreRevoked(t *testing.T) {
	const later = "revoke-members m1 m2 m3, " + endAll
	leaked := func(spoils ...func(*world)) func(*world) {
		return func(w *world) {
			w.keys.Revoke(credentials.Holder{Member: "m2"}, time.Now())
			for _, spoil := range spoils {
				spoil(w)
			}
		}
	}
	renamed := strings.Replace(config(3), "name: m2", "name: m9, hostname: m2.etcd.test", 1)
	checkPlans(t, map[string]planCase{
		"new keys": {to: config(3), spoil: leaked(cutOff(config(3))), want: "update m2, " + later},
		"new keys and an option": {
			to: config(3, option), spoil: leaked(cutOff(config(3, option), member.EtcdEnv)), want: rolling + ", " + later,
		},
		"and no restart for that option": {
			to: config(3, option), spoil: leaked(cutOff(config(3, option), member.EtcdEnv), off("m3")),
			left: "a member may still need them",
		},
		"a new name": {
			to: renamed, spoil: cutOff(renamed, member.EtcdEnv),
			want: "update m3, update m1, restart m9, revoke-members m1 m9 m3, end-connections m1 m9 m3",
		},
	})
}

func TestApplySaysWhichCertificatesItCannotRevoke(t *testing.T) {
	const pruned = "remove m4, " + quiet + ", revoke-members m1 m2 m3, " + endAll
	prune, m4 := Options{Prune: true}, credentials.Holder{Member: "m4"}
	withoutNames := func(renewed bool) func(*world) {
		return func(w *world) {
			for i := range w.record {
				w.record[i].Names = nil
			}
			if w.off("m4"); renewed {
				w.must(w.keys.Renew(time.Hour, time.Now()))
			}
		}
	}
	neverStarted := func(isRecorded bool) func(*world) {
		return func(w *world) {
			w.off("m4")
			w.report.Members[3].Name, w.report.Members[3].ListedAs, w.report.Members[3].Votes = "4", "", false
			w.record = w.record.Where(func(e credentials.Entry) bool { return isRecorded || e.Holder != m4 })
		}
	}
	checkPlans(t, map[string]planCase{
		"a member without names": {from: config(4), to: config(3), options: prune, spoil: withoutNames(false), want: pruned},
		"and with another renewal": {
			from: config(4), to: config(3), options: prune, spoil: withoutNames(true), want: pruned, left: "certs rotate",
		},
		"one that never started": {
			from: config(4), to: config(3), options: prune, spoil: neverStarted(true), note: "revoke the member m4",
			want: revokeAll + ", remove 4, " + quiet + ", " + endAll,
		},
		"and is on no record": {
			from: config(4), to: config(3), options: prune, spoil: neverStarted(false), want: "remove 4, " + quiet, left: "certs rotate",
		},
		"a client from before the secrets kept their renewals": {
			from: config(3, "clients: [{name: app}]"), to: config(3), want: revokeAll + ", " + quiet + ", " + endAll,
			spoil: func(w *world) { w.keys.NotBefore = w.keys.NotBefore.Add(time.Hour) }, note: "cannot be revoked",
		},
	})
}
