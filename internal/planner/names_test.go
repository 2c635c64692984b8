package planner

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Under an earlier release the first certificates are in the machine's user-data, and it serves later ones.
func TestAPrunedMemberWithNoNamesOnRecordLosesTheCertificatesOfEveryRenewal(t *testing.T) {
	for _, settings := range []string{
		"", "network: {advertise: ip}", "certs: {extraNames: [a.test, 192.0.2.1, b.test, '2001:db8::1']}",
	} {
		w := installed(t, config(3, settings))
		c, pruned, keys, now := w.parse(config(3, settings)), w.parse(config(2, settings)), *w.keys, time.Now()
		var states []observed.State
		for range 3 {
			must.Succeed(t, keys.Renew(c.Certs.Validity, now))
			states = append(states, must.Get(Installed(c, c.Members[2], &keys, spec.Addresses{"m3": c.Members[2].IP})).State)
		}
		served := states[1]
		for format, record := range map[string]credentials.Record{
			"3": nil,
			"5": {{Holder: credentials.Holder{Member: "m3"}, Keys: "0", State: credentials.Managed, Certificates: certificatesOn(served)}},
		} {
			a := NewAccess(pruned, &keys, record, nil, now)
			a.AddMachine(served)
			due, _ := a.Surplus()
			a.Revoke(due)
			for renewal, state := range states {
				for serial := range certificatesOn(state) {
					if !a.Refused.Has(serial) {
						t.Errorf("format %s, with %q: a certificate of renewal %d still works", format, settings, renewal)
					}
				}
			}
		}
	}
}
