//go:build linux

package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
	"github.com/etcdgen/etcdgen/internal/testutil/teststore"
)

func TestTheCIExampleKeepsItsRecordsInGit(t *testing.T) {
	t.Parallel()
	netlab.Need(t, "git")
	c := start(t, 1)
	script := must.Get(os.ReadFile(filepath.Join(clustertest.Root(), "examples", "ci", "operate")))
	must.Succeed(t, os.WriteFile(filepath.Join(c.Dir, "operate"), script, 0o755))
	shell := func(commands string) testbed.Result {
		return c.Operator.Run("env", "AWS_ACCESS_KEY_ID="+teststore.Keys.AccessKey, "AWS_SECRET_ACCESS_KEY="+teststore.Keys.SecretKey,
			"ETCDGEN_IDENTITY="+c.store.Identity.String(), "GIT_CONFIG_GLOBAL="+c.Dir+"/gitconfig", "bash", "-ec", commands)
	}
	succeed := func(commands string) string {
		t.Helper()
		result := shell(commands)
		if result.Status != 0 {
			t.Fatalf("%s: %+v", commands, result)
		}
		return result.Stdout
	}
	// Each job has a clone of its own, as on a new runner.
	job := func(name string) string {
		return "rm -rf job; git clone -q origin job; ./operate " + name + " job"
	}
	succeed(`git config --global user.name test; git config --global user.email test@example.com
		echo "certs: {encryptTo: [` + c.store.Identity.Recipient().String() + `]}" >>cluster.yaml
		etcdgen render cluster.yaml
		git init -q -b main; git add cluster.yaml cluster.lock s3-ca.crt secrets/*.yaml.age; git commit -qm first
		git clone -q --bare . origin; git remote add origin origin; git fetch -q; git branch -u origin/main`)

	succeed(job("check"))
	succeed(job("renew"))
	if changed := succeed("git -C origin diff --name-only main~2 main~"); changed != "cluster.lock\nsecrets/test.yaml.age\n" {
		t.Errorf("the renewal has pushed %q", changed)
	}
	// It records the serials that it has delivered.
	if changed := succeed("git -C origin diff --name-only main~ main"); changed != "cluster.lock\n" {
		t.Errorf("the apply after it has pushed %q", changed)
	}
	succeed(job("check"))

	succeed(`git pull -q; echo "etcd: {options: {snapshot-count: 5000}}" >>cluster.yaml; git commit -qam edit; git push -q`)
	if result := shell(job("check")); result.Status != 3 || !strings.Contains(result.Stdout, "ETCD_SNAPSHOT_COUNT") {
		t.Errorf("the drift check gives %+v", result)
	}
	succeed(job("apply"))
	succeed(job("check"))
}
