//go:build linux

package fleet

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// fakeSSH connects to nothing. A host is a directory beside it, with a file for each
// request that succeeds there. Its file "accepts" has a pattern that ssh's
// arguments must match, or else the key is refused. Its file "changed" has a name
// under which ssh knows another key.
const fakeSSH = `#!/usr/bin/env bash
cd "${0%/*}" || exit
host=${*: -2:1}
[[ $* == *BatchMode=yes* ]] && mode=batch || mode=interactive
echo "$mode $host" >>logins
if [[ ! -d $host ]]; then
	echo "ssh: connect to host $host port 22: No route to host" >&2
	exit 255
elif [[ -e $host/changed && $* == *"HostKeyAlias=$(<"$host/changed") "* ]]; then
	echo "Offending ED25519 key in known_hosts:1" >&2
	echo "Host key for $(<"$host/changed") has changed and you have requested strict checking." >&2
	exit 255
elif [[ -e $host/accepts && "$mode $*" != $(<"$host/accepts") ]]; then
	echo "Host key verification failed." >&2
	exit 255
fi
echo etcdgen-ready
while read -r line && [[ $line != serve ]]; do :; done
while read -r request _; do
	echo "${request#=}" >>"$host/requests"
	if [[ -e $host/${request#=} ]]; then
		printf '0\0%s\0' "$(<"$host/${request#=}")"
	else
		printf '1\0\0'
	fi
done
`

// A fakeNetwork is the hosts that the fake ssh reaches, and the machines of the
// members a and b, whose usual hosts are a.etcd.test and b.etcd.test.
type fakeNetwork struct {
	*Machines
	t   *testing.T
	dir string
}

func newFakeNetwork(t *testing.T) *fakeNetwork {
	t.Helper()
	netlab.Need(t, "bash")
	n := &fakeNetwork{t: t, dir: t.TempDir()}
	must.Succeed(t, os.WriteFile(filepath.Join(n.dir, "ssh"), []byte(fakeSSH), 0o755))
	t.Setenv("PATH", n.dir+":"+os.Getenv("PATH"))
	c := must.Get(spec.Parse("cluster.yaml", []byte(`name: prod
domain: etcd.test
network: {cidr: 192.0.2.0/24}
platform: vultr
members: [{name: a, ip: 192.0.2.1}, {name: b, ip: 192.0.2.2}]`)))
	n.Machines = &Machines{
		cluster:  c,
		secrets:  must.Get(secrets.New(c, time.Now())),
		options:  Options{Lock: "apply", Via: route.SSH},
		progress: Progress{Log: io.Discard, Timeout: time.Minute},
	}
	t.Cleanup(n.close)
	return n
}

// put makes host lead to the machine of a member.
func (n *fakeNetwork) put(name, host string) {
	state := fmt.Sprintf("etcd\tETCD_NAME=%s\nlisten\tETCD_LISTEN_PEER_URLS=https://192.0.2.1:2380\n", name)
	for line := range strings.Lines(string(n.secrets.Bundle())) {
		state += "ca\t" + line
	}
	n.set(host, "inspect", state)
	n.set(host, "lock", "")
}

func (n *fakeNetwork) set(host, file, content string) {
	dir := filepath.Join(n.dir, host)
	must.Succeed(n.t, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644))
}

// count is how often a line is in one of the fake's logs: "logins", or a host's "requests".
func (n *fakeNetwork) count(log, line string) int {
	return strings.Count(string(must.Get(os.ReadFile(filepath.Join(n.dir, log)))), line+"\n")
}

// wantAt requires a login on the member's machine at that host.
func (n *fakeNetwork) wantAt(name, host string) *Machine {
	n.t.Helper()
	m, err := n.Get(name)
	must.Succeed(n.t, err)
	if m.Session.Login.Host != host {
		n.t.Fatalf("%s was found at %s, want %s", name, m.Session.Login.Host, host)
	}
	must.Succeed(n.t, m.Refresh(n.t.Context()))
	return m
}
