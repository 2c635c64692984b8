//go:build linux

package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

var variant = regexp.MustCompile(`^variant: (\w+)`)

// Whole files name their variant. The others are parts of one.
func TestTheButaneFilesRender(t *testing.T) {
	forEachPage(t, func(t *testing.T, _, page string) {
		for _, b := range blocksOf(page) {
			system := variant.FindStringSubmatch(b.text)
			if b.language != "butane" || system == nil {
				continue
			}
			dir := t.TempDir()
			must.Succeed(t, os.WriteFile(filepath.Join(dir, "site.bu"), []byte(b.text), 0o600))
			c, err := spec.Parse(filepath.Join(dir, "cluster.yaml"), []byte(whole(t, "butane: [site.bu]\nos: "+system[1])))
			if err == nil {
				_, err = project.Validate(c, time.Now())
			}
			if err != nil || len(c.Members[0].Snippets[0].Warnings) > 0 {
				t.Errorf("%v\nin:\n%s", err, b.text)
			}
		}
	})
}
