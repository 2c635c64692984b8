package templates_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/templates"
)

// After a power cut DHCP may come later than a router's advertisement, and etcd then starts on the wrong address.
func TestOnlyTheAddressThatPeersCallReplacesTheRecord(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	record := filepath.Join(dir, "etcdgen/address")
	must.Succeed(t, os.Mkdir(filepath.Dir(record), 0o755))
	const fakes = `nft() { :; }; getent() { [[ $IN_DNS ]] && echo "$IN_DNS STREAM $2"; }
sleep() { [[ $IN_DNS != "$LATER" ]] || exit; IN_DNS=$LATER; }
`
	for _, start := range []struct{ name, found, inDNS, later, want string }{
		{"the first start, before there is DNS", "fd20::b", "", "", "fd20::b"},
		{"its own address is late", "fd20::b:10", "fd20::b", "fd20::b", "fd20::b"},
		{"so is DNS", "fd20::b:10", "", "fd20::b", "fd20::b"},
		{"it has moved", "fd20::c", "fd20::c", "fd20::c", "fd20::c"},
		// On a cloud, nothing but the record chooses among several addresses at the next boot.
		{"its name follows a move while etcd runs", "fd20::d", "fd20::c", "fd20::d", "fd20::d"},
	} {
		script := exec.CommandContext(t.Context(), "bash", "-uc", fakes+templates.Read("member/network.sh")+"keep_address; wait")
		script.Env = append(os.Environ(), "data_dir="+dir, "own_url=https://a.etcd.test:2380", "listen_port=2380",
			"PRIVATE_IP="+start.found, "IN_DNS="+start.inDNS, "LATER="+start.later)
		output, err := script.CombinedOutput()
		if got, _ := os.ReadFile(record); err != nil || string(got) != start.want+"\n" {
			t.Errorf("%s: the record is %q, want %s: %v %s", start.name, got, start.want, err, output)
		}
	}
}
