package cloud

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// The tests of package metadata run each platform's script against its service.

func TestARequestWithoutItsHeaderIsRefused(t *testing.T) {
	for _, test := range []struct {
		platform, method, path string
		want                   int
	}{
		{"akamai", "GET", "/v1/network", 401},
		{"akamai", "PUT", "/v1/token", 400},
		{"aws", "GET", "/latest/meta-data/local-ipv4", 401},
		{"aws", "PUT", "/latest/api/token", 400},
		{"azure", "GET", "/metadata/instance/network/interface", 401},
		{"gcp", "GET", "/computeMetadata/v1/instance/network-interfaces/0/ip", 401},
		{"oracle", "GET", "/opc/v2/vnics/", 401},
		{"vultr", "GET", "/v1.json", 200},
		{"vultr", "GET", "/latest/user-data", 404},
		{"metal", "GET", "/v1.json", 404},
	} {
		reply := httptest.NewRecorder()
		Handler(test.platform, func(netip.Addr) (Machine, bool) { return Machine{}, true }).
			ServeHTTP(reply, httptest.NewRequest(test.method, test.path, nil))
		if reply.Code != test.want {
			t.Errorf("%+v: got %d", test, reply.Code)
		}
	}
}

func TestAnUnknownCallerGetsNoAnswer(t *testing.T) {
	server := httptest.NewServer(Handler("vultr", func(netip.Addr) (Machine, bool) { return Machine{}, false }))
	defer server.Close()
	if reply, err := http.Get(server.URL + "/v1.json"); err == nil {
		t.Error("it gets", reply.Status)
		must.Succeed(t, reply.Body.Close())
	}
}
