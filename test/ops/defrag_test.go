//go:build linux

package ops

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestDefragDropsHistoryOnlyIfAskedOrFull(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1, "etcd: {options: {quota-backend-bytes: 16777216, backend-batch-limit: 1}}"))
	m, large := c.Machine("etcd-1"), strings.Repeat("x", 1<<20)
	// fill returns the revision of the last write that etcd took.
	var revision int64
	fill := func() int64 {
		c.Eventually("the quota to be reached", func() error {
			for {
				err := m.Ask(func(ctx context.Context, client *clientv3.Client) error {
					reply, err := client.Put(ctx, "key", large)
					if err == nil {
						revision = reply.Header.Revision
					}
					return err
				})
				if errors.Is(err, rpctypes.ErrNoSpace) {
					return nil
				} else if err != nil {
					return err
				}
			}
		})
		return revision
	}
	wantHistory := func(revision int64, want error) {
		t.Helper()
		if err := m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "key", clientv3.WithRev(revision))
			return err
		}); !errors.Is(err, want) {
			t.Fatalf("reading revision %d gives %v, want %v", revision, err, want)
		}
	}

	t.Log("an earlier compaction has left enough unused")
	last := fill()
	must.Succeed(t, m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Compact(ctx, last-2, clientv3.WithCompactPhysical())
		return err
	}))
	c.Expect(0, "defrag FILE --yes", "cleared the alarm NOSPACE")
	wantHistory(last-1, nil)

	t.Log("the cluster is healthy")
	c.Expect(0, "defrag FILE --yes", "defragmented")
	wantHistory(last-1, nil)
	c.Expect(2, "defrag FILE --yes --compact --no-compact")
	c.Expect(0, "defrag FILE --yes --compact", "compacted")
	wantHistory(last-1, rpctypes.ErrCompacted)

	t.Log("the history itself fills the quota")
	// The first rounds still find slack in the file.
	for round, dropped := 0, false; !dropped; round++ {
		if round == 10 {
			t.Fatal("the history is never dropped")
		}
		last = fill()
		c.Run("defrag FILE --yes --no-compact")
		wantHistory(last-1, nil)
		fill()
		dropped = strings.Contains(c.Expect(0, "defrag FILE --yes", "cleared the alarm NOSPACE"), "history is dropped")
		must.Succeed(t, put(m, "key", large))
	}
	wantHistory(last-1, rpctypes.ErrCompacted)
}
