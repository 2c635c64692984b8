package executor

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// leaveDeadMember puts a member into the cluster that is down and has left the file.
func leaveDeadMember(f *fake, facts *planner.Facts) {
	dead := health.Member{Name: "m4", ListedAs: "m4", ID: 4, Votes: true, State: health.Unhealthy}
	f.unlisted, facts.Unlisted = []health.Member{dead}, []planner.Unlisted{{Member: dead, Unreachable: errBroken}}
	f.access.Add(credentials.Record{{
		Holder: credentials.Holder{Member: "m4"}, Keys: secrets.FirstKeys, State: credentials.Managed,
		Certificates: map[credentials.Serial]credentials.Date{"04": "9999-01-01"},
	}})
}

// replaceKeys is `certs revoke m2`.
func replaceKeys(f *fake, facts *planner.Facts) {
	n := f.nodes[1]
	f.keys.ReplaceKeys(n.Name, f.access.Record, time.Now())
	f.access.Add(nil)
	n.Want = nil
	must.Succeed(f.t, n.Render(f.keys, f.nodes, false))
	f.on["restart m2"] = func() error {
		updated := must.Get(planner.Installed(n.Cluster, n.Member, f.keys, spec.Addresses{n.Name: n.IP}))
		n.Files, n.State.ServerCert, n.State.PeerCert = updated.Files, updated.State.ServerCert, updated.State.PeerCert
		return nil
	}
}

func TestARunThatPlansAgainStillRevokesTheMembersCertificates(t *testing.T) {
	const client = "clients: [{name: app}]"
	for name, test := range map[string]struct {
		from    string
		prepare func(*fake, *planner.Facts)
	}{
		"of a pruned member":                    {"", leaveDeadMember},
		"of a pruned member, after a client":    {client, leaveDeadMember},
		"that new keys replace":                 {"", replaceKeys},
		"that new keys replace, after a client": {client, replaceKeys},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, plan := planned(t, test.from, option)
			deliverList := func() error {
				for _, n := range f.nodes {
					n.State.Revocations.Listed, n.State.Revocations.OutdatedConnections = f.access.Refused, true
				}
				return nil
			}
			f.on[string(planner.Revoke)], f.on[string(planner.RevokeMembers)] = deliverList, deliverList
			facts := plan.Facts
			test.prepare(f, &facts)
			facts.Report = f.Observe(t.Context())

			// The plan has a file for m3 that is there by the time of its step.
			found := f.nodes[2].Files.Found
			file := found[member.ClusterEnv]
			delete(found, member.ClusterEnv)
			plan = must.Get(planner.New(facts, planner.Options{Prune: true}))
			found[member.ClusterEnv] = file

			due, _ := f.access.Surplus()
			if !slices.ContainsFunc(due, func(e credentials.Entry) bool { return e.Member != "" }) {
				t.Fatal("no member's certificates are due")
			}
			calls, err := f.run(plan)
			left, _ := f.access.Surplus()
			if err != nil || len(left) > 0 || !f.access.Refused.HasAll(due.Serials()) {
				t.Errorf("of %v, %v are not revoked, with the error %v\nafter %s", due.Holders(), left.Holders(), err, calls)
			}
		})
	}
}
