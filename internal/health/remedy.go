package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/problem"
)

// A priority orders the faults, so that no remedy comes before one that it depends on.
type priority int

const (
	// fixCluster is what keeps the whole cluster from serving, or every command from running.
	fixCluster priority = iota
	fixAccess
	// startMember comes before resets, since some releases of etcd add no member while a voter is down.
	startMember
	// resetForeign comes before the rest, since other commands refuse two clusters.
	resetForeign
	removeDead
	resetDown
	resetServing
	clearCorrupt
	freeSpace
	applyFile
	// investigate is for what passes by itself, or takes a person.
	investigate
	removeServing
)

// An action is the kind of command that fixes a fault. [assessment.finishRemedies]
// turns it into a command, if that would work as the cluster is.
type action int

const (
	noAction action = iota
	runApply
	runReset
	runRemove
	runDefrag
)

// add adds a fault. If it has an action, its remedy is only what follows "run COMMAND".
func (a *assessment) add(f Fault) { a.Faults = append(a.Faults, f) }

func advise(p priority, member, cause, remedy string) Fault {
	return Fault{Member: member, Cause: cause, Remedy: remedy, priority: p}
}

func act(p priority, member, cause string, do action, effect string) Fault {
	return Fault{Member: member, Cause: cause, Remedy: effect, priority: p, action: do}
}

func run(p priority, member, cause string, command []string, effect string) Fault {
	return Fault{
		Member: member, Cause: cause, Remedy: "run " + problem.Command(command) + effect, Command: command, priority: p,
	}
}

func (a *assessment) finishRemedies() {
	slices.SortStableFunc(a.Faults, func(x, y Fault) int { return cmp.Compare(x.priority, y.priority) })
	for i := range a.Faults {
		f := &a.Faults[i]
		if f.action == noAction {
			continue
		}
		command, obstacle := a.commandFor(*f)
		if f.Remedy = "run " + problem.Command(command) + f.Remedy; obstacle == "" {
			f.Command = command
		} else {
			f.Remedy = obstacle + "; once that is fixed, " + f.Remedy
		}
	}
}

// commandFor gives a fault's command, and why it would be refused now, if it would.
func (a *assessment) commandFor(f Fault) (command []string, obstacle string) {
	if a.Split || a.Undecided {
		obstacle = "the members are not all in the recorded cluster"
	}
	switch f.action {
	case runReset:
		names := a.resetTogether(f.Member)
		command = a.command("member reset", names...)
		if a.needsRoom(f.Member) {
			command = append(command, "--discard-data")
		}
		return command, summary(a.CheckReset(names...))
	case runRemove:
		return a.command("member remove", f.Member), cmp.Or(obstacle, summary(a.CheckRemoval(f.Member)))
	case runDefrag:
		return a.command("defrag"), cmp.Or(obstacle, summary(a.CheckDefrag(a.Serving()...)))
	}
	switch {
	case a.staleSecrets() != "":
		obstacle = "this checkout's secrets are out of date"
	case a.evidence.ExpiredSecrets:
		obstacle = "the certificates in the secrets file have expired"
	case !a.Quorum && len(a.heldByRestore()) > 0:
		obstacle = "a restore has not finished"
	case a.needsRestore && a.hasLostData(f.Member):
		obstacle = "it has no cluster to join until the restore"
	}
	return a.command("apply"), obstacle
}

// summary is the first line of a refusal.
func summary(err error) string {
	if err == nil {
		return ""
	}
	var problems problem.List
	problems.Absorb(err)
	line, _, _ := strings.Cut(problems[0].Msg, "\n")
	return line
}

// resetTogether lists the members that must be reset along with one: while the
// cluster lists a member that is down, it may refuse to add another.
// --discard-data holds for all that are named, so those that need it go apart from the rest.
func (a *assessment) resetTogether(name string) []string {
	var names []string
	for _, m := range a.Members {
		needsReset := slices.ContainsFunc(a.Faults, func(f Fault) bool {
			return f.Member == m.Name && f.action == runReset
		})
		if m.Name == name || needsReset && m.ID != 0 && m.State != Voter && a.needsRoom(m.Name) == a.needsRoom(name) {
			names = append(names, m.Name)
		}
	}
	return names
}

// needsRoom reports whether a member of the cluster can rejoin only if its old data is deleted.
func (a *assessment) needsRoom(name string) bool {
	space := a.evidence.Machines[name].Diagnosis.Space
	return space != nil && space.Free < a.RoomToJoin() && !a.Member(name).Foreign
}

// onMachine is the ssh command that runs a shell command on a member of the file.
func (a *assessment) onMachine(name, command string) []string {
	declared, _ := a.cluster.Member(name) // callers pass a member of the file
	return slices.Concat([]string{"ssh"}, a.cluster.SSH.Args(), []string{a.cluster.SSHHost(declared), command})
}

// seeJournal is the hint for a cause that only the member's journal can tell.
func (a *assessment) seeJournal(name, unit string) string {
	return "see " + problem.Command(a.onMachine(name, "sudo journalctl -b -n 100 -u "+unit))
}

// command is an etcdgen command line for this cluster. The name may be two words, as in "member reset".
func (r *Report) command(name string, args ...string) []string {
	return slices.Concat([]string{"etcdgen"}, strings.Fields(name), []string{cmp.Or(r.file, "FILE")}, args)
}

// RestoreHint is the command that brings a cluster back from its backups.
func (r *Report) RestoreHint() string {
	return r.Hint("restore", "--from", cmp.Or(r.backups, "SNAPSHOT"))
}

// Hint is an etcdgen command line for this cluster, as a hint shows it.
func (r *Report) Hint(name string, args ...string) string {
	return problem.Command(r.command(name, args...))
}
