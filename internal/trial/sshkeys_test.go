package trial

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdgen/etcdgen/internal/spec"
	"github.com/etcdgen/etcdgen/internal/testutil/must"
)

func TestARehearsalKnowsTheSSHKeysOfTheButane(t *testing.T) {
	key, other := must.Get(publicKey()), must.Get(publicKey())
	loadOn := func(system, variant, sshKeys, butane string) *spec.Cluster {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "a.bu"), "variant: "+system+"\nversion: "+variant+"\n"+butane+"\n")
		return must.Get(spec.Load(write(t, filepath.Join(dir, "cluster.yaml"),
			"{name: a, os: "+system+", domain: etcd.test, platform: vultr, sshKeys: ["+sshKeys+"], members: [{name: a, butane: a.bu}]}")))
	}
	load := func(sshKeys, butane string) *spec.Cluster { return loadOn("fcos", "1.5.0", sshKeys, butane) }
	flatcar := func(sshKeys, butane string) *spec.Cluster { return loadOn("flatcar", "1.1.0", sshKeys, butane) }
	renamed := func(c *spec.Cluster) *spec.Cluster {
		c.Members[0].Name = "b"
		return c
	}
	user := "passwd: {users: [{name: core, ssh_authorized_keys: [" + key + "]}]}"
	file := func(path string) string {
		return "storage: {files: [{path: " + path + ", contents: {inline: " + key + "}}]}"
	}
	plain, dropIn := file("/home/core/.ssh/authorized_keys"), file("/home/core/.ssh/authorized_keys.d/ops")
	for name, c := range map[string]struct {
		before, after   *spec.Cluster
		lost, reinstall bool
	}{
		"from the user":     {before: load(other, user), after: load(other, ""), lost: true},
		"from a file":       {before: load(other, plain), after: load(other, ""), lost: true},
		"from a drop-in":    {before: load(other, file("/var/home/core/.ssh/authorized_keys.d/ops")), after: load(other, ""), lost: true},
		"from another file": {before: load(other, file("/etc/ops.pub")), after: load(other, "")},
		"into the Butane":   {before: load(key, ""), after: load("", user)},
		"into sshKeys too":  {before: load("", plain), after: load(key, plain)},
		"out of a file":     {before: load("", plain), after: load(key, ""), reinstall: true},
		"on a new member":   {before: load(key, ""), after: renamed(load(other, "")), lost: true},
		"the first in them": {before: load("", plain), after: load(other, plain), reinstall: true},

		// Flatcar makes the usual file anew, of the drop-ins.
		"Flatcar, from a drop-in":          {before: flatcar(other, dropIn), after: flatcar(other, ""), lost: true},
		"Flatcar, into a drop-in":          {before: flatcar(key, ""), after: flatcar(other, dropIn)},
		"Flatcar, into the usual file":     {before: flatcar(key, ""), after: flatcar(other, plain), lost: true},
		"Flatcar, a drop-in's in sshKeys":  {before: flatcar("", dropIn), after: flatcar(key, dropIn)},
		"Flatcar, a usual one in sshKeys":  {before: flatcar("", plain), after: flatcar(key, plain), reinstall: true},
		"Flatcar, the end of the comments": {before: flatcar(key+" a b", ""), after: flatcar(key+" a c", "")},
	} {
		t.Run(name, func(t *testing.T) {
			r, result := Rehearsal{Old: c.before, New: c.after}, &Result{}
			if got := r.notReproduced(&draft{copies: []*fileCopy{{}, {}}}); (len(got) > 0) != c.lost {
				t.Errorf("not reproduced: %s", got)
			}
			if r.checkHiddenReinstalls(result); strings.Contains(strings.Join(result.Failures, ""), "reinstall") != c.reinstall {
				t.Errorf("the failures are %q", result.Failures)
			}
		})
	}
}

func publicKey() (string, error) {
	_, key, err := NewSSHKey()
	return key, err
}
