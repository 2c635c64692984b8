package templates_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// The parts share variables, so only the joined script can be checked.
func TestTheJoinedScriptsPassShellcheck(t *testing.T) {
	netlab.Need(t, "shellcheck")
	for _, script := range []string{"scripts/etcd-member", "scripts/etcd-maintenance"} {
		cmd := exec.Command("shellcheck", "-")
		cmd.Stdin = strings.NewReader(templates.Read(script))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v:\n%s", script, err, out)
		}
	}
}
