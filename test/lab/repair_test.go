//go:build lab && linux

package lab

import (
	"testing"

	"github.com/etcdgen/etcdgen/internal/member"
)

// The agent's unit must leave it etcd's files and the socket, and the root unit the journal and systemctl.
func TestACorruptMemberIsRepaired(t *testing.T) {
	for _, system := range systems {
		t.Run(string(system), func(t *testing.T) {
			c := newCluster(t, system, onVultr+"etcd: {options: {"+slowElections+"}}\nmaintenance: {repair: auto}\n")
			all := c.grow(t, 3)
			c.serveImage(c.spec.Etcd.Image, "etcd")
			c.metadata.describe(all...)
			c.publishNames(t, all...)
			before, victim := c.boot(t, all...), all[2]
			writes := c.startWriter(t, all[:2]...)

			victim.run(t, "sudo systemctl stop etcd-member && sudo dd if=/dev/urandom of="+member.EtcdData+
				"/snap/db bs=16k count=1 conv=notrunc && sudo systemctl start etcd-member")
			victim.await(t, "its data is now in")
			victim.await(t, "removed this member's old entry")
			if after := c.awaitVoters(t, all...); after[victim.name] == before[victim.name] {
				t.Fatal("it has not joined anew")
			}
			writes.verify(t, all...)
			wantText(t, "the record", victim.run(t, "sudo cat "+member.ActionsFile), "snap/db is damaged")
		})
	}
}
