package remote

import (
	"fmt"
	"os"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestTheSeriesOfDataThatWasDowngraded(t *testing.T) {
	m := newMachine(t)
	s, path := m.login(), member.EtcdData+"/snap/db"
	want := func(when string, minor int) {
		t.Helper()
		if got, err := s.DataSeries(t.Context()); err != nil || got.Minor != minor {
			t.Errorf("%s: got %v and %v, want 3.%d", when, got, err, minor)
		}
	}
	want("without a database", 0)
	m.write(path, strings.Repeat("garbage!", 2048))
	want("with a damaged one", 0)

	m.write(path, "")
	db := must.Get(bolt.Open(m.root+path, 0o600, &bolt.Options{NoSync: true}))
	defer db.Close()
	put := func(bucket, key, value string) {
		must.Succeed(t, db.Update(func(tx *bolt.Tx) error {
			return must.Get(tx.CreateBucketIfNotExists([]byte(bucket))).Put([]byte(key), []byte(value))
		}))
	}
	put("key", "a user's", strings.Repeat("clusterVersion3.7.0", 1000))
	// Each is in the other meta page.
	for _, minor := range []int{7, 6, 5} {
		put("cluster", "clusterVersion", fmt.Sprintf("3.%d.0", minor))
		want("after a downgrade", minor)
	}
	for _, bucket := range strings.Fields("alarm auth authRoles authUsers lease members members_removed meta") {
		put(bucket, "small", strings.Repeat("x", os.Getpagesize()/5))
	}
	want("with a root bucket of several pages", 5)
}
