// Package observed has what a member's machine says of itself, as plain values. A login
// reads them, and the code that judges and plans needs nothing else of the machine.
package observed

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/certs"
	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// State is what a member's machine says of itself. It holds no key.
type State struct {
	Etcd, Metadata, Cluster, Installed member.Env
	// Earlier is etcd.env as it was before the pending change, or else as it is.
	Earlier member.Env
	// EarlierIP is the address that its files declared before the pending change, if they declared one.
	EarlierIP string
	// Listen is where the running etcd listens, and NextListen where the next will.
	Listen, NextListen member.Env
	// LostAddress is true if the machine no longer has the address of NextListen.
	LostAddress bool
	// Pending lists the paths that were changed by a run that has not finished.
	Pending []string
	// FirstKeysPending is true if the machine had no keys before that run.
	FirstKeysPending bool
	// PendingUnits are the user's units that such a run has begun to change.
	PendingUnits []string
	// WasCutOff is true if the member has given up that run's network, and could not put all of its files back.
	WasCutOff bool

	// Active is true if systemd runs etcd-member.service, or is trying to.
	Active bool
	// Invocation is systemd's ID for the latest start of that unit.
	Invocation string
	// Restarts counts how often systemd has restarted it after a failure.
	Restarts int
	HasData  bool
	// HasDatabase is true if etcd's database file exists, even without a write-ahead log.
	HasDatabase bool
	// DatabaseSize is what etcd holds against its quota, or 0 if that cannot be read.
	DatabaseSize int64
	// DataCluster and DataMember say whose write-ahead log the machine has. They are 0 if it has none that can be read.
	DataCluster, DataMember member.ID
	// Unmounted is true if there is a data disk, and it is not mounted.
	Unmounted bool
	// Hold is why etcd may not start, if it may not.
	Hold    member.Hold
	Restore Restore
	// Diagnosis is read only for status, since it takes longer than all the rest.
	Diagnosis Diagnosis

	Agent AgentState
	// Pause is nil unless the machine has one on its disk.
	Pause *StoredPause
	// SnapshotFailure is why the last scheduled snapshot has failed, if it has.
	SnapshotFailure string
	// Staggered is true if the system reboots for updates in a window of its own, and asks no agent.
	Staggered bool

	Record member.Record

	Generations history.Held
	Revocations Revocations

	// CA, ServerCert and PeerCert are PEM.
	CA, ServerCert, PeerCert string
	Hosts                    string
	// HostsLinked is true if /etc/hosts is no plain file.
	HostsLinked bool
	// SSHKeys is Ignition's file of core's keys, and OtherSSHKeys sshd's usual one.
	SSHKeys, OtherSSHKeys string
}

// Name is the member's name.
func (s State) Name() string { return s.Etcd[member.NameVar] }

// PeerURL is the one in the member's files.
func (s State) PeerURL() string { return s.Etcd[member.PeerURLVar] }

// EarlierPeerURL is the peer URL before the pending change.
func (s State) EarlierPeerURL() string { return s.Earlier[member.PeerURLVar] }

// EarlierNeverRan reports whether the machine had no keys while it had the settings in Earlier.
func (s State) EarlierNeverRan() bool { return s.ServerCert == "" || s.FirstKeysPending }

// Address is the private address of the running etcd, if it has one.
func (s State) Address() netip.Addr { return privateIP(s.Listen) }

// NextAddress is the one that it would have after a restart.
func (s State) NextAddress() netip.Addr { return privateIP(s.NextListen) }

// AddressOf is the address that the machine's own files give for a member, if they give one.
func (s State) AddressOf(m spec.Member) (address netip.Addr) {
	for entry := range strings.SplitSeq(s.Cluster[member.MembersVar], ",") {
		if url, ok := strings.CutPrefix(entry, m.Name+"="); ok {
			host, _ := member.HostPort(url)
			address, _ = netip.ParseAddr(host) // invalid if it is a name
		}
	}
	for line := range strings.Lines(s.Hosts) {
		if fields := strings.Fields(line); !address.IsValid() && len(fields) == 2 && fields[1] == m.Hostname {
			address, _ = netip.ParseAddr(fields[0])
		}
	}
	return address
}

func privateIP(listen member.Env) netip.Addr {
	address, _ := netip.ParseAddr(listen[member.PrivateIPVar]) // invalid if there is none
	return address
}

// ClientListener is where the running etcd takes clients.
func (s State) ClientListener() (host string, port int) {
	return member.HostPort(s.Listen[member.ListenClientURLsVar])
}

// PeerListener is where it takes its peers.
func (s State) PeerListener() (host string, port int) {
	return member.HostPort(s.Listen[member.ListenPeerURLsVar])
}

// AgentState is what a machine has of the agent.
type AgentState struct {
	Installed, Running bool
	// Settings are zero if they cannot be read.
	Settings settings.Agent
}

// Revocations are a member's revocation list, and how far that is in force.
type Revocations struct {
	// Listed are those on the list, and Earlier those on a list that release 2 wrote.
	Listed, Earlier credentials.Serials
	// Exists is true if there is a list, and Damaged if it cannot be read.
	Exists, Damaged bool
	// Unkept is true if a live member's next boot would lose the list.
	Unkept bool
	// Checked is true if the etcd that runs reads the list.
	Checked bool
	// OutdatedConnections is true if that etcd has run since before the list last changed.
	OutdatedConnections bool
}

// All are those that the member is to go on refusing.
func (r Revocations) All() credentials.Serials { return credentials.Union(r.Listed, r.Earlier) }

// RefusesEveryone reports whether etcd fails every handshake, for want of a list that it can read.
func (r Revocations) RefusesEveryone() bool { return r.Damaged || r.Checked && !r.Exists }

// ServerCertificate is nil if the member has none.
func (s State) ServerCertificate() *x509.Certificate {
	if all := certs.Certificates(s.ServerCert); len(all) > 0 {
		return all[0]
	}
	return nil
}

// Trusts reports whether the member's bundle has that CA.
func (s State) Trusts(ca *x509.Certificate) bool {
	return slices.ContainsFunc(certs.Certificates(s.CA), ca.Equal)
}

// SharesCA reports whether the member's bundle and another have a CA in common.
func (s State) SharesCA(bundle []byte) bool {
	return slices.ContainsFunc(certs.Certificates(bundle), s.Trusts)
}
