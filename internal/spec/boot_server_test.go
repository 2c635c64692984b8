package spec

import (
	"fmt"
	"strings"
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

func TestAURLNeedsAPortThatExists(t *testing.T) {
	file := func(port string) string {
		return head + strings.Replace(fmt.Sprintf(oneMachine, "", "1", "/dev/sda"), "10.0.0.2", "10.0.0.2:"+port, 1)
	}
	for _, port := range []string{"0", "65536", "80800"} {
		wantEach(t, problemsOf(t, file(port)), "pxe.url: "+port+" is not a port")
		for _, format := range []string{"clientURL", "endpoint", "storeProxy", "proxy", "updateServer"} {
			if _, err := formats[format]("https://a.test:" + port); err == nil {
				t.Errorf("%s takes the port %s", format, port)
			}
		}
	}
	wantEach(t, warningsOf(t, file("65535")))
}

func TestAReleaseOfTheOtherSystemGetsAWarning(t *testing.T) {
	file := func(system, version string) string {
		return head + system + fmt.Sprintf(oneMachine, "", version, "/dev/sda")
	}
	const flatcar = "os: flatcar\n"
	wantEach(t, warningsOf(t, file("", "4593.2.5")), "pxe.version: 4593.2.5 is a release of flatcar, and os is fcos")
	wantEach(t, warningsOf(t, file(flatcar, "44.20260802.3.1")), "is a release of fcos, and os is flatcar")
	wantEach(t, problemsOf(t, file("os: flatcat\n", "4593.2.5")), "is not a choice here")
	wantEach(t, warningsOf(t, file("", "44.20260802.3.1")))
	wantEach(t, warningsOf(t, file(flatcar, "4593.2.5")))
}
