//go:build linux

package pitr

import (
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// An uploader whose clock is ahead may have stopped long before the time that it has recorded.
func TestABackupFromTheFutureIsNotCurrent(t *testing.T) {
	catalog := storedCatalog(t, "format-3")
	newest := must.Get(catalog.Choose(t.Context(), Choice{}))
	for age, passes := range map[time.Duration]bool{time.Hour: false, time.Second: true, -2 * time.Minute: true, -9 * time.Hour: false} {
		check := Check{MaxAge: time.Minute, Now: newest.Time.Add(age), Usable: func(etcddb.Info) error { return nil }}
		if err := catalog.Verify(t.Context(), check, func(string) {}); (err == nil) != passes {
			t.Errorf("at the age of %s: %v", age, err)
		}
	}
}
