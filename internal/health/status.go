package health

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// hashLimit is the database size up to which status compares hashes. Each member reads all of its keys for one.
const hashLimit = 100 << 20

// loginTimeout is short, since where SSH is filtered every run waits for it.
const loginTimeout = 5 * time.Second

// A View is a cluster seen once, without locking or changing anything.
type View struct {
	*Observer
	Route  *route.Route
	Report *Report

	cluster  *spec.Cluster
	answers  []Answer
	evidence Evidence
}

// Look chooses a route and asks every member, all within the timeout. Meanwhile it
// inspects the machines that SSH reaches without a prompt. The caller closes the view.
func Look(
	ctx context.Context, store secrets.Store, s *secrets.Secrets, via route.Via, timeout time.Duration,
) (*View, error) {
	c := store.Cluster
	evidence, err := ReadEvidence(store, s)
	if err != nil {
		return nil, err
	}
	checkout, err := ReadCheckout(store)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	machines := make(chan map[string]Machine, 1)
	if c.FindsAddresses() {
		// Only the machines know where they are now, so they come first, in half of the time.
		surveyCtx, cancel := context.WithTimeout(ctx, timeout/2)
		defer cancel()
		surveyed := surveyMachines(surveyCtx, c, via, timeout/2)
		machines <- surveyed
		c = WithFoundAddresses(c, surveyed)
	} else {
		go func() { machines <- surveyMachines(ctx, c, via, timeout) }()
	}

	endpoints := append(Endpoints(c), JoinEndpoints(c)...)
	way, err := route.Open(ctx, c, via, Targets(endpoints))
	if err != nil {
		return nil, err
	}
	observer, err := NewObserver(way.Dialer, s, timeout)
	if err != nil {
		defer way.Close()
		return nil, err
	}
	v := &View{Observer: observer, Route: way, cluster: c, evidence: evidence}
	v.answers = observer.Observe(ctx, endpoints)
	v.evidence.Machines = <-machines
	v.evidence.Behind = Behind(checkout, v.evidence.Machines)
	v.assess()
	return v, nil
}

func (v *View) assess() {
	v.Report = Assess(v.cluster, v.answers, v.evidence)
	v.Report.Via = v.Route.Via
}

// Examine adds to the report what only members with a quorum can tell: whether
// their data agrees, whether etcd's authentication is on, and who holds the maintenance
// lock. It also asks the agents about the backups. It has a timeout of its own,
// since a silent member uses up that of [Look].
func (v *View) Examine(ctx context.Context, now time.Time, timeout time.Duration) {
	_, expired := v.evidence.Secrets.CheckExpiry(now)
	v.evidence.ExpiredSecrets = expired != nil
	var notChecked []string
	v.awaitElection(ctx, timeout)
	if err := v.askUploaders(ctx, timeout); err != nil {
		notChecked = append(notChecked, "the age of the backups: "+err.Error())
	}
	if v.Report.Quorum {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var err error
		if v.evidence.Auth, err = v.AskAuth(ctx, v.Report); err != nil {
			notChecked = append(notChecked, "whether etcd's authentication is on: "+err.Error())
		}
		if v.cluster.HasLimits() || v.evidence.Auth.Enabled {
			v.evidence.Rights, v.evidence.RightsErr = v.PlanRights(ctx, v.cluster, v.evidence.Secrets, v.Report)
		}
		if err := v.readLock(ctx); err != nil {
			notChecked = append(notChecked, "the maintenance lock: "+err.Error())
		}
		if err := v.compareHashes(ctx); err != nil {
			notChecked = append(notChecked, "whether the members' data agrees: "+err.Error())
		}
	}
	v.assess()
	v.Report.NotChecked = append(v.Report.NotChecked, notChecked...)
}

// awaitElection asks again while a majority answers and has no leader. An election is no lost quorum.
func (v *View) awaitElection(ctx context.Context, timeout time.Duration) {
	const electionTime, pause = 4 * time.Second, 500 * time.Millisecond
	deadline := time.Now().Add(min(electionTime, timeout))
	answered := func(m Member) bool { return m.Answered && m.Votes && !m.Foreign }
	majority := Majority(len(v.Report.Voters()))
	for !v.Report.Quorum && len(v.Report.Where(answered)) >= majority && time.Now().Before(deadline) {
		time.Sleep(pause)
		ctx, cancel := context.WithTimeout(ctx, min(quorumTime, timeout))
		var wg sync.WaitGroup
		for i := range v.answers {
			if answer := &v.answers[i]; answer.Status != nil {
				wg.Go(func() { v.ask(ctx, answer, func([]*pb.Member) {}) })
			}
		}
		wg.Wait()
		cancel()
		v.assess()
	}
}

func (v *View) compareHashes(ctx context.Context) (err error) {
	large := slices.ContainsFunc(v.Report.Serving(), func(m Member) bool { return m.DBSize >= hashLimit })
	// Under a CORRUPT alarm the cluster serves nobody, and the remedy depends on the hashes.
	if large && !v.Report.Alarmed(Corrupt) {
		return fmt.Errorf("the database is larger than %s; %s compares them", Size(hashLimit),
			v.Report.Hint("backup", "--to", "PATH"))
	}
	v.evidence.Differing, err = v.CompareHashes(ctx, v.Report)
	v.evidence.HashesAgree = err == nil && len(v.evidence.Differing) == 0
	return err
}

func surveyMachines(ctx context.Context, c *spec.Cluster, via route.Via, timeout time.Duration) map[string]Machine {
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		machines = map[string]Machine{}
	)
	local := route.ThisMember(c)
	for _, m := range c.Members {
		login := ssh.Login{SSH: c.SSH, Host: ssh.HostOf(c, m), Timeout: min(timeout, loginTimeout), NoPrompt: true}
		if m.Name == local && via != route.SSH {
			login = ssh.Login{}
		}
		wg.Go(func() {
			machine := surveyMachine(ctx, c, m, login)
			mu.Lock()
			defer mu.Unlock()
			machines[m.Name] = machine
		})
	}
	wg.Wait()
	return machines
}

func surveyMachine(ctx context.Context, c *spec.Cluster, m spec.Member, login ssh.Login) Machine {
	state, diagnosis, err := remote.Survey(ctx, login)
	switch cluster := state.Installed[member.ClusterVar]; {
	case err != nil:
		return Machine{Err: err}
	case state.Name() != m.Name, cluster != "" && cluster != c.Name:
		return Machine{Err: fmt.Errorf("%s leads to another machine", login.Host)}
	}
	return Machine{State: state, Diagnosis: diagnosis}
}
