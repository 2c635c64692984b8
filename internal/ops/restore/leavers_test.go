package restore

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/apply"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestThePlanNamesEachLeaverWhoseCertificatesAreOnNoRecord(t *testing.T) {
	c := must.Get(spec.Parse("cluster.yaml", []byte("name: t\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}]")))
	now := time.Now()
	s := must.Get(secrets.New(c, now))
	record := credentials.Record{s.MemberEntry("recorded", now, credentials.Names{Peer: "recorded.etcd.test"})}
	j := &Job{
		records: &apply.Records{Access: planner.NewAccess(c, s, record, nil, now)},
		request: Request{Abandon: []string{"A", "Gone", "recorded", "unheard-of"}},
		report: &health.Report{Members: []health.Member{
			{Name: "a", InFile: true}, {Name: "gone"}, {Name: "blank"}, {Name: "recorded"}, {Name: "old", Old: true},
		}},
	}
	notes := strings.ToLower(strings.Join(j.accessNotes(), "\n"))
	for name, want := range map[string]int{"gone": 1, "blank": 1, "unheard-of": 1, "a": 0, "recorded": 0, "old": 0} {
		if strings.Count(notes, "the certificates of "+name+" are on no record") != want {
			t.Errorf("of %s, the plan says:\n%s", name, notes)
		}
	}
}
