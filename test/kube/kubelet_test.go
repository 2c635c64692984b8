//go:build linux

package kube_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/moby/spdystream"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

const kubeletPort = 10250

// A kubelet stands in for the one part of the real one that port-forward uses. Its
// pods share the host's loopback.
type kubelet struct {
	host *testbed.Machine
	// lostPod is on a node that no longer serves.
	lostPod atomic.Pointer[string]
}

func (k kubernetes) startKubelet(t *testing.T) *kubelet {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(k.serving.Cert, k.serving.Key)
	must.Succeed(t, err)
	stand := &kubelet{host: k.Operator}
	listener := k.Operator.Net.Listen(fmt.Sprintf("%s:%d", k.Operator.IP, kubeletPort))
	go func() {
		_ = http.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}}), stand)
	}()
	return stand
}

func (k *kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pod, ok := strings.CutPrefix(r.URL.Path, "/portForward/kube-system/")
	if lost := k.lostPod.Load(); !ok || lost != nil && *lost == pod {
		http.NotFound(w, r)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+
		"SPDY/3.1\r\nX-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n")
	session, err := spdystream.NewConnection(conn, true)
	if err != nil {
		return
	}
	// Each connection is a stream for errors, and then one for data.
	var errorStreams sync.Map
	session.Serve(func(stream *spdystream.Stream) {
		id := stream.Headers().Get("requestID")
		if stream.Headers().Get("streamType") == "error" {
			errorStreams.Store(id, stream)
		} else if errs, ok := errorStreams.LoadAndDelete(id); ok {
			defer func() { go k.forward(stream, errs.(*spdystream.Stream)) }()
		}
		_ = stream.SendReply(http.Header{}, false) // the client may have gone
	})
}

// forward reports a broken connection as the real one does, which makes kubectl exit.
func (k *kubelet) forward(data, errs *spdystream.Stream) {
	defer errs.Close()
	defer data.Close()
	conn, err := k.host.DialContext(context.Background(), "tcp", "127.0.0.1:"+data.Headers().Get("port"))
	if err == nil {
		defer conn.Close()
		go func() { _, _ = io.Copy(conn, data) }()
		_, err = io.Copy(data, conn)
	}
	if err != nil {
		fmt.Fprint(errs, err)
	}
}
