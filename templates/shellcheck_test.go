package templates_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// The parts share variables, so only the joined script can be checked.
func TestTheMemberScriptPassesShellcheck(t *testing.T) {
	netlab.Need(t, "shellcheck")
	cmd := exec.Command("shellcheck", "-")
	cmd.Stdin = strings.NewReader(templates.Read("scripts/etcd-member"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
