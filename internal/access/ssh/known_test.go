package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// With -G, ssh prints its settings and connects to nothing.
func TestAtAnotherAddressTheKeyIsLookedUpAsForTheUsualHost(t *testing.T) {
	netlab.Need(t, "ssh")
	dir := t.TempDir()
	config, file := filepath.Join(dir, "config"), filepath.Join(dir, "my 100% known")
	must.Succeed(t, os.WriteFile(file, nil, 0o600))
	for settings, want := range map[string]string{
		"User core":                         "hostkeyalias a.etcd.test",
		"HostName 192.0.2.9":                "hostkeyalias 192.0.2.9",
		"Port 2222":                         "hostkeyalias [a.etcd.test]:2222",
		"HostKeyAlias machine-1\nPort 2222": "hostkeyalias machine-1",
		`UserKnownHostsFile none.txt "` + strings.ReplaceAll(file, "%", "%%") + `"`: "userknownhostsfile " + file,
	} {
		must.Succeed(t, os.WriteFile(config, []byte("Host a.etcd.test\n"+settings+"\n"), 0o600))
		login := Login{SSH: spec.SSH{Config: config}, Host: "192.0.2.1", KnownAs: "a.etcd.test"}
		args := login.command([]string{"true"}).Args
		printed := must.Get(exec.Command("ssh", append([]string{"-G"}, args[1:]...)...).Output())
		if lines := strings.Split(string(printed), "\n"); !slices.Contains(lines, want) || !slices.Contains(lines, "hostname 192.0.2.1") {
			t.Errorf("with %q, ssh does not get %q from %q", settings, want, args)
		}
	}
}
