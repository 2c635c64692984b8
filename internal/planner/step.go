package planner

import "github.com/etcdgen/etcdgen/internal/credentials"

// A Kind is a kind of step.
type Kind string

// The kinds, in the order in which a plan has them; but an unlisted member that is
// down is removed before the updates, and rights are set before them where authentication is on.
const (
	// AcceptCluster and ResetSecrets overrule the records, and are there to be confirmed.
	AcceptCluster Kind = "accept-cluster"
	ResetSecrets  Kind = "reset-secrets"
	// NewKeys is for the names in the file whose keys were revoked.
	NewKeys Kind = "new-keys"
	// Revoke delivers the revocation list, with all that has left the file and that no member needs.
	Revoke Kind = "revoke"
	// TrustCA restarts, one at a time, the members of a cluster that serves but does not trust the current CA.
	TrustCA Kind = "trust"
	// DeliverCertificates gives new leaf certificates to all members at once, when none can be asked.
	DeliverCertificates Kind = "certificates"
	// CancelDowngrade is for one that is under way, and that the run cannot or is not to finish.
	CancelDowngrade Kind = "cancel-downgrade"
	PullImage       Kind = "pull"
	SaveSnapshot    Kind = "snapshot"
	// ReplaceMember removes the entry of a member's earlier machine.
	ReplaceMember Kind = "replace"
	WriteHosts    Kind = "hosts"
	// StartDowngrade ends once the older series can read every member's data.
	StartDowngrade Kind = "start-downgrade"
	UpdateMember   Kind = "update"
	EndDowngrade   Kind = "end-downgrade"
	RemoveMember   Kind = "remove"
	SetRights      Kind = "rights"
	// RevokeMembers is [Revoke] for the certificates that the updates and removals have freed.
	RevokeMembers Kind = "revoke-members"
	// EndConnections restarts the members that have run since before their revocation list.
	EndConnections Kind = "end-connections"
	DisableAuth    Kind = "disable-auth"
	// EndWatches restarts the members that may serve a watch on keys which its client has lost.
	EndWatches Kind = "end-watches"
	// GrantRights gives what [SetRights] has withheld.
	GrantRights  Kind = "grant-rights"
	InstallAgent Kind = "install-agent"
	// SwitchToLock ends a member's weekly reboot window.
	SwitchToLock Kind = "lock-updates"
	RemoveAgent  Kind = "remove-agent"
	// AwaitUpload ends once the store has a snapshot from after a downgrade.
	AwaitUpload Kind = "await-upload"
)

// A Step is one thing to do, to one member or to several at once.
type Step struct {
	Kind    Kind
	Members []string
	// Update is set for [UpdateMember].
	Update Update
	// Revokes is set for [Revoke] and [RevokeMembers].
	Revokes credentials.Record
	// Withheld are the clients that gain nothing in [SetRights].
	Withheld []string
}
