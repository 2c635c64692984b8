//go:build linux

package backup

import (
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

func TestAStaleCheckoutUploadsNothingToARemovedRecipient(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	leaver, successor := c.store.Identity.Recipient().String(), must.Get(age.GenerateX25519Identity()).Recipient().String()
	file, lock := c.base+c.store.Config()+"\n", string(must.Get(os.ReadFile(c.Dir+"/cluster.lock")))
	// A backup job has a client's directory, and often no login.
	const noLogin, job = "ssh: {user: nobody}\n", " --credentials out/test/clients/admin"
	const here, elsewhere = "backup FILE --to " + testbed.StoreURL, "backup FILE --to s3://backups/offsite"
	from := func(file string, status int, line string, texts ...string) {
		t.Helper()
		c.replaceFile("cluster.lock", lock, func() {
			c.replaceFile("cluster.yaml", file, func() {
				if result := c.Run(line); result.Status != status || testbed.Lacks(result.Stderr, texts...) != nil {
					t.Errorf("%s ends with %d, want %d and %q:\n%s%s", line, result.Status, status, texts, result.Stdout, result.Stderr)
				}
			})
		})
	}
	updated := strings.Replace(file, leaver, successor, 1)

	t.Log("an edit of one's own needs no apply first")
	from(updated, 0, elsewhere)

	t.Log("the checkout lacks another setting")
	c.configure("changes: 1s", "changes: 1s\n  retain: 9d")
	from(file, 0, here, "this checkout is behind")

	t.Log("it lacks the recipients")
	c.configure(leaver, successor)
	c.awaitSafe()
	for _, line := range []string{here, elsewhere} {
		from(file, 1, line, "other recipients", "git pull")
		from(file+noLogin, 1, line+job, "other recipients", "git pull")
	}
	from(file, 0, "backup FILE --to saved.db")
	from(updated, 0, here)
	from(updated+noLogin, 0, here+job)

	t.Log("it lacks a move to the job's store too")
	c.configure(leaver, must.Get(age.GenerateX25519Identity()).Recipient().String(), "some/prefix", "offsite")
	c.awaitSafe()
	from(updated+noLogin, 1, elsewhere+job, "other recipients")
}
