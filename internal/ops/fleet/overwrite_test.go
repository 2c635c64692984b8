//go:build linux

package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/access/git"
	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// Without a quorum, two checkouts may each have reached other members.
func TestOverwriteShowsEachGenerationThatItUndoes(t *testing.T) {
	n := newFakeNetwork(t)
	for i, m := range n.cluster.Members {
		must.Succeed(t, os.Mkdir(filepath.Join(n.dir, m.Hostname), 0o755))
		machine := &Machine{Member: m, Session: must.Get(remote.Open(t.Context(), n.loginAt(m.Hostname)))}
		g := history.Generation{ID: history.ID{Number: 2 + i, Digest: "ab"}, By: "colleague-" + m.Name}
		machine.State.Generations = history.Held{IDs: []history.ID{g.ID}, Newest: g}
		n.results = append(n.results, &loginResult{member: m, machine: machine})
	}
	f := &Fleet{Cluster: n.cluster, Machines: n.Machines, Etcd: &Etcd{}}
	f.checkout.Repository = git.Files{Main: filepath.Join(n.dir, "cluster.yaml")}.Checkout()
	f.CompareGenerations()
	_, refusal := f.PlanGeneration(t.Context(), 0, "")
	for _, said := range []string{fmt.Sprint(refusal), must.Get(f.PlanGeneration(t.Context(), 3, "")).Undoes} {
		if !strings.Contains(said, "generation 2, which colleague-a applied") {
			t.Errorf("the lower one is not in:\n%s", said)
		}
	}
}
