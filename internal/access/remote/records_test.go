//go:build linux

package remote

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
)

func TestAGenerationWithoutASeriesHasThatOfItsSettings(t *testing.T) {
	m := newMachine(t)
	s := m.login()
	named := history.Settings{"etcd.peerPort": "2380", "etcd.version": "3.6.17", "pxe.version": "3.9"}
	for want, g := range map[int]history.Generation{
		0: {Settings: history.Settings{"pxe.version": "3.9"}}, 6: {Settings: named}, 7: {Settings: named, Series: 7},
	} {
		g.ID = history.ID{Number: 1, Digest: "ab"}
		m.write(member.GenerationDir+"/"+g.FileName(), string(g.Text()))
		if got := m.inspect(s).Generations.Newest.Series; got != want {
			t.Errorf("the series of %s is %d, and not %d", g.Text(), got, want)
		}
	}
}
