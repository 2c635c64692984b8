package render

import (
	"fmt"
	"slices"
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/clustertest"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

// apply would write a file that has no entry, and then do nothing to make it take effect.
func TestEveryFileAndUnitOfAMemberDeclaresWhatAChangeRequires(t *testing.T) {
	clusters := map[string]*spec.Cluster{}
	for _, file := range clustertest.Examples(t) {
		clusters[file] = must.Get(spec.Load(file))
	}
	for seed := range clustertest.Cases[uint64](60) {
		clusters[fmt.Sprint("seed ", seed)] = must.Get(spec.Parse("c.yaml", clustertest.Random(seed)))
	}
	for name, c := range clusters {
		machine := must.Get(New(c, must.Get(secrets.New(c, firstRender))).Machine(c.Members[0]))
		declared := Requirements(c.OS)
		for _, file := range slices.Concat(machine.Files, machine.TLS) {
			if _, ok := declared[file.Path]; !ok {
				t.Errorf("%s: Requirements has no entry for %s", name, file.Path)
			}
		}
		for _, unit := range machine.Units {
			if !declared[member.UnitDir+unit.Name].Reload.NeedsDaemonReload() {
				t.Errorf("%s: Requirements does not have systemd reload %s", name, unit.Name)
			}
		}
	}
}
