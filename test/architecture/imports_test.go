// Package architecture tests the rules that hold between the parts of the source tree.
package architecture

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
)

const internal = "github.com/etcdgen/etcdgen/internal/"

// Render is a function of the cluster file and the secrets, so it must have no way to ask a running cluster.
func TestSpecAndRenderImportNothingThatReachesACluster(t *testing.T) {
	var stderr strings.Builder
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`,
		internal+"spec/...", internal+"render/...")
	list.Dir, list.Stderr = clustertest.Root(), &stderr
	output, err := list.Output()
	if err != nil || !strings.Contains(string(output), " "+internal+"spec") {
		t.Fatalf("go list does not show that render imports spec: %v\n%s", err, &stderr)
	}
	for line := range strings.Lines(string(output)) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			layer, _, _ := strings.Cut(strings.TrimPrefix(imported, internal), "/")
			if slices.Contains([]string{"access", "health", "ops"}, layer) {
				t.Errorf("%s imports %s, directly or through another package", packages[0], imported)
			}
		}
	}
}
