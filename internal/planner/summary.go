package planner

import (
	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Summary is a plan as JSON has it. It holds no file's content.
type Summary struct {
	Cluster string `json:"cluster"`
	// Pending is true if there is a step, or a member needs a reinstall.
	Pending    bool          `json:"pending"`
	Steps      []StepSummary `json:"steps"`
	Reinstalls []Reinstall   `json:"reinstalls"`
	Notes      []string      `json:"notes"`
	// Errors say what the plan should do and cannot.
	Errors []string `json:"errors"`
}

// A StepSummary is one numbered step of a plan.
type StepSummary struct {
	Kind    Kind          `json:"kind"`
	Members []string      `json:"members"`
	Restart RestartAnswer `json:"restart"`
	Write   []string      `json:"write,omitzero"`
	Remove  []string      `json:"remove,omitzero"`
	// Units are the user's units that it may enable, disable, start or stop.
	Units []string `json:"units,omitzero"`
	// Revoke are the clients and members whose certificates it revokes.
	Revoke []credentials.Holder `json:"revoke,omitzero"`
	// Description is for people, and its wording may change.
	Description string `json:"description"`
}

// A RestartAnswer says whether a step restarts etcd on its members.
type RestartAnswer string

// The answers. Only the machine can tell whether it finds another address, or has open watches.
const (
	WillRestart    RestartAnswer = "yes"
	MayRestart     RestartAnswer = "maybe"
	WillNotRestart RestartAnswer = "no"
)

// A Reinstall is what only Ignition can change on one member.
type Reinstall struct {
	Member  string   `json:"member"`
	Reasons []string `json:"reasons"`
}

// Summary has empty lists where there is nothing, so that a program can always loop over them.
func (p *Plan) Summary() Summary {
	s := Summary{
		Cluster: p.Cluster.Name, Steps: []StepSummary{}, Reinstalls: []Reinstall{},
		Notes: append([]string{}, p.Notes...), Errors: []string{},
	}
	for _, step := range p.Steps {
		summary := StepSummary{
			Kind: step.Kind, Members: append([]string{}, step.Members...), Restart: step.restartAnswer(),
			Revoke:      step.Revokes.Holders(),
			Description: p.describe(step),
		}
		for _, item := range shownItems(step.Update) {
			if item.Wanted != nil {
				summary.Write = append(summary.Write, item.Path)
			} else {
				summary.Remove = append(summary.Remove, item.Path)
			}
		}
		for _, unit := range step.Update.Units {
			summary.Units = append(summary.Units, unit.Name)
		}
		s.Steps = append(s.Steps, summary)
	}
	for _, n := range p.Nodes.Where(func(n *Node) bool { return len(n.reinstall()) > 0 }) {
		s.Reinstalls = append(s.Reinstalls, Reinstall{n.Name, n.reinstall()})
	}
	for _, err := range p.Missed {
		s.Errors = append(s.Errors, problem.OneLine(err))
	}
	s.Pending = len(s.Steps)+len(s.Reinstalls) > 0
	return s
}

func (s Step) restartAnswer() RestartAnswer {
	switch {
	case s.Update.Restart == Restart, s.Kind == TrustCA, s.Kind == EndConnections:
		return WillRestart
	case s.Update.Restart == RestartIfAddressChanges, s.Kind == EndWatches:
		return MayRestart
	}
	return WillNotRestart
}
