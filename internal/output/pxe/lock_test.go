package pxe

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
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

func TestDiscoveryDoesNotTakeAMissingLockFileForANewCluster(t *testing.T) {
	var log strings.Builder
	c, config := newSite(t, &log)
	config.Discover = true
	running := must.Get(New(config))
	must.Succeed(t, os.RemoveAll(c.Path("secrets")), os.Remove(c.Path("cluster.lock")))
	if script := running.ask(http.MethodGet, "/ipxe?mac="+c.Members[0].MAC, "").Body.String(); strings.Contains(script, "discover") {
		t.Errorf("a member gets:\n%s", script)
	}
	log.Reset()
	if must.Get(New(config)); !strings.Contains(log.String(), "copy the lock file") {
		t.Error(log.String())
	}
}

// edited reads a copy of c that has a change.
func edited(c *spec.Cluster, change func(*spec.Cluster)) func() (secrets.Store, error) {
	next := *c
	change(&next)
	return func() (secrets.Store, error) { return secrets.Store{Cluster: &next}, nil }
}

func TestAMachineThatWasListedIsNotSuggestedForItsReplacement(t *testing.T) {
	c, config := newSite(t, new(strings.Builder))
	withoutIt := edited(c, func(c *spec.Cluster) { c.Members = c.Members[1:] })
	withIt := config.Read
	config.Discover, config.Read = true, withoutIt
	server, report := must.Get(New(config)), "mac "+c.Members[0].MAC
	waiting := server.ask(http.MethodPost, "/discover", report).Body.String()
	server.config.Read = withIt
	listed := server.ask(http.MethodPost, "/discover", report).Body.String()
	server.config.Read = withoutIt
	if left := server.inventory.Unlisted(server.current().cluster); waiting+listed != "waiting\nlisted\n" || len(left) > 0 {
		t.Errorf("it was told %q, and these are suggested: %v", waiting+listed, left)
	}
}
