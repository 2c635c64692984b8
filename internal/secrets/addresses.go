package secrets

import (
	"maps"

	"github.com/etcdgen/etcdgen/internal/spec"
)

// WithRecordedAddresses returns the store with the addresses of the lock file in its cluster.
func (st Store) WithRecordedAddresses() (Store, error) {
	if !st.Cluster.FindsAddresses() {
		return st, nil
	}
	lock, err := st.readLock()
	st.Cluster = st.Cluster.WithAddresses(lock.Addresses)
	return st, err
}

// RecordAddresses replaces the lock file's addresses, and reports whether they were others.
func (st Store) RecordAddresses(found spec.Addresses) (changed bool, err error) {
	err = st.editLock(func(lock *lockFile) error {
		if changed = !maps.Equal(lock.Addresses, found); !changed {
			return nil
		}
		lock.Addresses = found
		return st.beginLock(lock)
	})
	return changed, err
}
