package apply

import (
	"sync"

	"github.com/etcdgen/etcdgen/internal/agentbuild"
)

// An AgentProgram is a build of etcdgen that runs on a member.
type AgentProgram = agentbuild.Program

// agentFinders has a finder for each version. A run inspects the members again before
// each step, and the running program's builds stay the same for as long as it runs.
var agentFinders sync.Map

func agentFinder(version string) *agentbuild.Finder {
	finder, _ := agentFinders.LoadOrStore(version, agentbuild.NewFinder(version))
	return finder.(*agentbuild.Finder)
}
