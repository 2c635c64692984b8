//go:build linux

package certs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/testca"
)

func TestARotationIsCancelledAndThenFinishedFromAnOlderSecretsFile(t *testing.T) {
	t.Parallel()
	c := start(t, testbed.Config(1))
	store, first := c.store(), c.handOut()
	// checkOut returns a function that puts back the secrets and lock files as they are now.
	checkOut := func() func() {
		secrets, lock := testca.Read(t, store.Path()), testca.Read(t, store.LockPath())
		return func() {
			must.Succeed(t, os.WriteFile(store.Path(), secrets, 0o600), os.WriteFile(store.LockPath(), lock, 0o600))
		}
	}
	wantTrusted := func(want int) {
		t.Helper()
		if got := strings.Count(c.Members()[0].ReadFile(member.CACert), "BEGIN CERTIFICATE"); got != want {
			t.Fatalf("the member trusts %d CAs, want %d", got, want)
		}
	}
	const newer = "etcd-1: serves a certificate from a later renewal or rotation"

	t.Log("step 1 is cancelled")
	c.rotate("Step 1 of 3")
	c.etcdgen("apply")
	wantTrusted(2)
	c.etcdgen("certs", "rotate", "--cancel")
	c.etcdgen("apply")
	wantTrusted(1)
	backToCancelled := checkOut()
	must.Succeed(t, os.Rename(store.Path()+".previous", store.Path()))
	c.Expect(1, "apply FILE --yes --allow-older-secrets", "they trust a CA that etcd-1 has dropped")
	backToCancelled()

	t.Log("a checkout from before a renewal, with its own lock file")
	backToFirst := checkOut()
	c.etcdgen("certs", "renew")
	c.etcdgen("apply")
	backToRenewed := checkOut()
	backToFirst()
	c.wantRefusal(newer)
	backToRenewed()

	t.Log("every file after step 1 is lost")
	c.rotate("Step 1 of 3")
	c.etcdgen("apply")
	backToStepOne := checkOut()
	for _, step := range []string{"Step 2 of 3", "Step 3 of 3"} {
		c.rotate(step)
		c.etcdgen("apply")
	}
	trusted := c.Members()[0].ReadFile(member.CACert)
	for _, goBack := range []func(){backToRenewed, backToStepOne} {
		goBack()
		result := c.From.Run("etcdgen", "apply", "cluster.yaml", "--yes", "--allow-older-secrets")
		if result.Status != 1 || c.Members()[0].ReadFile(member.CACert) != trusted {
			t.Fatalf("apply did not refuse secrets that trust the dropped CA: %+v", result)
		}
	}
	c.wantRefusal(newer, "certs renew")
	must.Succeed(t, os.Remove(store.LockPath()))
	c.etcdgen("certs", "renew")
	c.rotate("Step 2 of 3")
	c.rotate("Step 3 of 3")
	c.etcdgen("apply", "--allow-older-secrets")
	wantTrusted(1)
	c.wantAccepted("a client with the last files", c.handOut())
	c.wantShutOut("the first certificate", first.path("client.crt"), first.path("client.key"))
}
