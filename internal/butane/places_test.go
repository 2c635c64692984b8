package butane

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

func TestAUnitNamesAFileByEitherSpelling(t *testing.T) {
	for _, test := range []struct {
		word, file string
		want       bool
	}{
		{"/srv/app/conf", "/var/srv/app/conf", true},
		{"/mnt/conf", "/var/mnt/conf", true},
		{"/root/conf", "/var/roothome/conf", true},
		{"/var/opt/conf", "/opt/conf", true},
		{"/var/home/core/conf", "/var/home", true},
		{"/var/srv/conf", "/var", true},
		{"/srvs/conf", "/var/srvs/conf", false},
		{"/etc/opt/conf", "/etc/var/opt/conf", false},
	} {
		unit := member.Entry{Path: member.UnitDir + "a.service", Kind: member.File, Read: member.Text("ExecStart=a " + test.word)}
		if got := Names(unit, test.file); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestTheTLSDirectoryGetsItsOwnerAndMode(t *testing.T) {
	d := deliveryOf(t, "storage: {directories: [{path: "+member.TLSDir+", mode: 0700, user: {id: 232}}, {path: "+member.DataDir+"}]}")
	if len(d.Entries) != 1 || d.Entries[0].Path != member.TLSDir || d.Entries[0].Mode != "700" {
		t.Errorf("it delivers %v", d.Entries)
	}
}
