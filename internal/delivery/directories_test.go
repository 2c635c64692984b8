package delivery

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestADirectoryOfEtcdgensFilesIsAsInstalledOnceItsEntryGoes(t *testing.T) {
	const dir = "/etc/etcd"
	entry := func(fields string) string { return "storage: {directories: [{path: " + dir + ", " + fields + "}]}" }
	for _, versions := range [][]string{
		{entry("mode: 0700"), ""},
		{entry("mode: 0750, group: {id: 232}"), entry("mode: 0700, user: {id: 232}"), ""},
	} {
		d := booted(parse(t, versions[0]))
		for _, text := range versions {
			all := parse(t, text)
			all.Entries = append(all.Entries, member.FileEntry(member.EtcdEnv, 0o644, 0, "stock"))
			must.Succeed(t, d.apply(t, all))
			if again := must.Get(d.plan(t, all)); len(again.Changes) > 0 {
				t.Errorf("%q: there is still %+v to do", versions, again.Changes)
			}
		}
		if got := d.nodes[dir].Attributes; got != defaults(member.Directory) {
			t.Errorf("%q: it is %+v", versions, got)
		}
	}
}
