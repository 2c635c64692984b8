package metadata_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/etcdgen/etcdgen/metadata"
)

// onEveryCloud runs a test for each platform that has a metadata service. A new
// platform without a mock fails here.
func onEveryCloud(t *testing.T, test func(t *testing.T, cloud string)) {
	t.Parallel()
	for _, name := range metadata.Names() {
		if name == "metal" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if mocks[name] == nil {
				t.Fatal("there is no mock of this platform")
			}
			test(t, name)
		})
	}
}

// newCloudMachine has private interfaces that are up and known to the platform.
func newCloudMachine(t *testing.T, cloud string, private ...nic) *machine {
	t.Helper()
	m := newMachine(t, cloud, private...)
	m.lease(private...)
	m.tell(private...)
	return m
}

func TestGoodReply(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		// Private addresses that are not the private network's.
		m.lease(public.with("10.17.0.5/16"), public.with("10.6.3.27/22"), public.with("10.64.0.5/32"))
		equal(t, "file", m.try().finds(first.ip()), "PRIVATE_IP=10.20.0.11\n"+
			"ETCD_LISTEN_CLIENT_URLS=https://10.20.0.11:2379\n"+
			"ETCD_LISTEN_PEER_URLS=https://10.20.0.11:2380\n")
	})
}

func TestNoPrivateNetwork(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		m.try().finds(first.ip()) // its file must not outlive the next attempt
		m.tell()
		m.try().fails("found none", "attach the private network")
	})
}

func TestTwoPrivateNetworksNeedAChoice(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first, second)
		m.try().fails("several", first.ip(), second.ip(), "network.cidr")
		m.try("PRIVATE_CIDR=10.20.0.0/20").finds(first.ip())
		for _, choice := range []string{"PRIVATE_CIDR=172.30.0.0/24", "PRIVATE_INTERFACE=eth2",
			"DECLARED_IP=172.30.0.11"} {
			m.try(choice).finds(second.ip())
		}
		m.try("PRIVATE_CIDR=10.21.0.0/16").fails("10.21.0.0/16", first.ip(), second.ip())
		m.try("PRIVATE_CIDR=10.20.0.0/20", "PRIVATE_INTERFACE=eth2").fails("on eth2")
		m.try("DECLARED_IP=10.20.0.12").fails("need 10.20.0.12")

		// The network that comes up first must not win for that reason.
		m.IP("addr flush dev eth2")
		m.try().fails()
	})
}

func TestSlowStart(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		m.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		attempt := m.start().waitsFor("no answer")
		m.tell(first)
		attempt.finds(first.ip())
	})
}

func TestBadReplies(t *testing.T) {
	const page = "<html><body>" + secret + " is down, ask\n10.20.0.11\n</body></html>"
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		good := mocks[cloud]([]nic{first})
		var redirected atomic.Bool
		for _, bad := range []struct {
			name    string
			service http.Handler
			cause   string
		}{
			{"500", always(500, page), "HTTP 500"},
			{"401", always(401, page), "HTTP 401"},
			{"404", always(404, page), ""},
			{"429 with a good body", rewritten(good, func(string) (int, string) { return 429, "" }), "HTTP 429"},
			{"HTML page", always(200, page), ""},
			{"HTML page after the token", rewritten(good, func(string) (int, string) { return 200, page }), ""},
			{"empty body", always(200, ""), ""},
			{"null", always(200, "null"), ""},
			{"JSON of another shape", always(200, `"`+secret+`"`), ""},
			{"cut short", cutShort(good), "no answer"},
			{"redirect", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				redirected.CompareAndSwap(false, r.URL.Path == "/elsewhere")
				http.Redirect(w, r, "/elsewhere", http.StatusFound)
			}), "HTTP 302"},
		} {
			t.Log(bad.name)
			m.serve(bad.service)
			m.try().fails("no private address: ", bad.cause)
		}
		if redirected.Load() {
			t.Error("the script followed a redirect")
		}
	})
}

func TestValuesThatAreNoAddress(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		for _, value := range []string{secret, "0.0.0.0", "10.20.0.267", "10.20.11", "a[$(mkdir /run/ran)]"} {
			t.Log(value)
			m.serve(rewritten(mocks[cloud]([]nic{first}), func(body string) (int, string) {
				return 200, strings.NewReplacer(first.ip(), value, first.mac, value).Replace(body)
			}))
			m.try().fails("no private address: ")
		}
		if slices.Contains(strings.Fields(m.Run("ls", "/run")), "ran") {
			t.Error("the script ran a part of the reply")
		}
	})
}

func TestPublicAddressNeedsACIDRThatHoldsIt(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first.with("198.51.100.7/24"))
		m.try().fails("198.51.100.7", "10.0.0.0/8")
		m.try("PRIVATE_INTERFACE=eth1").fails("198.51.100.7")
		m.try("DECLARED_IP=198.51.100.7").fails("198.51.100.7")
		m.try("PRIVATE_CIDR=10.20.0.0/20").fails("198.51.100.7")
		m.try("PRIVATE_CIDR=198.51.100.0/24").finds("198.51.100.7")
	})
}

func TestAddressMustBeLocal(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newMachine(t, cloud)
		m.tell(first)
		m.try().fails("no private address: ")
		m.try("DECLARED_IP=" + first.ip()).fails(first.ip())
	})
}

func TestServiceIsNeverGuessedNorProxied(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, cloud string) {
		m := newCloudMachine(t, cloud, first)
		m.write("/run/home/.curlrc", "proxy = 127.0.0.1:9\nverbose\n")
		m.try("HOME=/run/home", "http_proxy=http://127.0.0.1:9", "ALL_PROXY=http://127.0.0.1:9").finds(first.ip())

		attempt := m.try("METADATA_URL=")
		if attempt.finish() == nil || !strings.Contains(attempt.log, "METADATA_URL") ||
			strings.Contains(attempt.log, "curl") {
			t.Errorf("without a URL the script must stop at once:\n%s", attempt.log)
		}
		attempt.wroteNothing()
	})
}

func TestCloudIPv6(t *testing.T) {
	t.Parallel()
	for _, cloud := range []string{"aws", "gcp", "azure", "openstack", "scaleway", "oracle"} {
		t.Run(cloud, func(t *testing.T) {
			t.Parallel()
			m := newCloudMachine(t, cloud, first.with("fd20:0:0:1::b/64"))
			m.lease(first)
			m.try("PRIVATE_CIDR=fd20:0:0:1::/64").finds("fd20:0:0:1::b")
			m.try("DECLARED_IP=fd20:0:0:1::b").finds("fd20:0:0:1::b")
		})
	}
}

func TestSilentServiceTimesOut(t *testing.T) {
	t.Parallel()
	m := newCloudMachine(t, "aws", first)
	m.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	m.try().fails("no answer (curl 28)")
}

func TestAttemptEndsAndLogsACauseOnce(t *testing.T) {
	t.Parallel()
	m := newCloudMachine(t, "vultr")
	attempt := m.start("ATTEMPT_SECONDS=2")
	attempt.fails("found none")
	equal(t, "lines", strconv.Itoa(strings.Count(attempt.log, "\n")), "1")
}

// rewritten changes the status, and the body unless the new one is empty, of a
// service's successful replies to GET.
func rewritten(service http.Handler, change func(body string) (int, string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		service.ServeHTTP(reply, r)
		status, body := reply.Code, reply.Body.String()
		if status == http.StatusOK && r.Method == http.MethodGet {
			var changed string
			if status, changed = change(body); changed != "" {
				body = changed
			}
		}
		always(status, body).ServeHTTP(w, r)
	})
}

// cutShort promises more than the service sends, as when 10.20.0.11 is all that
// arrives of 10.20.0.110.
func cutShort(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", "9999")
		}
		service.ServeHTTP(w, r)
	})
}
