//go:build linux

package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// etcdctl dials loopback itself and verifies nothing, so it would take any etcd on the operator's machine for the member.
func TestEtcdctlFollowsNoMemberToLoopback(t *testing.T) {
	t.Parallel()
	netlab.Isolated(t)
	url := "https://" + oldName(1) + ":2379"
	a := adoption{origin: origins[1], dir: t.TempDir(), endpoints: []string{url}}
	a.issue(t, a.dir)
	a.cluster = cluster{testbed.New(t, a.config(a.join())).Console()}
	a.SetRecord(oldName(1), testbed.PrivateIP(5, false))
	etcd := a.AddHost("cp1", 5).Command(testbed.Program("etcd", a.series), strings.Fields(fmt.Sprintf(`
		--name cp1 --data-dir /var/lib/old --listen-client-urls https://0.0.0.0:2379 --advertise-client-urls %s,https://localhost:2379
		--client-cert-auth --trusted-ca-file %[2]s/ca.crt --cert-file %[2]s/server.crt --key-file %[2]s/server.key`, url, a.dir))...)
	must.Succeed(t, etcd.Start())
	t.Cleanup(func() {
		_ = etcd.Process.Kill()
		_ = etcd.Wait()
	})
	a.Operator.Hook("etcdctl", `exec `+testbed.Program("etcdctl", "3.6")+` "$@"`)
	etcdctl := "etcdctl FILE --via direct --timeout 3s -- endpoint health --endpoints " + url
	a.Await(0, etcdctl, "is healthy")
	a.Expect(1, etcdctl+" --cluster", "cp1 has the client URL https://localhost:2379", "--endpoints")
}
