package templates_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
	"github.com/etcdgen/etcdgen/templates"
)

// database is as much of one of 100 MiB as the script reads.
func database(series string) string {
	header := make([]byte, 64)
	binary.NativeEndian.PutUint32(header[24:], 4096)
	binary.NativeEndian.PutUint64(header[56:], 25600)
	return string(header) + "clusterVersion3.0.0\x00clusterVersion" + series + ".0"
}

func TestALiveMemberTakesOnlyWhatItsDataCan(t *testing.T) {
	netlab.NeedLinux(t, "bash", "od", "sync")
	const (
		starts, keeps, waits = "started", "keeping the settings", "waiting: "
		v35, v36             = "VERSION=3.5.36", "VERSION=3.6.17 UPGRADES_FROM=3.5.32"
		v37                  = "VERSION=3.7.4 UPGRADES_FROM=3.6.11"
		low, high            = " ETCD_QUOTA_BACKEND_BYTES=104857600", " ETCD_QUOTA_BACKEND_BYTES=209715200"
	)
	for name, test := range map[string]struct {
		data, kept, served string
		restarted          bool
		outcome, reason    string
	}{
		"a blank disk":               {served: v37, outcome: starts},
		"no change":                  {data: "3.6", kept: v36, served: v36, outcome: starts},
		"no record":                  {data: "3.6", served: v36 + low, outcome: starts},
		"an upgrade":                 {data: "3.6", kept: v36, served: v37, outcome: starts},
		"back from half an upgrade":  {data: "3.6", kept: v37, served: v36, outcome: starts},
		"a downgrade":                {data: "3.6", kept: v36, served: v35, outcome: keeps, reason: "downgrade from 3.6"},
		"a downgrade with no record": {data: "3.6", served: v35, outcome: waits, reason: "downgrade from 3.6"},
		"a skip":                     {data: "3.5", kept: v35, served: v37, outcome: keeps, reason: "skip a series"},
		"a skip after downgrades":    {data: "3.7", kept: v35, served: v37, outcome: keeps, reason: "skip a series"},
		"up again after downgrades":  {data: "3.7", kept: v35, served: v36, outcome: starts},
		"from too old a release":     {data: "3.5", kept: "VERSION=3.5.9", served: v36, outcome: keeps, reason: "from 3.5.32"},
		"a new default":              {data: "3.5", kept: v35, served: "VERSION=3.6.17", outcome: keeps, reason: "names no"},
		"a quota that it fills":      {data: "3.6", kept: v36, served: v36 + low, outcome: keeps, reason: "is too low"},
		"a lower quota with room":    {data: "3.6", kept: v36, served: v36 + high, outcome: starts},
		"full under the same quota":  {data: "3.6", kept: v36 + low, served: v36 + low, outcome: starts},
		"a change by apply":          {data: "3.5", kept: "VERSION=3.5.9", served: v36, restarted: true, outcome: starts},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(path, text string) {
				path = filepath.Join(dir, path)
				must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
			}
			lines := func(settings string) string { return strings.ReplaceAll(settings, " ", "\n") + "\n" }
			write("run/etcd-live", strings.NewReplacer("=/etc/", "="+dir+"/etc/", "=/var/", "="+dir+"/var/",
				"=/run/", "="+dir+"/run/", "exec sleep infinity", "exit").Replace(templates.Read("scripts/etcd-live")))
			write("run/etcd-member", "#!/bin/sh\necho started\n")
			write("etc/etcd/etcd.env", lines(test.served))
			if test.kept != "" {
				write("var/lib/etcd/etcdgen/etcd.env", lines(test.kept))
			}
			if test.data != "" {
				write("var/lib/etcd/member/snap/db", database(test.data))
			}
			if test.restarted {
				write("run/etcd-live.checked", "")
			}
			script := exec.Command("bash", dir+"/run/etcd-live")
			script.Env = append(strings.Fields(test.served), "PATH="+os.Getenv("PATH"))
			output, err := script.CombinedOutput()
			if said := string(output); !strings.HasPrefix(said, test.outcome) || !strings.Contains(said, test.reason) ||
				(err != nil) != (test.outcome == keeps) {
				t.Fatalf("got %q and %v", said, err)
			}
			want, settled := map[string]string{starts: test.served, keeps: test.kept}[test.outcome]
			for _, path := range []string{"/etc/etcd/etcd.env", "/var/lib/etcd/etcdgen/etcd.env"} {
				if got, _ := os.ReadFile(dir + path); (string(got) == lines(want)) != settled {
					t.Errorf("%s has %q", path, got)
				}
			}
		})
	}
}
