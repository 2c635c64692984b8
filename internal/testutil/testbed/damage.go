//go:build linux

package testbed

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"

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

func (m *Machine) overwrite(path string, at int, data []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must.Succeed(m.t, err)
	_, err = f.WriteAt(data, int64(at))
	must.Succeed(m.t, err, f.Close())
}
