package etcdconfig

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

// With --version, etcd parses its flags and exits before it opens anything.
func TestTheOptionTableMatchesRealEtcd(t *testing.T) {
	samples := map[string]string{"bool": "true", "int": "1", "uint": "1", "duration": "1s", "text": "x", "list": "x"}
	special := map[string]string{"feature-gates": "InitialCorruptCheck=true", "v2-deprecation": "write-only", "cors": "*"}
	for _, release := range knownReleases {
		t.Run(release.Series(), func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(netlab.Tool(t, "etcd-"+release.Series()), "etcd")
			etcd := func(flags ...string) (string, error) {
				output, err := exec.Command(program, append(flags, "--version")...).CombinedOutput()
				return string(output), err
			}
			var present []string
			for name, opt := range knownOptions() {
				value, _, _ := strings.Cut(opt.kind, "|")
				for _, known := range []string{samples[opt.kind], special[name]} {
					if known != "" {
						value = known
					}
				}
				if flag := "--" + name + "=" + value; opt.in(release) {
					present = append(present, flag)
				} else if output, _ := etcd(flag); !strings.Contains(output, "flag provided but not defined") {
					t.Errorf("etcd has %s, which the table denies", name)
				}
			}
			for gate, since := range featureGates {
				if since <= release.Minor {
					present = append(present, "--feature-gates="+gate+"=false")
				}
			}
			if output, err := etcd(present...); err != nil ||
				!strings.Contains(output, "etcd Version: "+release.String()) {
				t.Errorf("%v: %.300s", err, output)
			}
		})
	}
}
