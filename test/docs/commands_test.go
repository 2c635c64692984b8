//go:build linux

package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
	"github.com/etcdgen/etcdgen/internal/testutil/testbed"
)

var (
	commandLine  = regexp.MustCompile(`(?m)^ *(?:go run \./cmd/)?(etcdgen .*)`)
	needsMembers = regexp.MustCompile(`^etcdgen (status|apply|history|member|defrag|doctor|maintenance|backup|restore|certs rotate) `)
)

// Each page gets a cluster of its own, and its commands are run in order.
func TestTheCommandsRun(t *testing.T) {
	forEachPage(t, func(t *testing.T, _, page string) {
		config := testbed.Config(3)
		var bed *testbed.Bed
		for _, b := range blocksOf(page) {
			if b.language != "sh" {
				continue
			}
			directory := "."
			for _, m := range commandLine.FindAllStringSubmatch(b.text, -1) {
				line := strings.NewReplacer("s3://example-backups/etcd", testbed.StoreURL, "secrets/key.txt", "key.txt").Replace(m[1])
				if bed == nil {
					bed = testbed.New(t, config)
					if strings.Contains(page, "\netcdgen backup verify ") {
						bed.Render(config + bed.StartStore().Config())
					}
				}
				switch {
				case strings.HasPrefix(line, "etcdgen init"):
					directory = "new"
				case strings.Contains(line, " examples/"):
					copyExample(t, bed, line[strings.Index(line, "examples/"):])
				case needsMembers.MatchString(line) && !bed.Members()[0].IsOn():
					bed.Boot()
				}
				if strings.HasPrefix(line, "etcdgen backup list ") {
					bed.Eventually("the first upload", func() error { return bed.Operator.Command("bash", "-c", line+" | grep -q FROM").Run() })
				}
				bed.Operator.MustRun("bash", "-ec", "mkdir -p "+directory+"; cd "+directory+"; "+line)
			}
		}
	})
}

func copyExample(t *testing.T, bed *testbed.Bed, path string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Join(bed.Dir, "examples"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(bed.Dir, path), must.Get(os.ReadFile(filepath.Join(clustertest.Root(), path))),
		0o644); err != nil {
		t.Fatal(err)
	}
}
