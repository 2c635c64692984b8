package membership

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckDestroy fails unless the cluster can do without a member's machine.
// A name that is no member's may be a misspelled one, so it takes mayHaveLeft.
func CheckDestroy(ctx context.Context, f *fleet.Fleet, name string, mayHaveLeft bool) error {
	report := f.Etcd.ObserveSettled(ctx)
	found, err := Find(report, name)
	if err != nil && !mayHaveLeft {
		return err
	}
	target := doomed{name: cmp.Or(found.Name, name)}
	switch m, err := f.Machines.Get(target.name); {
	case !found.InFile:
		target.refusal = report.NoQuorum()
	case err == nil:
		target.state = &m.State
	case !observed.IsAbsent(err):
		target.refusal = err
	}
	return target.check(report, len(f.Machines.Reached()))
}

// A doomed machine has a state if there is a login on it, and a refusal if it gives none or was not looked for.
type doomed struct {
	name    string
	state   *observed.State
	refusal error
}

// check lets a cluster without a quorum lose only a machine that is seen to be blank. Any other may be
// what brings the quorum back, or have the latest writes. Before there is a cluster, a silent one has neither.
func (d doomed) check(report *health.Report, logins int) error {
	answers := func(m health.Member) bool { return m.Answered }
	switch s := d.state; {
	case report.Undecided:
		return report.CheckOneCluster()
	// The alarm does not tell which copies are good: it blames whoever differs from the leader.
	case report.Alarmed(health.Corrupt) && report.Member(d.name).State == health.Voter:
		return problem.New("the alarm CORRUPT is raised, and the cluster may need the data of "+d.name+" to recover", seeStatus(report))
	case report.Quorum:
		return cmp.Or(report.CheckStop(d.name), d.checkWithUnlisted(report))
	case report.CannotAuthenticate, logins == 0 && !slices.ContainsFunc(report.Members, answers):
		return report.NoQuorum()
	// Its data directory may be empty, while its disk has the only copies.
	case s != nil && s.HeldByRestore():
		return problem.New("a restore is not finished, and may need the disk of "+d.name,
			"finish it with "+report.Hint("restore", "--resume"))
	case report.Member(d.name).Answered, s != nil && (s.HasData || s.HasDatabase || s.Unmounted):
		return problem.New("the cluster has no quorum, and may need the data of "+d.name+" to recover", seeStatus(report))
	case s == nil && d.refusal == nil && (report.ClusterID != 0 || slices.ContainsFunc(report.Members, answers)):
		return problem.New("the cluster has no quorum, and "+d.name+" may only be off, with data that the cluster needs to recover",
			"bring its machine back; if it is gone for good, go on without this check")
	}
	return d.refusal
}

// checkWithUnlisted takes the members that have left the file to go in the same run.
// Terraform asks about all machines before it destroys the first.
func (d doomed) checkWithUnlisted(report *health.Report) error {
	var going []string
	for _, m := range report.Serving() {
		if m.Name == d.name || !m.InFile && !m.Old {
			going = append(going, m.Name)
		}
	}
	if !slices.Contains(going, d.name) || len(report.Serving())-len(going) >= health.Majority(len(report.Voters())) {
		return nil
	}
	return problem.New("the machines of "+strings.Join(going, " and ")+" may go together, which would cost the quorum",
		"first remove the members that have left the file, with "+report.Hint("apply", "--prune"))
}
