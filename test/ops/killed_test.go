//go:build linux

package ops

import (
	"fmt"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

// A moment is a call of a program, on a member, with some text among its arguments.
type moment struct {
	name, program, argument string
	// sudden ends the member's side there too, instead of letting it finish the request.
	sudden bool
	// leader has it happen on the last member, not on the first.
	leader bool
}

// killAt runs apply up to the moment, calls meanwhile, and kills it.
func (c cluster) killAt(at moment, leader string, meanwhile func()) {
	c.T.Helper()
	m := c.Machine(leader)
	for _, other := range c.Members() {
		if !at.leader && other.Name != leader {
			m = other
			break
		}
	}
	ending := ":"
	if at.sudden {
		ending = "kill -9 $PPID; exit 1"
	}
	m.Hook(at.program, fmt.Sprintf(`if [[ $* = *%q* ]] && mkdir /run/paused 2>/dev/null; then
until [[ -e /run/resume ]]; do sleep .1; done
%s
fi
real "$@"`, at.argument, ending))
	m.Remove("/run/paused")
	m.Remove("/run/resume")

	run := c.From.Command("etcdgen", testbed.Words(apply)...)
	if err := run.Start(); err != nil {
		c.T.Fatal(err)
	}
	c.awaitFile(m, "/run/paused")
	meanwhile()
	if err := run.Process.Kill(); err != nil {
		c.T.Fatal(err)
	}
	_ = run.Wait() // it was killed
	m.WriteFile("/run/resume", "", 0o644)
}

func TestApplyIsKilledAtEachStep(t *testing.T) {
	t.Parallel()
	for name, moments := range map[string][]moment{
		"up to the restart": {
			{name: "pulling", program: "podman", argument: "pull"},
			{name: "with a key staged", program: "sync", argument: ".server.crt.new"},
			{name: "with half of the files in place", program: "mv", argument: "-t /etc/etcd/tls/", sudden: true},
			{name: "with all files in place", program: "mv", argument: "-t /etc/etcd/tls/"},
		},
		"from the restart": {
			{name: "restarting", program: "systemctl", argument: "restart etcd-member"},
			{name: "back, but not yet done", program: "rm", argument: "undo/index", sudden: true},
			{name: "with the leader's files in place", program: "mv", argument: "-t /etc/etcd/tls/", leader: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, withoutAgents(3))
			writer := c.StartWriter()
			for i, at := range moments {
				t.Log("killed", at.name)
				quota := int64(1<<30 + i)
				c.Render(withoutAgents(3,
					fmt.Sprintf("certs: {extraNames: [n%d.test]}\netcd: {image: registry.test/%d:v3.6.17, "+
						"options: {quota-backend-bytes: %d}}", i, i, quota)))
				c.killAt(at, c.awaitStatus(allVote).Leader, func() {
					if i == 0 {
						c.Expect(1, apply+" --timeout 1s", "is locked by etcdgen apply, process")
					}
				})
				c.Expect(0, apply)
				for _, m := range c.awaitStatus(allVote).Members {
					if m.Quota != quota {
						t.Fatalf("%s runs with a quota of %d, not %d", m.Name, m.Quota, quota)
					}
					if left := c.Machine(m.Name).MustRun("find", "/etc/etcd/", "-name", ".*", "-o", "-name",
						"undo"); left != "" {
						t.Fatalf("%s is left with %s", m.Name, left)
					}
				}
				c.Expect(0, apply, nothingToDo)
			}
			c.CheckWrites(writer, c.Members()...)
		})
	}
}
