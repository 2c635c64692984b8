package secrets

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestGitIgnoresTheKeysThatInitsExampleNames(t *testing.T) {
	t.Parallel()
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhl0fjvnMBSe6tCNBk+gNzpYNLeBE+lBg8UbV7jhcZY"
	starter := spec.Starter{Name: "demo", Domain: "etcd.test", Platform: "vultr", OS: "fcos", Members: "3", SSHKeys: []string{key}}
	dir, text := t.TempDir(), must.Get(starter.Text())
	file := filepath.Join(dir, "cluster.yaml")
	must.Succeed(t, os.WriteFile(file, text, 0o644))
	c := must.Get(spec.Load(file))
	must.Get(Store{Cluster: c}.Keep(must.Get(New(c, time.Now()))))

	git := func(args ...string) error {
		cmd := exec.Command("git", append([]string{"-c", "core.excludesFile=" + os.DevNull}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		return cmd.Run()
	}
	must.Succeed(t, git("init"))
	named := regexp.MustCompile(`(?:age-keygen -o|credentials:) ([\w./]+)`).FindAllSubmatch(text, -1)
	if len(named) != 2 {
		t.Fatalf("the example names %q, want a key and the store's credentials", named)
	}
	for _, match := range named {
		if err := git("check-ignore", string(match[1])); err != nil {
			t.Errorf("`git add .` would take %s: %v", match[1], err)
		}
	}
}
