package fleet

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestIdentify(t *testing.T) {
	c, err := spec.Parse("cluster.yaml",
		[]byte("name: prod\ndomain: etcd.test\nplatform: aws\nmembers: [{name: a}, {name: b}]"))
	if err != nil {
		t.Fatal(err)
	}
	s, others := must.Get(secrets.New(c, time.Now())), must.Get(secrets.New(c, time.Now()))
	ours, other := string(s.Bundle()), string(others.Bundle())
	const url = "https://a.etcd.test:2380"
	for name, test := range map[string]struct {
		name, url, ca, cluster, recorded string
		data                             bool
		refusal                          string
	}{
		"the member":                     {name: "a", url: url, ca: ours, data: true},
		"during a rotation":              {name: "a", url: url, ca: other + ours, data: true},
		"at its old URL":                 {name: "a", url: "https://old:1", ca: ours, data: true},
		"under its old name":             {name: "z", url: url, ca: ours, data: true},
		"waiting for keys":               {name: "a", url: url, cluster: "prod"},
		"booted from a config too old":   {name: "a", url: url, ca: other},
		"reinstalled with an earlier CA": {name: "a", url: url, ca: other, data: true, recorded: s.Hash()},
		"rotated by a later checkout": {
			name: "a", url: url, ca: other, data: true, recorded: others.Hash(), refusal: "current secrets",
		},
		"another member":                  {name: "b", ca: ours, refusal: "the machine of b"},
		"a stranger":                      {name: "z", ca: other, refusal: "the machine of z"},
		"its namesake in another cluster": {name: "a", url: url, ca: other, data: true, refusal: "trusts another CA"},
		"an empty namesake": {
			name: "a", url: "https://a.staging.test:2380", ca: other, refusal: "trusts another CA",
		},
		"a namesake waiting for keys": {name: "a", url: url, cluster: "staging", refusal: "the cluster staging"},
		"an installer":                {refusal: "still being installed"},
	} {
		t.Run(name, func(t *testing.T) {
			err := identify(c, s, c.Members[0], observed.State{
				Etcd:      member.Env{"ETCD_NAME": test.name, "ETCD_INITIAL_ADVERTISE_PEER_URLS": test.url},
				Installed: member.Env{"CLUSTER": test.cluster}, CA: test.ca, HasData: test.data,
				Record: member.Record{Secrets: test.recorded},
			}, "host")
			if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
				t.Fatalf("got %v, want %q", err, test.refusal)
			}
			if _, stopsAll := errors.AsType[wrongMachine](err); stopsAll != (err != nil && test.name != "") {
				t.Errorf("stops the whole run: %t", stopsAll)
			}
		})
	}
}
