package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/access/etcdclient"
	"github.com/etcdgen/etcdgen/internal/access/git"
	"github.com/etcdgen/etcdgen/internal/access/remote"
	"github.com/etcdgen/etcdgen/internal/access/route"
	"github.com/etcdgen/etcdgen/internal/access/ssh"
	"github.com/etcdgen/etcdgen/internal/clusterlock"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/rbac"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// hashLimit is the database size up to which status compares hashes. Each member reads all of its keys for one.
const hashLimit = 100 << 20

// lookTimeout is short, since where SSH is filtered every run waits for it.
const lookTimeout = 5 * time.Second

// A View is a cluster seen once, without locking or changing anything.
type View struct {
	*etcdclient.Observer
	Route  *route.Route
	Report *health.Report

	cluster  *spec.Cluster
	secrets  *secrets.Secrets
	answers  []health.Answer
	evidence health.Evidence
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
	machines := make(chan map[string]health.Machine, 1)
	if c.FindsAddresses() {
		// Only the machines know where they are now, so they come first, in half of the time.
		surveyCtx, cancel := context.WithTimeout(ctx, timeout/2)
		defer cancel()
		surveyed := surveyMachines(surveyCtx, c, via, timeout/2)
		machines <- surveyed
		c = health.WithFoundAddresses(c, surveyed)
	} else {
		go func() { machines <- surveyMachines(ctx, c, via, timeout) }()
	}

	endpoints := append(health.Endpoints(c), health.JoinEndpoints(c)...)
	way, err := route.Open(ctx, c, via, health.Targets(endpoints))
	if err != nil {
		return nil, err
	}
	observer, err := NewObserver(way.Dialer, s, timeout)
	if err != nil {
		defer way.Close()
		return nil, err
	}
	v := &View{Observer: observer, Route: way, cluster: c, secrets: s, evidence: evidence}
	v.answers = observer.Observe(ctx, endpoints)
	v.evidence.Machines = <-machines
	v.evidence.Behind = Behind(checkout, v.evidence.Machines)
	v.assess()
	return v, nil
}

func (v *View) assess() {
	v.Report = health.Assess(v.cluster, v.answers, v.evidence)
	v.Report.Via = string(v.Route.Via)
}

// Examine adds to the report what only members with a quorum can tell: whether
// their data agrees, whether etcd's authentication is on, and who holds the maintenance
// lock. It also asks the agents about the backups. It has a timeout of its own,
// since a silent member uses up that of [Look].
func (v *View) Examine(ctx context.Context, now time.Time, timeout time.Duration) {
	_, expired := v.secrets.CheckExpiry(now)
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
			var have rbac.State
			if have, v.evidence.RightsErr = v.ReadRights(ctx, v.cluster, v.Report); v.evidence.RightsErr == nil {
				v.evidence.Rights, v.evidence.RightsErr = rbac.NewPlan(v.cluster, rbac.Users(v.cluster, v.secrets), have)
			}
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
	answered := func(m health.Member) bool { return m.Answered && m.Votes && !m.Foreign }
	majority := health.Majority(len(v.Report.Voters()))
	for !v.Report.Quorum && len(v.Report.Where(answered)) >= majority && time.Now().Before(deadline) {
		time.Sleep(pause)
		ctx, cancel := context.WithTimeout(ctx, min(lookTimeout, timeout))
		var wg sync.WaitGroup
		for i := range v.answers {
			if answer := &v.answers[i]; answer.Status != nil {
				wg.Go(func() { v.AskAgain(ctx, answer) })
			}
		}
		wg.Wait()
		cancel()
		v.assess()
	}
}

func (v *View) compareHashes(ctx context.Context) (err error) {
	large := slices.ContainsFunc(v.Report.Serving(), func(m health.Member) bool { return m.DBSize >= hashLimit })
	// Under a CORRUPT alarm the cluster serves nobody, and the remedy depends on the hashes.
	if large && !v.Report.Alarmed(health.Corrupt) {
		return fmt.Errorf("the database is larger than %s; %s compares them", health.Size(hashLimit),
			v.Report.Hint("backup", "--to", "PATH"))
	}
	v.evidence.Differing, err = v.CompareHashes(ctx, v.Report)
	v.evidence.HashesAgree = err == nil && len(v.evidence.Differing) == 0
	return err
}

func surveyMachines(ctx context.Context, c *spec.Cluster, via route.Via, timeout time.Duration) map[string]health.Machine {
	var (
		wg       sync.WaitGroup
		mu       sync.Mutex
		machines = map[string]health.Machine{}
	)
	local := route.ThisMember(c)
	for _, m := range c.Members {
		login := ssh.Login{SSH: c.SSH, Host: c.SSHHost(m), Timeout: min(timeout, lookTimeout), NoPrompt: true}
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

func surveyMachine(ctx context.Context, c *spec.Cluster, m spec.Member, login ssh.Login) health.Machine {
	state, diagnosis, err := remote.Survey(ctx, login)
	switch cluster := state.Installed[member.ClusterVar]; {
	case err != nil:
		return health.Machine{Err: err}
	case state.Name() != m.Name, cluster != "" && cluster != c.Name:
		return health.Machine{Err: fmt.Errorf("%s leads to another machine", login.Host)}
	}
	return health.Machine{State: state, Diagnosis: diagnosis}
}

// askUploaders needs no quorum: after a loss of it, the backups' age matters most.
func (v *View) askUploaders(ctx context.Context, timeout time.Duration) error {
	if !v.cluster.UploadsBackups() {
		return nil
	}
	if v.Route.Via == route.Kube {
		return errors.New("the agents cannot be reached through Kubernetes; see `etcdgen backup list`")
	}
	ctx, cancel := context.WithTimeout(ctx, min(timeout, lookTimeout))
	defer cancel()
	var (
		wg sync.WaitGroup
		mu sync.Mutex
	)
	v.evidence.Uploads = map[string]member.UploadStatus{}
	for _, answer := range v.answers {
		// A foreign member's backups are another cluster's.
		if answer.Unknown || answer.Unlisted || answer.IsJoin || v.Report.Member(answer.Member).Foreign {
			continue
		}
		wg.Go(func() {
			target := answer.Target
			target.Port, target.IsOtherPort = v.cluster.Agent.MetricsPort, true
			if status, err := v.AskAgent(ctx, target); err == nil {
				mu.Lock()
				defer mu.Unlock()
				v.evidence.Uploads[answer.Member] = status
			}
		})
	}
	wg.Wait()
	return nil
}

// readLock does nothing in a cluster whose members do not use the lock.
func (v *View) readLock(ctx context.Context) error {
	used := v.cluster.UsesLock()
	for _, machine := range v.evidence.Machines {
		used = used || machine.State.Agent.Settings.UsesLock()
	}
	if !used {
		return nil
	}
	client, err := v.Client(v.Report.Serving()[0].Target)
	if err != nil {
		return err
	}
	lock, err := clusterlock.Read(ctx, client)
	if err == nil {
		v.evidence.Maintenance = &lock.Maintenance
	}
	return err
}

// ReadEvidence gathers what the checkout knows.
func ReadEvidence(store secrets.Store, s *secrets.Secrets) (health.Evidence, error) {
	e := health.Evidence{LockPath: store.LockPath(), Secrets: s, StaleSecrets: store.CheckFresh(s) != nil}
	var err error
	if e.Lock, err = store.RecordedCluster(); err == nil {
		e.Credentials, err = store.Credentials(s, time.Now())
	}
	return e, err
}

// ReadCheckout is the cluster file and its lock file, for a comparison with the members' generations.
func ReadCheckout(store secrets.Store) (history.Checkout, error) {
	c := store.Cluster
	locked, err := store.Generations()
	aliases := c.Aliases()
	files := git.Files{Main: aliases[len(aliases)-1], All: c.Sources()}
	return history.Checkout{Locked: locked, Settings: c.RecordedSettings(), Files: c.RecordedFiles(), Repository: files}, err
}

// Behind finds the machines' generation that the checkout would undo.
func Behind(checkout history.Checkout, machines map[string]health.Machine) *history.Generation {
	var members history.Members
	for _, machine := range machines {
		members = append(members, machine.State.Generations)
	}
	if unknown, found := checkout.Unknown(members); found {
		return &unknown
	}
	return nil
}
