//go:build linux

package testbed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Database is etcd's file on a member.
const Database = member.EtcdData + "/snap/db"

// Damage overwrites 16 KiB of each of the machine's files that match a pattern, and counts them.
func (m *Machine) Damage(pattern string, at int) int {
	m.t.Helper()
	paths := must.Get(filepath.Glob(m.Path(pattern)))
	for _, path := range paths {
		m.overwrite(path, at, bytes.Repeat([]byte("garbage!"), 2048))
	}
	return len(paths)
}

// Rot replaces a value in a running member's database with another of its length, where no checksum covers
// it. That may not last, since a commit can write a small database anew from memory.
func (m *Machine) Rot(value, with string) {
	m.t.Helper()
	etcd := m.ProcessWithFile(Database)
	if etcd == nil {
		m.t.Fatalf("no process on %s has %s open", m.Name, Database)
	}
	// Otherwise a commit could put other data where the value was found.
	must.Succeed(m.t, etcd.Signal(syscall.SIGSTOP))
	// Quickly, since a leader that stands still for a second is replaced.
	data := must.Get(os.ReadFile(m.Path(Database)))
	for at := 0; ; at += len(value) {
		next := bytes.Index(data[at:], []byte(value))
		if next < 0 {
			break
		}
		at += next
		m.overwrite(m.Path(Database), at, []byte(with))
	}
	must.Succeed(m.t, etcd.Signal(syscall.SIGCONT))
}

// RotKey lets the start of a key's value rot, until the member serves that.
func (m *Machine) RotKey(key, value, with string) {
	m.t.Helper()
	m.bed.Eventually(key+" to change on "+m.Name, func() error {
		m.Rot(value, with)
		time.Sleep(500 * time.Millisecond) // several commits
		return m.Ask(func(ctx context.Context, client *clientv3.Client) error {
			reply, err := client.Get(ctx, key, clientv3.WithSerializable())
			if err != nil || reply.Count > 0 && bytes.HasPrefix(reply.Kvs[0].Value, []byte(with)) {
				return err
			}
			// A read before the key's commit keeps it in etcd's memory until the next write. A lease takes no revision.
			_, err = client.Grant(ctx, 1)
			return errors.Join(errors.New("it has not"), err)
		})
	})
}

// LoseLastWrite leaves a member whose database counts a log entry as applied, and lacks its revision.
func (m *Machine) LoseLastWrite() {
	m.t.Helper()
	m.editDatabase(func(tx *bolt.Tx) error {
		keys := tx.Bucket([]byte("key")).Cursor()
		keys.Last()
		return keys.Delete()
	})
}

// LoseLease leaves a member whose database lacks a lease's grant.
func (m *Machine) LoseLease(id int64) {
	m.t.Helper()
	m.editDatabase(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte("lease")).Delete(binary.BigEndian.AppendUint64(nil, uint64(id)))
	})
}

func (m *Machine) editDatabase(edit func(*bolt.Tx) error) {
	m.t.Helper()
	m.MustRun("systemctl", "stop", "etcd-member")
	db := must.Get(bolt.Open(m.Path(Database), 0o600, &bolt.Options{NoFreelistSync: true}))
	must.Succeed(m.t, db.Update(edit), db.Close())
	m.MustRun("systemctl", "start", "etcd-member")
	m.bed.WaitForVoters(m.bed.Members()...)
}

func (m *Machine) overwrite(path string, at int, data []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must.Succeed(m.t, err)
	_, err = f.WriteAt(data, int64(at))
	must.Succeed(m.t, err, f.Close())
}
