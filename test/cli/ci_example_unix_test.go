//go:build unix

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Each job checks out the tip, which may have moved since the run's staging job.
func TestTheCIExampleLeavesALaterMergeToItsOwnRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := exec.Command("bash", "-ec", `
		etcdgen() { echo "applied $(<../common.bu)"; }
		export -f etcdgen
		commit() { git add .; git -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
		git init -q
		mkdir -p {staging,production}/secrets
		for file in {staging,production}/{cluster.lock,secrets/a.yaml.age} common.bu; do echo first >"$file"; done
		commit first
		GITHUB_SHA=$(git rev-parse HEAD)
		export GITHUB_SHA
		echo records >staging/cluster.lock; echo records >staging/secrets/a.yaml.age; commit records
		"$0" apply production
		echo second >common.bu; commit second
		"$0" apply production`, filepath.Join(clustertest.Root(), "examples", "ci", "operate"))
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	if got := must.Get(cmd.Output()); string(got) != "applied first\n" {
		t.Errorf("the run of the first merge has printed %q", got)
	}
}
