package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/delivery"
	"github.com/etcdgen/etcdgen/internal/member"
)

// wantedKeys are those that Ignition would give core: the file's, and those of the user's Butane.
func (n *Node) wantedKeys() []string { return n.users.CoreKeys(n.Cluster.SSHKeys) }

func keyIDs(keys []string) (ids []string) {
	for _, key := range keys {
		ids = append(ids, member.KeyID(key))
	}
	return sortedUnion(ids)
}

func (n *Node) missingKeys(keys []string, from string) []string {
	present := n.users.KeysIn(from)
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return slices.Contains(present, key) })
}

// fetchedKeys are those that a config from a URL has given the member, since etcdgen has not.
func (n *Node) fetchedKeys() []string {
	record := n.Files.Record
	if !n.users.MergesUnknown() || record.Installed[member.RemoteContent] == "" && !record.InstalledUnknown {
		return nil
	}
	return slices.DeleteFunc(n.missingKeys(n.users.KeysIn(n.committedKeys), strings.Join(n.wantedKeys(), "\n")),
		func(key string) bool { return slices.Contains(record.SSHKeys, member.KeyID(key)) })
}

// sshKeysChange gives the new text of the member's file. Another order of its keys is no change.
func (n *Node) sshKeysChange() (text string, added, removed []string) {
	keys := slices.Concat(n.wantedKeys(), n.fetchedKeys())
	text = strings.Join(keys, "\n") + "\n"
	return text, n.missingKeys(keys, n.State.SSHKeys), n.missingKeys(n.users.KeysIn(n.State.SSHKeys), text)
}

// sshKeysEntry exists if Ignition has made that file, and with it the directories and their owner.
func (n *Node) sshKeysEntry() (w delivery.Wanted, exists bool) {
	text, added, removed := n.sshKeysChange()
	found := n.Files.Current(member.SSHKeys)
	w = delivery.Wanted{Entry: member.FileEntry(member.SSHKeys, 0o600, 0, text), SHA256: member.Hash(text)}
	w.User, w.Group = cmp.Or(found.User, w.User), cmp.Or(found.Group, w.Group)
	if n.users.IsRewritten(member.SSHKeys) {
		w.Mode = cmp.Or(found.Mode, w.Mode)
	}
	if len(added)+len(removed) == 0 {
		w.SHA256 = found.SHA256
	}
	return w, n.State.SSHKeys != ""
}
