package remote

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/agent/settings"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/member/observed"
)

// Inspect changes nothing.
func (s *Session) Inspect(ctx context.Context) (observed.State, error) {
	output, err := s.call(ctx, "inspect")
	if err != nil {
		return observed.State{}, err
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

func parseState(output string) (observed.State, error) {
	part := splitParts(output)
	unit, flags := member.ParseEnv(part["unit"]), strings.Fields(part["flag"])
	restarts, _ := strconv.Atoi(unit["NRestarts"])
	record, err := member.ParseRecord(strings.TrimSpace(part["record"]))
	state := observed.State{
		Record: record, ServerCert: part["servercert"], PeerCert: part["peercert"], Generations: parseGenerations(part),

		Etcd: member.ParseEnv(part["etcd"]), Earlier: member.ParseEnv(cmp.Or(part["earlier"], part["etcd"])),
		Metadata: member.ParseEnv(part["metadata"]), Cluster: member.ParseEnv(part["cluster"]),
		Installed: member.ParseEnv(part["installed"]),
		Listen:    member.ParseEnv(cmp.Or(part["started"], part["listen"])), NextListen: member.ParseEnv(part["listen"]),
		Pending: strings.FieldsFunc(part["pending"], func(r rune) bool { return r == '\n' }),

		Active:   unit["ActiveState"] != "inactive" && unit["ActiveState"] != "failed",
		Restarts: restarts, HasData: slices.Contains(flags, "data"), Unmounted: slices.Contains(flags, "unmounted"),
		Hold: member.ParseHold(part["hold"]), Restore: parseRestore(part),

		CA: part["ca"], Hosts: part["hosts"], HostsLinked: slices.Contains(flags, "hostslink"),
		SSHKeys: part["keys"], OtherSSHKeys: part["otherkeys"],
	}
	state.Agent = observed.AgentState{Installed: slices.Contains(flags, "agent"), Running: slices.Contains(flags, "agentruns")}
	state.Agent.Settings, _ = settings.Parse([]byte(part["agent"])) // apply replaces what cannot be read
	for line := range strings.Lines(part["pendingunits"]) {
		name, _, _ := strings.Cut(line, " ")
		state.PendingUnits = append(state.PendingUnits, name)
	}
	state.Invocation = unit["InvocationID"]
	state.EarlierIP = member.ParseEnv(cmp.Or(part["earliermetadata"], part["metadata"]))[member.DeclaredIPVar]
	state.Revocations = parseRevocations(part)
	state.Revocations.Checked = state.Earlier[member.ClientCRLVar] != "" && state.Earlier[member.PeerCRLVar] != ""
	state.Revocations.Unkept = slices.Contains(flags, "unkeptlist")
	state.Revocations.OutdatedConnections = state.Active && slices.Contains(flags, "outdatedconnections")
	state.Pause = observed.ParsePause(part["pause"])
	state.SnapshotFailure = strings.TrimSpace(part["snapshotfailure"])
	state.FirstKeysPending = slices.Contains(flags, "firstkeys")
	state.WasCutOff = slices.Contains(flags, "cutoff")
	state.Staggered = slices.Contains(flags, "staggered")
	state.LostAddress = slices.Contains(flags, "lostaddress")
	state.HasDatabase = slices.Contains(flags, "database")
	state.DatabaseSize = databaseSize(part["database"])
	state.DataCluster, state.DataMember = walIdentity(part["wal"])
	if state.Hold == "" && slices.Contains(flags, "held") {
		state.Hold = member.HeldWithoutReason
	}
	return state, err
}
