package planner

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestAnUnfinishedRenameRevokesNoCertificateOfTheNewName(t *testing.T) {
	before := config(3, "network: {advertise: ip}")
	after := strings.Replace(before, "name: m1", "name: n1", 1)
	w := installed(t, before)
	w.off("m2", "m3")
	w.machines["n1"], w.report.Members[0].Name = w.machines["m1"], "n1"
	if steps := outline(must.Get(w.plan(after, Options{}))); !strings.HasPrefix(steps, string(DeliverCertificates)+" n1") {
		t.Fatalf("without a quorum, the certificates no longer come before the name: %s", steps)
	}

	c := w.parse(after)
	old, renamed := w.machines["m1"].State, must.Get(Installed(c, c.Members[0], w.keys, spec.Addresses{"n1": c.Members[0].IP})).State
	certificatesFirst, nameFirst := old, old
	certificatesFirst.ServerCert, certificatesFirst.PeerCert, nameFirst.Etcd = renamed.ServerCert, renamed.PeerCert, renamed.Etcd
	for name, state := range map[string]observed.State{"the certificates came first": certificatesFirst, "the name came first": nameFirst} {
		a := NewAccess(c, w.keys, w.record, nil, time.Now())
		a.AddMachine(state)
		due, _ := a.Surplus()
		a.Revoke(due)
		next := NewAccess(c, w.keys, a.Record, a.Refused, time.Now())
		for serial := range certificatesOn(renamed) {
			if next.Refused.Has(serial) {
				t.Errorf("%s: a certificate that n1 serves is revoked", name)
			}
		}
		for serial := range certificatesOn(old) {
			if !next.Refused.Has(serial) {
				t.Errorf("%s: a certificate of m1 still works", name)
			}
		}
	}
}
