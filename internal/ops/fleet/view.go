package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// askTimeout bounds the questions that come after the first.
const askTimeout = 5 * time.Second

// A View is a cluster seen once, as its clients see it: each member is asked where the file
// puts it, and its name is looked up. It locks and changes nothing.
type View struct {
	*Fleet
	Report *health.Report

	answers  []health.Answer
	evidence health.Evidence
}

// Look opens a fleet for a command that can do without SSH, and views it, all within the timeout. The caller closes it.
func Look(ctx context.Context, store secrets.Store, s *secrets.Secrets, options Options) (*View, error) {
	ctx, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	f, err := Reach(ctx, store, s, options)
	if err != nil {
		return nil, err
	}
	return f.View(ctx, options.Timeout), nil
}

// View asks every member, and meanwhile has the machines tell why one does not serve.
func (f *Fleet) View(ctx context.Context, timeout time.Duration) *View {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var machines sync.WaitGroup
	machines.Go(func() {
		if f.Machines.results == nil {
			_ = f.Machines.logIn(ctx) // a glance cannot fail
		}
		for _, m := range f.Machines.Reached() {
			machines.Go(func() { m.State.Diagnosis = m.Session.Diagnose(ctx) })
		}
	})
	answers := f.Etcd.observer.Observe(ctx, append(health.Endpoints(f.Cluster), health.JoinEndpoints(f.Cluster)...))
	machines.Wait()
	f.CompareGenerations()
	v := &View{Fleet: f, answers: answers, evidence: f.Etcd.evidence}
	v.evidence.Machines, v.evidence.Unreached = f.Machines.states()
	v.assess()
	return v
}

func (v *View) assess() {
	v.Report = health.Assess(v.Cluster, v.answers, v.evidence)
	v.Report.Via = string(v.Etcd.via)
}

// Examine adds to the report what only members with a quorum can tell: whether
// their data agrees, whether etcd's authentication is on, and who holds the maintenance
// lock. It also asks the agents what they do. It has a timeout of its own,
// since a silent member uses up that of the view.
func (v *View) Examine(ctx context.Context, now time.Time, timeout time.Duration) {
	_, expired := v.Secrets.CheckExpiry(now)
	v.evidence.ExpiredSecrets = expired != nil
	var notChecked []string
	if !v.Secrets.HasKeys() {
		notChecked = append(notChecked, "whether the members have the current secrets: that takes the secrets file")
	}
	if v.Cluster.LacksButane {
		notChecked = append(notChecked, "the update strategy, and whether an agent is missing: that takes the Butane, which cannot be read here")
	}
	if err := v.readCredentials(ctx, now, timeout); err != nil {
		notChecked = append(notChecked, "the certificates that only the members record: "+problem.OneLine(err))
	}
	v.awaitElection(ctx, timeout)
	if err := v.askAgents(ctx, timeout); err != nil {
		notChecked = append(notChecked, "the age of the backups: "+err.Error())
	}
	if v.Report.Quorum {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		var err error
		if v.evidence.Auth, err = v.Etcd.observer.AskAuth(ctx, v.Report); err != nil {
			notChecked = append(notChecked, "whether etcd's authentication is on: "+err.Error())
		}
		if v.Cluster.HasLimits() || v.evidence.Auth.Enabled {
			if err := v.Store.CheckFullAccess(); err != nil {
				notChecked = append(notChecked, "the clients' roles and permissions: "+problem.OneLine(err))
				v.evidence.Auth.BlocksJoins = false // such a client may not see the members' user
			} else {
				v.evidence.RBAC, v.evidence.RBACErr = v.compareRights(ctx)
			}
		}
		if lock, err := v.Etcd.ReadLock(ctx, v.Report); err != nil && v.Etcd.HasMaintenance() {
			notChecked = append(notChecked, "the maintenance lock: "+err.Error())
		} else if err == nil && (v.Etcd.HasMaintenance() || lock.Pause != nil) {
			v.evidence.Maintenance = &lock.Maintenance
		}
		if err := v.compareHashes(ctx); err != nil {
			notChecked = append(notChecked, "whether the members' data agrees: "+err.Error())
		} else if err := v.checkMajority(ctx); err != nil {
			notChecked = append(notChecked, "whether the majority has the right data: "+err.Error())
		}
	}
	v.assess()
	v.Report.NotChecked = append(v.Report.NotChecked, notChecked...)
}

func (v *View) compareRights(ctx context.Context) (*rbac.Plan, error) {
	switch have, err := v.Etcd.ReadRights(ctx, v.Report); {
	case err != nil:
		return nil, err
	case v.Secrets.HasKeys():
		return rbac.NewPlan(v.Cluster, rbac.Users(v.Cluster, v.Secrets), have)
	default:
		return rbac.Compare(v.Cluster, have)
	}
}

// awaitElection asks again while a majority answers and has no leader. An election is no lost quorum.
func (v *View) awaitElection(ctx context.Context, timeout time.Duration) {
	const electionTime, pause = 4 * time.Second, 500 * time.Millisecond
	deadline := time.Now().Add(min(electionTime, timeout))
	answered := func(m health.Member) bool { return m.Answered && m.Votes && !m.Foreign }
	majority := health.Majority(len(v.Report.Voters()))
	for !v.Report.Quorum && len(v.Report.Where(answered)) >= majority && time.Now().Before(deadline) {
		time.Sleep(pause)
		ctx, cancel := context.WithTimeout(ctx, min(askTimeout, timeout))
		atOnce(v.answers, func(i int, answer health.Answer) {
			if answer.Status != nil {
				v.Etcd.observer.AskAgain(ctx, &v.answers[i])
			}
		})
		cancel()
		v.assess()
	}
}

func (v *View) compareHashes(ctx context.Context) (err error) {
	// Under a CORRUPT alarm the cluster serves nobody, and the remedy depends on the hashes.
	if v.Report.IsLarge() && !v.Report.Alarmed(health.Corrupt) {
		return fmt.Errorf("the database is larger than %s; %s compares them", health.Size(health.HashLimit),
			v.Report.Hint("backup", "--to", "PATH"))
	}
	v.evidence.Differing, err = v.Etcd.observer.CompareHashes(ctx, v.Report)
	v.evidence.HashesCompared = err == nil
	return err
}

// checkMajority asks only if the advice may be to reset a member for its hash.
func (v *View) checkMajority(ctx context.Context) (err error) {
	if differing := v.evidence.Differing; len(differing) > 0 || v.Report.SuspectsAHash() {
		v.evidence.Agreement, err = v.Etcd.checkAgreement(ctx, v.Report, v.Report.LastAgreement(v.evidence.Agents), differing)
	}
	return err
}

// askAgents needs no quorum: after a loss of it, the backups' age matters most.
func (v *View) askAgents(ctx context.Context, timeout time.Duration) error {
	if v.Cluster.Agent == nil || v.Etcd.via == route.Kube && !v.Cluster.UploadsBackups() {
		return nil
	}
	if v.Etcd.via == route.Kube {
		return errors.New("the agents cannot be reached through Kubernetes; see `etcdgen backup list`")
	}
	// Without backups, a port that is closed from here is not worth a long wait.
	if !v.Cluster.UploadsBackups() {
		timeout = min(timeout, time.Second)
	}
	ctx, cancel := context.WithTimeout(ctx, min(timeout, askTimeout))
	defer cancel()
	var mu sync.Mutex
	v.evidence.Agents = map[string]member.AgentStatus{}
	atOnce(v.answers, func(_ int, answer health.Answer) {
		// A foreign member's backups are another cluster's.
		if answer.Unknown || answer.Unlisted || answer.IsJoin || v.Report.Member(answer.Member).Foreign {
			return
		}
		target := answer.Target
		target.Port, target.IsOtherPort = v.Cluster.Agent.MetricsPort, true
		if status, err := v.Etcd.observer.AskAgent(ctx, target); err == nil {
			mu.Lock()
			defer mu.Unlock()
			v.evidence.Agents[answer.Member] = status
		}
	})
	return nil
}
