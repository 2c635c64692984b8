//go:build unix

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// inNewRepository runs a script in an empty repository, and gives what it prints.
func inNewRepository(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", "git init -q\n" + script}, args...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	must.Succeed(t, err)
	return string(output)
}

func TestGitTakesTheLockFileOfAnExampleAndNoKey(t *testing.T) {
	t.Parallel()
	got := inNewRepository(t, `
		cp -R "$0/." .
		git add .
		etcdgen render single.yaml >&2
		etcdgen render terraform/aws/cluster.yaml >&2
		git ls-files --others --exclude-standard -- ':!*.gitignore'`, filepath.Join(clustertest.Root(), "examples"))
	if got != "single.lock\nterraform/aws/cluster.lock\n" {
		t.Errorf("git would add %q", got)
	}
}

// The runner outlives the job, and a renewal writes every key in the clear.
func TestTheCIExampleLeavesNoKeyOnItsRunner(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ If, Run string } }
	}
	examples := filepath.Join(clustertest.Root(), "examples")
	must.Succeed(t, yaml.Unmarshal(must.Get(os.ReadFile(filepath.Join(examples, "ci", "etcd.yml"))), &workflow))
	afterFailure := ""
	for _, step := range workflow.Jobs["operate"].Steps {
		if step.If == "always()" {
			afterFailure += step.Run + "\n"
		}
	}
	got := inNewRepository(t, `
		mkdir production
		cp "$0" production/cluster.yaml
		etcdgen render production/cluster.yaml >&2
		git add -f production/{cluster.*,secrets}
		etcdgen certs renew production/cluster.yaml >&2
		mkdir production/snapshots
		echo '*' | tee production/snapshots/{.gitignore,before-upgrade.db} >&2
		bash -ec "$1" >&2
		git ls-files --others`, filepath.Join(examples, "single.yaml"), afterFailure)
	if got != "" {
		t.Errorf("the job leaves\n%s", got)
	}
}
