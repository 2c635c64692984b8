package health

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// An oldCluster is one member that etcdgen did not create, while the file's member is off.
type oldCluster struct {
	entry  *observed.Peer
	status *observed.Status
	// unreachable is true if it answers only at the endpoint of etcd.join.
	unreachable bool
}

func (o oldCluster) assess(options string) *Report {
	c := must.Get(spec.Parse("cluster.yaml", []byte("name: test\ndomain: etcd.test\nplatform: vultr\n"+
		"members: [{name: m1, ip: 10.0.0.1}]\n"+
		"etcd: {join: {endpoints: ['https://10.0.0.9:2379'], peerNames: [cp1]}, options: {"+options+"}}")))
	off := Answer{Endpoint: Endpoints(c)[0], Err: errors.New("off")}
	endpoint := Answer{Endpoint: JoinEndpoints(c)[0], Status: o.status, Members: []*observed.Peer{o.entry}, Quorate: true}
	own := endpoint
	own.Endpoint, own.Unlisted = Endpoint{Target: observed.Target{Member: "cp1"}, PeerURLs: o.entry.PeerURLs}, true
	if o.unreachable {
		fail(&own, Contact{}, errors.New("refused"))
	}
	return Assess(c, []Answer{off, endpoint, own}, Evidence{})
}

func TestStatusBeforeAnAdoption(t *testing.T) {
	const gib = 1 << 30
	peer := func(url string) func(*oldCluster) { return func(o *oldCluster) { o.entry.PeerURLs = []string{url} } }
	database := func(size, quota int64) func(*oldCluster) {
		return func(o *oldCluster) { o.status.DBSize, o.status.DBSizeQuota = size, quota }
	}
	runs := func(version string) func(*oldCluster) { return func(o *oldCluster) { o.status.Version = version } }
	for name, test := range map[string]struct {
		spoil                   func(*oldCluster)
		options, fault, warning string
	}{
		"nothing in the way":          {spoil: func(*oldCluster) {}},
		"over the default quota":      {spoil: database(3*gib, 8*gib), fault: "cp1 takes 3.0 GiB", warning: "lower the quota"},
		"over it, with no quota told": {spoil: database(3*gib, 0), fault: "cp1 takes 3.0 GiB"},
		"under the file's quota":      {spoil: database(3*gib, 8*gib), options: fmt.Sprint("quota-backend-bytes: ", 4*gib)},
		"a higher quota":              {spoil: database(gib, 8*gib), warning: "to 8589934592"},
		"a newer series":              {spoil: runs("3.7.4"), fault: "which 3.6.17 cannot join"},
		"a series too old":            {spoil: runs("3.4.30"), fault: "cannot join safely"},
		"an older series":             {spoil: runs("3.5.36"), warning: "upgrades itself to 3.6"},
		"a peer on loopback":          {spoil: peer("https://127.0.0.1:2380"), fault: "etcdctl member update 9 --peer-urls"},
		"a peer on IPv6 loopback":     {spoil: peer("https://[::1]:2380"), fault: "has the peer URL"},
		"a peer on localhost":         {spoil: peer("https://localhost:2380"), fault: "has the peer URL"},
		"a peer on every address":     {spoil: peer("https://0.0.0.0:2380"), fault: "has the peer URL"},
		"a client URL on loopback": {fault: "has the client URL https://127.0.0.1:2379", spoil: func(o *oldCluster) {
			o.entry.ClientURLs, o.unreachable = []string{"https://127.0.0.1:2379"}, true
		}},
	} {
		t.Run(name, func(t *testing.T) {
			o := oldCluster{
				entry: &observed.Peer{
					ID: 9, Name: "cp1", PeerURLs: []string{"https://10.0.0.9:2380"}, ClientURLs: []string{"https://10.0.0.9:2379"},
				},
				status: &observed.Status{ClusterID: 0xc1, MemberID: 9, Leader: 9, Version: "3.6.17"},
			}
			test.spoil(&o)
			report := o.assess(test.options)
			var faults string
			for _, fault := range report.Faults {
				if fault.priority == fixAccess {
					faults += fault.Cause + "; " + fault.Remedy + "\n"
				}
			}
			for _, c := range [][2]string{{faults, test.fault}, {strings.Join(report.Warnings, "\n"), test.warning}} {
				if got, want := c[0], c[1]; !strings.Contains(got, want) || want == "" && got != "" {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}

func TestAMisfitLeavesAClusterHealthy(t *testing.T) {
	c, answers := healthy(t, 3)
	answers[1].Status.DBSize, answers[1].Status.DBSizeQuota = 3<<30, 8<<30
	report := Assess(c, answers, Evidence{})
	const want = "cannot take etcd.options.quota-backend-bytes: the database of m2"
	if !report.Healthy || !strings.Contains(strings.Join(report.Warnings, "\n"), want) {
		t.Errorf("faults %v, warnings %q", report.Faults, report.Warnings)
	}
}
