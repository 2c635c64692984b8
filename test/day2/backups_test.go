//go:build linux

package day2

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

var verifyBackups = []string{"backup", "verify", file, "--identity", "key.txt", "--max-age", "90s"}

// uploadBackups leaves the agents uploading through whatever comes next.
func uploadBackups(h *history) {
	if h.uploads == "" {
		h.keepCopy()
		if h.store == "" {
			h.store = h.bed.StartStore().Config() + "\n"
		}
		h.uploads = h.store
		h.render()
	}
	if h.risky("apply", file) {
		_ = within(15*time.Second, h.verifyBackups) // the cluster may have no quorum
	}
}

func (h *history) verifyBackups() error {
	if result := h.bed.Operator.Run("etcdgen", verifyBackups...); result.Status != 0 {
		return fmt.Errorf("backup verify says: %s", result.Stderr)
	}
	return nil
}

func restoreFromStore(h *history) {
	if h.uploads == "" {
		uploadBackups(h)
	}
	h.risky(h.restoreFrom(file, "--from", testbed.StoreURL, "--identity", "key.txt")...)
}

// checkBackups comes once the cluster is healthy. A member that was replaced gets its agent from apply.
func (h *history) checkBackups() {
	if h.uploads == "" {
		return
	}
	h.require(backupsRestore, within(testbed.Patience, func() error {
		h.etcdgen("apply", file)
		return within(20*time.Second, h.verifyBackups)
	}))
}

// rewind has a key of its own, since it is meant to undo writes and the clients' history may lose none.
func rewind(h *history) {
	const key = "rewound"
	h.makeWhole()
	m := h.anyMember()
	var revision int64
	err := m.Ask(func(ctx context.Context, client *clientv3.Client) error {
		reply, err := client.Put(ctx, key, "as it was")
		if err == nil {
			revision = reply.Header.Revision
			_, err = client.Delete(ctx, key)
		}
		return err
	})
	if h.oneIn(2) {
		h.powerOff(h.shuffled()[0])
	}
	from := file
	if len(h.copies) > 0 && h.oneIn(2) {
		from = pick(h.dice, h.copies).file()
	}
	if err != nil || !h.risky("rewind", from, "--prefix", key, "--at", fmt.Sprint(revision)) {
		return
	}
	h.heal()
	h.require(rewindPutsBack, within(testbed.Patience, func() error {
		return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Get(ctx, key)
			if err == nil && (reply.Count != 1 || string(reply.Kvs[0].Value) != "as it was") {
				err = fmt.Errorf("etcd has %v", reply.Kvs)
			}
			return err
		})
	}))
}
