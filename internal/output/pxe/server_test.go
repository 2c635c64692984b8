package pxe

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// A pipeListener is a network in memory, on which a test's clock can be false.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

const imageSize = 1 << 20

// connect starts a server that has the asset "image", and sends it text.
func connect(t *testing.T, text string) net.Conn {
	c, err := spec.Load("../../../examples/pxe-live.yaml")
	must.Succeed(t, err)
	c.File = filepath.Join(t.TempDir(), "cluster.yaml")
	store, assets := secrets.Store{Cluster: c}, t.TempDir()
	_, err = project.Render(store, "", time.Now())
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(filepath.Join(assets, "image"), make([]byte, imageSize), 0o600))
	server, err := New(Config{Read: func() (secrets.Store, error) { return store, nil },
		Assets: assets, Log: io.Discard, Now: time.Now})
	must.Succeed(t, err)

	listener, done := make(pipeListener), make(chan error)
	go func() { done <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { must.Succeed(t, <-done) })
	client, conn := net.Pipe()
	listener <- conn
	if text != "" {
		_, err = io.WriteString(client, text)
		must.Succeed(t, err)
	}
	return client
}

const getImage = "GET /assets/image HTTP/1.1\r\nHost: boot\r\n\r\n"

func TestAClientThatStallsIsDropped(t *testing.T) {
	for name, text := range map[string]string{
		"before its request":    "",
		"in its request":        "GET /boot.ipxe HTTP/1.1\r\n",
		"in a body":             "POST /boot.ipxe HTTP/1.1\r\nHost: boot\r\nContent-Length: 9\r\n\r\n",
		"in taking an asset up": getImage,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := connect(t, text)
				time.Sleep(2 * time.Minute)
				if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
					t.Errorf("the connection is still open: %v", err)
				}
			})
		})
	}
}

func TestASlowDownloadMayLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := connect(t, getImage)
		for got := 0; got < imageSize; time.Sleep(10 * time.Second) {
			n, err := client.Read(make([]byte, 64<<10))
			must.Succeed(t, err)
			got += n
		}
	})
}
