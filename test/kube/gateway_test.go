//go:build linux

package kube_test

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/leakguard"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAClientReadsThroughTheGatewayOfItsMachine(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"names on podman": testbed.Config(3, "updates: {strategy: staggered}"),
		"IPv6 without DNS on docker and etcd 3.5": `
name: test
domain: etcd.test
os: flatcar
etcd: {version: 3.5.36, clientPort: 12379}
network: {cidr: "fd00:20::/64", hostsFile: true}
members: [{name: etcd-1, ip: "fd00:20::11"}]
`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := testbed.Start(t, config+"clients: [{name: app, connect: gateway}]\n")
			path := bed.Out("clients", "app", "gateway.bu")
			snippet, err := butane.ParseSnippet(butane.Variant(bed.Cluster.OS), path, []byte(read(t, path)), leakguard.New(nil))
			must.Succeed(t, err)
			must.Succeed(t, snippet.Warnings.Err())
			bed.SetDNS(!bed.Cluster.Network.HostsFile)

			consumer := bed.AddMachine("consumer", "etcd-1")
			consumer.UserData = []byte(snippet.Ignition())
			testbed.PowerOn(consumer)
			if bed.Cluster.Platform == "vultr" { // where nothing but a member's own script sets it
				consumer.Net.IP("addr add " + consumer.IP.String() + "/24 dev eth1")
			}
			etcdctl := func(script string) func() error {
				return succeeds(consumer, "bash", "-c", fmt.Sprintf(`. %s && etcdctl() { %s "$@"; } && %s`,
					bed.Out("clients", "app", "etcdctl.env"), testbed.Program("etcdctl", "3.6"), script))
			}
			const reads = `[[ $ETCDCTL_ENDPOINTS = https://127.0.0.1:* && $(etcdctl get --print-value-only greeting) = hello ]]`
			bed.Eventually("a write through the gateway", etcdctl("etcdctl put greeting hello"))
			bed.Eventually("a read", etcdctl(reads))

			if conn, err := bed.Operator.DialContext(t.Context(), "tcp",
				net.JoinHostPort(consumer.IP.String(), "23790")); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("the gateway should refuse other machines, but gave %v, %v", conn, err)
			}
			if members := bed.Members(); len(members) > 1 {
				members[0].MustRun("systemctl", "stop", "etcd-member")
				for range members {
					bed.Eventually("a read with a member down", etcdctl(reads))
				}
			}
		})
	}
}
