package etcdctl

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestOnlyTheProgramWithThePasswordGetsAConnection(t *testing.T) {
	var dials, reports atomic.Int32
	p := &proxy{
		dial:   func(context.Context, string) (net.Conn, error) { dials.Add(1); return nil, errors.New("down") },
		report: func(string, error) { reports.Add(1) },
	}
	text, stop, err := p.start(t.Context())
	must.Succeed(t, err)
	defer stop()
	right := must.Get(url.Parse(text))
	for i, user := range []*url.Userinfo{nil, url.UserPassword("etcdgen", "wrong"), right.User} {
		client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: right.Host, User: user})}}
		if response, err := client.Get("https://etcd-1.etcd.test:2379"); err == nil {
			t.Fatal("got a response", response.Body.Close())
		}
		if want := int32(i / 2); dials.Load() != want || reports.Load() != want {
			t.Errorf("after login %d: %d dials and %d reports", i, dials.Load(), reports.Load())
		}
	}
}
