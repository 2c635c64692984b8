package templates_test

import (
	"os/exec"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

func TestAVoterWithoutAClientURLIsNotCalled(t *testing.T) {
	t.Parallel()
	netlab.NeedLinux(t, "bash", "jq")
	const steps = `
request_own_etcd() { echo '[{"peerURLs": ["a"]}, {"peerURLs": ["b"], "clientURLs": ["https://b"]}]'; }
request() { echo "$1" >&2; }
add_log_entry`
	script := templates.Read("member/api.sh") + templates.Read("member/promote.sh") + steps
	if got := must.Get(exec.CommandContext(t.Context(), "bash", "-c", script).CombinedOutput()); string(got) != "https://b/v3/maintenance/alarm\n" {
		t.Errorf("it calls %q", got)
	}
}
