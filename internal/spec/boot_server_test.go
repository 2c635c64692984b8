package spec

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

func TestABootServerThatNoMemberCanReach(t *testing.T) {
	const file = "name: demo\ndomain: etcd.test\nsshKeys: " + clustertest.SSHKey +
		"\nmembers: [{name: a, ip: 10.0.0.11, mac: '52:54:00:aa:00:11'}]" +
		"\npxe: {url: 'http://%s:8080', version: 44.20260802.3.1, installDisk: /dev/disk/by-id/a}"
	for host, want := range map[string][]string{
		"0.0.0.0":   {"cannot reach"},
		"127.0.0.1": {"cannot reach"},
		"[::]":      {"cannot reach"},
		"localhost": {"cannot reach"},
		"10.0.0.11": {"is the address of a"},
		"10.0.0.2":  nil,
		"boot.test": nil,
	} {
		t.Run(host, func(t *testing.T) { wantEach(t, warningsOf(t, fmt.Sprintf(file, host)), want...) })
	}
}
