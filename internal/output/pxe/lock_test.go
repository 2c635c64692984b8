package pxe

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestABootServerWithoutTheSecretsAsksForTheLockFile(t *testing.T) {
	c, config := newSite(t, new(strings.Builder))
	must.Succeed(t, os.RemoveAll(c.Path("secrets")))
	must.Get(New(config))

	must.Succeed(t, os.Remove(c.Path("cluster.lock")))
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "copy the lock file") {
		t.Errorf("got %v", err)
	}
}
