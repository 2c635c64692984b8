package health

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// healthy is what members m1 to mN would answer, with IDs 1 to N and m1 leading.
func healthy(t *testing.T, size int) (*spec.Cluster, []Answer) {
	text := "name: test\ndomain: etcd.test\nplatform: vultr\nupdates: {strategy: staggered}\nmembers:\n"
	for i := 1; i <= size; i++ {
		text += fmt.Sprintf("  - {name: m%d, ip: 10.0.0.%[1]d}\n", i)
	}
	c, err := spec.Parse("cluster.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var list []*observed.Peer
	for i, m := range c.Members {
		list = append(list, &observed.Peer{ID: ID(i + 1), Name: m.Name, PeerURLs: []string{c.PeerURL(m)}})
	}
	var answers []Answer
	for i, endpoint := range Endpoints(c) {
		answers = append(answers, Answer{
			Endpoint: endpoint, LookedUp: true, Addresses: []netip.Addr{c.Members[i].IP}, Members: list, Quorate: true,
			Status: &observed.Status{
				ClusterID: 0xc1, MemberID: ID(i + 1), Leader: 1, RaftIndex: 10,
				RaftAppliedIndex: 10,
			},
		})
	}
	return c, answers
}

func fail(a *Answer, contact Contact, err error) {
	a.Status, a.Members, a.Quorate, a.Contact, a.Err = nil, nil, false, contact, err
}

func TestAssess(t *testing.T) {
	failed := errors.New("failed")
	third := func(contact Contact, err error) func([]Answer) {
		return func(a []Answer) { fail(&a[2], contact, err) }
	}
	leaf := &x509.Certificate{
		NotAfter: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), Issuer: pkix.Name{CommonName: "other CA"},
	}
	const thirdDown = "voter voter unhealthy"
	for name, test := range map[string]struct {
		spoil         func([]Answer)
		states, fault string
		tolerance     int
	}{
		"healthy": {func([]Answer) {}, "voter voter voter", "", 1},
		"refused": {
			third(Contact{DialErr: errors.New("connect: Connection refused")}, failed), thirdDown,
			"10.0.0.3:2379 refuses the connection", 0,
		},
		"silent": {third(Contact{DialErr: context.DeadlineExceeded}, failed), thirdDown, "does not answer", 0},
		"ssh denied": {
			third(Contact{DialErr: &observed.SSHError{Host: "m3", Output: "Permission denied"}}, failed), thirdDown, "ssh agent", 0,
		},
		"never served": {
			third(Contact{Connected: true}, context.DeadlineExceeded), thirdDown,
			"no quorum since it started", 0,
		},
		"expired": {third(Contact{Connected: true, Certificate: leaf,
			CertErr: x509.CertificateInvalidError{Cert: leaf, Reason: x509.Expired}}, failed),
			thirdDown, "expired on 2020-01-02", 0},
		"foreign": {
			third(Contact{Connected: true, Certificate: leaf, CertErr: x509.UnknownAuthorityError{}}, failed),
			thirdDown, `foreign certificate, issued by "other CA"`, 0,
		},
		"distrusts us": {third(Contact{Connected: true, Certificate: leaf},
			errors.New("remote error: tls: unknown certificate authority")),
			thirdDown, "refuses the admin certificate", 0},
		"no record": {
			func(a []Answer) { a[2].Addresses = nil }, "voter voter voter", "m3.etcd.test does not resolve", 1,
		},
		"a second record": {
			func(a []Answer) { a[2].Addresses = append(a[2].Addresses, a[0].Addresses...) }, "voter voter voter",
			"resolves to 10.0.0.1", 1,
		},
		"another member answers": {func(a []Answer) { a[2].Status = a[0].Status }, thirdDown, "leads to m1", 0},
		"no leader": {
			func(a []Answer) { a[2].Status.Leader, a[2].Quorate = 0, false }, thirdDown, "cut off", 0,
		},
		"a leader without quorum": {func(a []Answer) { a[0].Quorate = false }, "unhealthy voter voter", "cut off", 0},
		"two cluster IDs": {
			func(a []Answer) { a[0].Status.ClusterID = 0xc2 }, "unhealthy voter voter",
			"its cluster ID is c2, not c1", 0,
		},
		"two member lists": {
			func(a []Answer) { a[2].Members = a[2].Members[1:] }, "voter voter voter", "another member list", 1,
		},
		"an old peer URL": {
			func(a []Answer) { a[0].Members[1].PeerURLs = []string{"https://old:1"} }, "voter voter voter",
			"is at https://old:1 in the cluster", 1,
		},
		"a learner": {func(a []Answer) {
			a[0].Members[2].IsLearner, a[2].Status.IsLearner, a[2].Members, a[2].Quorate = true, true, nil, false
		}, "voter voter learner", "still a learner", 0},
		"added, never started": {func(a []Answer) {
			a[0].Members[2].IsLearner, a[0].Members[2].Name = true, ""
			fail(&a[2], Contact{}, failed)
		}, "voter voter unjoined", "has not joined", 0},
		"a dead answer with a member's name": {func(a []Answer) {
			for i := range a {
				a[i].Members = append(slices.Clone(a[i].Members), &observed.Peer{
					ID: 0xab, Name: "m3", PeerURLs: []string{"https://old:1"},
				})
			}
		}, "voter voter voter unhealthy", "member remove cluster.yaml ab", 0},
		"corrupt": {func(a []Answer) {
			a[0].Status.Alarms = []observed.Alarm{{Kind: Corrupt, MemberID: 2}}
		}, "voter voter voter", "member reset cluster.yaml m2", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, answers := healthy(t, 3)
			test.spoil(answers)
			report := Assess(c, answers, Evidence{})
			var states []string
			for _, m := range report.Members {
				states = append(states, string(m.State))
			}
			table := fmt.Sprintf("%+v", report)
			if strings.Join(states, " ") != test.states || report.Tolerance != test.tolerance ||
				report.Healthy != (test.fault == "") || !strings.Contains(table, test.fault) {
				t.Errorf("want %s, a tolerance of %d and %q; got\n%s", test.states, test.tolerance, test.fault, table)
			}
		})
	}
}

func TestLagIsBehindTheFurthestMember(t *testing.T) {
	c, answers := healthy(t, 3)
	answers[1].Status.RaftIndex, answers[1].Status.RaftAppliedIndex = 6, 4
	if lag := *Assess(c, answers, Evidence{}).Member("m2").RaftLag; lag != 6 {
		t.Errorf("the lag is %d", lag)
	}
}

func TestQuorumChecks(t *testing.T) {
	for _, test := range []struct {
		size, down           int
		spare, pause, remove bool
	}{
		{1, 0, false, true, false},
		{2, 0, false, true, true},
		{3, 0, true, true, true},
		{3, 1, false, false, false},
		{4, 1, false, false, true},
		{5, 1, true, true, true},
		{5, 2, false, false, false},
	} {
		c, answers := healthy(t, test.size)
		for i := test.size - test.down; i < test.size; i++ {
			fail(&answers[i], Contact{}, errors.New("down"))
		}
		r := Assess(c, answers, Evidence{})
		spare, pause, remove := r.CheckStop("m1"), r.CheckBriefStop("m1"), r.CheckRemoval("m1")
		if (spare == nil) != test.spare || (pause == nil) != test.pause || (remove == nil) != test.remove {
			t.Errorf("%+v: got %v, %v, %v", test, spare, pause, remove)
		}
		if last := c.Members[test.size-1].Name; test.down > 0 &&
			errors.Join(r.CheckStop(last), r.CheckRemoval(last)) != nil {
			t.Errorf("%+v: a member that is down cannot be spared", test)
		}
	}
}
