// Package restore rebuilds a whole cluster from a snapshot.
//
// One member is restored alone and the others join it, as new members do. No
// data is deleted. The steps go in an order that makes every cut safe:
//
//  1. The snapshot is checked and unpacked while the cluster runs.
//  2. Each member is stopped and then held. Up to here a restore can be cancelled.
//  3. Once all are held, their data is moved, so that none can found an empty cluster.
//  4. Once all have moved, the new cluster is recorded.
//  5. Once it is recorded, the first member starts, and then the others.
package restore

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/backup/etcddb"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// A Plan is one restore.
type Plan struct {
	// Source names the data for the user, and Snapshot is the copy of it that will be sent.
	Source   string
	Snapshot etcddb.Info
	// Members take part, and the first is restored.
	Members planner.Nodes
	// Unlisted are members of the old cluster alone, which are stopped for good.
	Unlisted  []string
	Abandoned []string
	// Notes and Losses are sentences.
	Notes, Losses []string
	// stops are those of `member stop`, by name.
	stops map[string]*member.Stop
}

// NewPlan refuses unless every member of the old cluster and the new is either
// within reach or abandoned. unlisted maps those that are not in the file to why
// they cannot be reached, or nil.
func NewPlan(nodes planner.Nodes, report *health.Report, unlisted map[string]error, abandon []string) (*Plan, error) {
	p := &Plan{stops: map[string]*member.Stop{}}
	unknown := slices.Clone(abandon)
	var errs []error
	takesPart := func(name string, unreached error) bool {
		isName := func(n string) bool { return strings.EqualFold(n, name) }
		abandoned := slices.ContainsFunc(abandon, isName)
		unknown = slices.DeleteFunc(unknown, isName)
		switch {
		case abandoned && (unreached == nil || report.Member(name).Answered):
			errs = append(errs, problem.New(name+" answers, so it cannot be abandoned",
				"leave it out of --abandon, or turn its machine off"))
		case abandoned:
			p.Abandoned = append(p.Abandoned, name)
		case unreached != nil:
			errs = append(errs, unreached, problem.New(name+" must be stopped, or it may go on serving the old data",
				"if its machine is gone for good, pass --abandon "+name))
		}
		return !abandoned
	}
	for _, s := range nodes {
		if takesPart(s.Name, s.Unreachable) {
			p.Members = append(p.Members, s)
			p.stops[s.Name] = cmp.Or(s.State.Hold.Stop(), report.Member(s.Name).Stopped)
		}
		if s.State.Unmounted {
			errs = append(errs, problem.New("the data disk of "+s.Name+" is not mounted",
				"see `journalctl -u etcd-disk` on it"))
		}
	}
	for _, m := range report.Members {
		if !m.InFile && takesPart(m.Name, unlisted[m.Name]) {
			p.Unlisted = append(p.Unlisted, m.Name)
		}
	}
	// With no member list to be had, a name may be that of an unlisted member.
	if len(unknown) > 0 && len(report.Voters()) > 0 {
		errs = append(errs, problem.New("--abandon: there is no member "+strings.Join(unknown, ", "),
			"`etcdgen status` lists them"))
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	if len(p.Members) == 0 {
		return nil, problem.New("every member is abandoned", "boot at least one machine from its config")
	}
	return p, nil
}

func (p *Plan) String() string {
	var names []string
	for _, s := range p.Members {
		names = append(names, s.Name)
	}
	text := fmt.Sprintf("1. %s: unpack %s (%s)\n2. %s: stop etcd, and set its data aside\n",
		names[0], p.Source, p.Snapshot, strings.Join(slices.Concat(names, p.Unlisted), ", "))
	text += fmt.Sprintf("3. %s: start alone, from the snapshot\n", names[0])
	if len(names) > 1 {
		text += fmt.Sprintf("4. %s: join it\n", strings.Join(names[1:], ", "))
	}
	for _, s := range p.Members {
		if stop := p.stops[s.Name]; stop != nil {
			text += fmt.Sprintf("warning: this starts %s again, which %s\n", s.Name, stop)
		}
	}
	for _, name := range p.Unlisted {
		text += fmt.Sprintf("note: %s is not in the file, and stays out\n", name)
	}
	for _, name := range p.Abandoned {
		text += fmt.Sprintf("note: %s is abandoned; if it comes back with its data, run `etcdgen member reset` for it\n",
			name)
	}
	for _, note := range p.Notes {
		text += "note: " + note + "\n"
	}
	for _, loss := range p.Losses {
		text += "warning: " + loss + "\n"
	}
	return text
}
