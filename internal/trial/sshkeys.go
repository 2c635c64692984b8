package trial

import (
	"path"
	"slices"

	"github.com/etcdgen/etcdgen/internal/butane"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// loginKeys are all that the file gives core on a member: by sshKeys, and by its Butane's users and key files.
func loginKeys(c *spec.Cluster, m spec.Member) []string {
	d := m.Delivery()
	keys := d.CoreKeys(c.SSHKeys)
	for _, entry := range d.Entries {
		// Flatcar replaces sshd's usual file.
		if file := butane.Resolved(entry.Path); c.OS == spec.FCOS && file == member.OtherSSHKeys || path.Dir(file) == path.Dir(member.SSHKeys) {
			keys = append(keys, d.KeysIn(entry.Text())...)
		}
	}
	return keys
}

// losesKey reports whether a key of the old file would not log in to this member of the new one.
func (r Rehearsal) losesKey(m spec.Member) bool {
	was, _ := r.Old.Member(m.Name) // a new member would have had only sshKeys
	kept := loginKeys(r.New, m)
	return slices.ContainsFunc(m.Delivery().KeysIn(loginKeys(r.Old, was)...), func(key string) bool { return !slices.Contains(kept, key) })
}

// usualKeys are those in sshd's usual file, which Flatcar makes of the files beside Ignition's.
func usualKeys(c *spec.Cluster, m spec.Member) (keys []string) {
	d := m.Delivery()
	for _, entry := range d.Entries {
		if d.IsRewritten(entry.Path) || c.OS == spec.FCOS && butane.Resolved(entry.Path) == member.OtherSSHKeys {
			keys = append(keys, d.KeysIn(entry.Text())...)
		}
	}
	return keys
}

// gainsFirstKey reports whether a key would need Ignition's file, which a machine that was installed without keys lacks.
func (r Rehearsal) gainsFirstKey(was, is spec.Member) bool {
	before, after := usualKeys(r.Old, was), usualKeys(r.New, is)
	needsFile := func(key string) bool { return !slices.Contains(before, key) || !slices.Contains(after, key) }
	return len(was.Delivery().CoreKeys(r.Old.SSHKeys)) == 0 && slices.ContainsFunc(is.Delivery().CoreKeys(r.New.SSHKeys), needsFile)
}
