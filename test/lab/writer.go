//go:build lab

package lab

import (
	"context"
	"errors"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/writecheck"
)

// A writer keeps writing to a cluster, slowly enough for emulated members.
type writer struct {
	*writecheck.Writer
	cluster *cluster
}

// startWriter returns once writes are being acknowledged.
func (c *cluster) startWriter(t *testing.T, guests ...*guest) writer {
	t.Helper()
	w := writer{writecheck.Start(c.client(t, guests...), 500*time.Millisecond), c}
	t.Cleanup(w.Stop)
	w.awaitMore(t)
	return w
}

// awaitMore waits until a write that began after the call is acknowledged.
func (w writer) awaitMore(t *testing.T) {
	t.Helper()
	enough := w.Acknowledged() + 2
	eventually(t, "more writes", func() error {
		if w.Acknowledged() < enough {
			return errors.New("etcd acknowledges none")
		}
		return nil
	})
}

// verify ends the test unless each guest has every write acknowledged so far.
func (w writer) verify(t *testing.T, guests ...*guest) {
	t.Helper()
	for _, g := range guests {
		w.cluster.ask(t, g, "the writes to be read", func(ctx context.Context, client *clientv3.Client) error {
			err := w.Verify(ctx, client)
			if errors.Is(err, writecheck.ErrLost) {
				t.Fatalf("%s: %v", g.name, err)
			}
			return err
		})
	}
}
