package etcdclient

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// httpGet makes one request, on a connection of its own to the target. The caller closes the body.
func httpGet(ctx context.Context, dialer Dialer, target observed.Target, url string, config *tls.Config) (*http.Response, error) {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dialer.Dial(ctx, target) },
		TLSClientConfig:   config,
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}
