package etcdctl

import (
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Only the member that the proxy chooses is known to serve, and to be of the recorded cluster.
func TestAKeyOrValueNamedLikeACommandGoesToTheChosenMember(t *testing.T) {
	c := must.Get(spec.Parse("cluster.yaml", []byte("name: demo\ndomain: etcd.test\nplatform: vultr\nmembers: [{name: etcd-1}]\n")))
	for line, chosen := range map[string]bool{
		"put endpoint 10.0.0.1": true, "put /jobs/next defrag": true, "user add endpoint": true, "defrag --cluster": true,
		"endpoint health": false, "-w table endpoint status": false, "defrag": false, "move-leader 1": false,
		// etcdctl takes any start of a command's name that no other has.
		"end health": false, "defr": false, "pu endpoint 10.0.0.1": true, "--hex g defrag": true,
		"--user user endpoint health": false, "-wtable --debug endpoint status": false, "--user=a defrag": false,
		"endpoint health --cluster=false": false, "defrag --cluster --cluster=0": false, "defrag --cluster=f --cluster=1": true,
	} {
		if got := Arguments(strings.Fields(line)).endpoints(c); strings.Contains(got, anyMember) != chosen {
			t.Errorf("etcdctl %s goes to %s", line, got)
		}
	}
}
