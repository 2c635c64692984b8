//go:build linux

package cli

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdgen/etcdgen/internal/testutil/netlab"
)

func TestTwentyFirstRendersAtOnceMakeOneCA(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeCluster(t, dir, clusterOf(3))
	outputs := make([]string, 20)
	directory := func(i int) string { return string(rune('a' + i%4)) }
	var group sync.WaitGroup
	for i := range outputs {
		group.Go(func() {
			output, err := command(dir, "render", "cluster.yaml", "--out", directory(i)).CombinedOutput()
			if outputs[i] = string(output); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	group.Wait()
	if n := strings.Count(strings.Join(outputs, ""), "Made a new CA"); n != 1 {
		t.Errorf("%d runs made a CA", n)
	}
	for i := range 4 {
		run(t, dir, "render", "cluster.yaml", "--out", directory(i), "--check")
	}
}

// killWhileWriting kills a render a little after it first touches the watched path.
func killWhileWriting(dir, watched string, delay time.Duration) (killed bool) {
	state := func() string {
		text, err := os.ReadFile(filepath.Join(dir, watched))
		if os.IsNotExist(err) {
			return "none"
		}
		return string(text)
	}
	before := state()
	cmd := command(dir, "render", "cluster.yaml")
	done := make(chan error, 1)
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	go func() { done <- cmd.Wait() }()
	for state() == before && len(done) == 0 {
		time.Sleep(100 * time.Microsecond)
	}
	time.Sleep(delay)
	_ = cmd.Process.Kill() // it may have finished
	return <-done != nil
}

// withoutHistory leaves out the end of the manifest, which has every certificate that the directory ever held.
func withoutHistory(files map[string]string) map[string]string {
	files = maps.Clone(files)
	files[".etcdgen.json"], _, _ = strings.Cut(files[".etcdgen.json"], `"issued":`)
	return files
}

func TestAKilledRenderTearsNoFileAndTheNextOneFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the search for a bad moment to be killed")
	}
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	delay := func() time.Duration { return time.Duration(random.IntN(3000)) * time.Microsecond }
	kills := 0
	for range 8 {
		dir := t.TempDir()
		out := filepath.Join(dir, "out/demo")
		var earlier map[string]string
		// First while it makes the CA, then while it replaces and removes members.
		for i, watched := range []string{"secrets", "out/demo/.etcdgen.json"} {
			writeCluster(t, dir, clusterOf(9-2*i))
			if killWhileWriting(dir, watched, delay()) {
				kills++
			}
			cutOff, secrets := filesIn(out), filesIn(filepath.Join(dir, "secrets"))["demo.yaml"]
			run(t, dir, "render", "cluster.yaml")
			run(t, dir, "render", "cluster.yaml", "--out", filepath.Join("clean", watched))
			final := filesIn(out)
			if !maps.Equal(withoutHistory(final), withoutHistory(filesIn(filepath.Join(dir, "clean", watched)))) {
				t.Fatal("the next render left the directory unlike a clean one")
			}
			if secrets != "" && secrets != filesIn(filepath.Join(dir, "secrets"))["demo.yaml"] {
				t.Fatal("the next render replaced the secrets")
			}
			for path, content := range cutOff {
				if !strings.HasPrefix(filepath.Base(path), ".") && content != final[path] && content != earlier[path] {
					t.Fatalf("%s was torn", path)
				}
			}
			earlier = final
		}
	}
	if kills == 0 {
		t.Skip("every render finished before it could be killed")
	}
}

// The disk is a small tmpfs in a mount namespace of the script's own.
const fullDiskScript = `
mount -t tmpfs -o size=2m none disk
cp cluster.yaml disk/; cd disk
fill() { head -c 3M /dev/zero >filler 2>/dev/null || truncate -s "-$1" filler; }
sums() { find out secrets -type f ! -name '.etcdgen.*' | sort | xargs cksum; }
refused() { if etcdgen render cluster.yaml 2>../said; then return 1; fi; grep -q 'no space left' ../said; }

fill 4K; refused; test ! -e secrets/demo.yaml; test ! -e cluster.lock
rm filler; etcdgen render cluster.yaml

before=$(sums); echo '  - name: one-more' >>cluster.yaml
fill 48K; refused; test "$(sums)" = "$before"
rm filler; etcdgen render cluster.yaml; etcdgen render cluster.yaml --check
`

func TestAFullDiskChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("-short creates no namespaces")
	}
	t.Parallel()
	unshare := []string{"--map-root-user", "--mount"}
	if output, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		netlab.Unavailable(t, fmt.Sprintf("needs user namespaces: %v %s", err, output))
	}
	dir := t.TempDir()
	writeCluster(t, dir, clusterOf(4))
	cmd := exec.Command("unshare", append(unshare, "bash", "-exc", "mkdir disk"+fullDiskScript)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
