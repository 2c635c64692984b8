package remote

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// State is what a member's machine says of itself. It holds no key.
type State struct {
	Etcd, Metadata, Cluster, Installed member.Env
	// Earlier is etcd.env as it was before the pending change, or else as it is.
	Earlier member.Env
	// Listen is where the running etcd listens, and NextListen where the next will.
	Listen, NextListen member.Env
	// LostAddress is true if the machine no longer has the address of NextListen.
	LostAddress bool
	// Pending lists the paths that were changed by a run that has not finished.
	Pending []string
	// PendingUnits are the user's units that such a run has begun to change.
	PendingUnits []string

	// Active is true if systemd runs etcd-member.service, or is trying to.
	Active bool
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
	Hold member.Hold

	Agent AgentState
	// Staggered is true if the system reboots for updates in a window of its own, and asks no agent.
	Staggered bool

	Record member.Record
	// Owned lists the files that etcdgen wrote. It is nil until an apply has written that list.
	Owned []string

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

// Inspect changes nothing.
func (s *Session) Inspect(ctx context.Context) (State, error) {
	output, err := s.call(ctx, "inspect")
	if err != nil {
		return State{}, err
	}
	return parseState(output)
}

// splitParts gathers the lines of each tag.
func splitParts(output string) map[string]string {
	part := map[string]string{}
	for line := range strings.Lines(output + "\n") {
		tag, text, _ := strings.Cut(line, "\t")
		part[tag] += text
	}
	return part
}

func parseState(output string) (State, error) {
	part := splitParts(output)
	unit, flags := member.ParseEnv(part["unit"]), strings.Fields(part["flag"])
	restarts, _ := strconv.Atoi(unit["NRestarts"])
	record, err := member.ParseRecord(strings.TrimSpace(part["record"]))
	state := State{
		Record: record, ServerCert: part["servercert"], PeerCert: part["peercert"], Generations: parseGenerations(part),

		Etcd: member.ParseEnv(part["etcd"]), Earlier: member.ParseEnv(cmp.Or(part["earlier"], part["etcd"])),
		Metadata: member.ParseEnv(part["metadata"]), Cluster: member.ParseEnv(part["cluster"]),
		Installed: member.ParseEnv(part["installed"]),
		Listen:    member.ParseEnv(cmp.Or(part["started"], part["listen"])), NextListen: member.ParseEnv(part["listen"]),
		Pending: strings.FieldsFunc(part["pending"], func(r rune) bool { return r == '\n' }),

		Active:   unit["ActiveState"] != "inactive" && unit["ActiveState"] != "failed",
		Restarts: restarts, HasData: slices.Contains(flags, "data"), Unmounted: slices.Contains(flags, "unmounted"),
		Hold: member.Hold(strings.TrimSpace(part["hold"])),

		CA: part["ca"], Hosts: part["hosts"], HostsLinked: slices.Contains(flags, "hostslink"),
		SSHKeys: part["keys"], OtherSSHKeys: part["otherkeys"],
	}
	state.Agent = AgentState{Installed: slices.Contains(flags, "agent"), Running: slices.Contains(flags, "agentruns")}
	state.Agent.Settings, _ = spec.ParseAgentSettings([]byte(part["agent"])) // apply replaces what cannot be read
	for line := range strings.Lines(part["pendingunits"]) {
		name, _, _ := strings.Cut(line, " ")
		state.PendingUnits = append(state.PendingUnits, name)
	}
	state.Revocations = parseRevocations(part)
	state.Revocations.Checked = state.Earlier[member.ClientCRLVar] != "" && state.Earlier[member.PeerCRLVar] != ""
	state.Revocations.OutdatedConnections = state.Active && slices.Contains(flags, "outdatedconnections")
	state.Staggered = slices.Contains(flags, "staggered")
	state.LostAddress = slices.Contains(flags, "lostaddress")
	state.HasDatabase = slices.Contains(flags, "database")
	state.DatabaseSize = databaseSize(part["database"])
	state.DataCluster, state.DataMember = walIdentity(part["wal"])
	if state.Hold == "" && slices.Contains(flags, "held") {
		state.Hold = member.HeldWithoutReason
	}
	if slices.Contains(flags, "owned") {
		state.Owned = append([]string{}, strings.Fields(part["owned"])...)
	}
	return state, err
}
