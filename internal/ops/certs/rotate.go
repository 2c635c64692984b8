package certs

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// A Step is the next step of a CA rotation, not taken yet.
type Step struct{ change }

// NextStep works out the step. It writes nothing and needs no network.
func NextStep(store secrets.Store, now time.Time) (Step, error) {
	planned, err := plan(store, now, func(s secrets.Secrets) (*secrets.Secrets, error) {
		// Step 2 is a renewal.
		if s.Phase == secrets.TrustBoth {
			if err := store.CatchUp(&s, now); err != nil {
				return nil, err
			}
		}
		return s.Rotated(store.Cluster, now)
	})
	return Step{planned}, err
}

// CancelRotation drops the CA of step 1, renders into dir, and says what to do next. It needs no network.
func CancelRotation(store secrets.Store, dir string, now time.Time) (summary string, warnings problem.List, err error) {
	planned, err := plan(store, now, func(s secrets.Secrets) (*secrets.Secrets, error) {
		if err := store.CatchUp(&s, now); err != nil {
			return nil, err
		}
		return s.Cancelled(store.Cluster, now)
	})
	if err != nil {
		return "", nil, err
	}
	result, err := planned.commit(dir)
	if err != nil {
		return "", nil, err
	}
	return advice("The new CA is dropped, and the certificates are renewed from the old one. The earlier ones stay valid.", append([]string{
		"Restart the members without it, one at a time: etcdgen apply " + store.Cluster.File,
		"Give each client that got the ca.crt of step 1 the one from " + clientsDir(result) + ".",
		"Back up " + store.Path() + ", and commit the lock file.",
	}, refreshUserData(store.Cluster)...)...), result.Warnings, nil
}

func (s Step) caExpired() bool { return s.before.CAExpired(s.now) }

func (s Step) newCA() string {
	if s.after.ImportedFrom == "" {
		return "a new one that etcdgen generates"
	}
	return "the one from " + s.after.ImportedFrom
}

// Question asks for what no check of the members can tell: whether the clients are ready.
func (s Step) Question() string {
	name := s.store.Cluster.Name
	switch {
	case s.caExpired():
		return fmt.Sprintf("The CA of %s expired on %s. Replace it, and every certificate at once, with %s?",
			name, s.before.Issuer().Certificate().NotAfter.Format(time.DateOnly), s.newCA())
	case s.after.Phase == secrets.TrustBoth:
		return fmt.Sprintf("Start to replace the CA of %s with %s?", name, s.newCA())
	case s.after.Phase == secrets.IssueNew:
		return "After this step and its apply, a client without the ca.crt of step 1 cannot connect. " +
			"Do all clients have it?"
	}
	return "After this step and its apply, a client without its certificate of step 2 cannot connect. " +
		"Do all clients have it?"
}

// Take stores the step, renders it into dir, and says what to do next.
func (s Step) Take(dir string) (summary string, warnings problem.List, err error) {
	result, err := s.commit(dir)
	if err != nil {
		return "", nil, err
	}
	c, clients := s.store.Cluster, clientsDir(result)
	apply, again := ": etcdgen apply "+c.File, "Take the next step: etcdgen certs rotate "+c.File
	switch {
	case s.caExpired():
		summary = advice("Steps 1 and 2 of 3: the new CA has issued every certificate.",
			"Deliver them, which restarts every member"+apply,
			"Give each client all its files from "+clients+".", again)
	case s.after.Phase == secrets.TrustBoth:
		summary = advice("Step 1 of 3: the new CA is trusted beside the old.",
			"Restart the members with it, one at a time"+apply,
			"Give each client its new ca.crt from "+clients+", and restart it, before step 2.", again)
	case s.after.Phase == secrets.IssueNew:
		summary = advice("Step 2 of 3: the new CA has issued every certificate, with new keys.",
			"Deliver them, which restarts no member"+apply,
			"Give each client its new client.crt and client.key from "+clients+" before step 3.", again)
	default:
		const done = "Step 3 of 3: the old CA is dropped. Members accept its certificates until they restart."
		summary = advice(done, append([]string{
			"Restart the members without it, one at a time" + apply,
			"Give each client its new ca.crt from " + clients + ", so that it too stops trusting the old CA.",
			"Back up " + s.store.Path() + ", and commit the lock file: earlier copies no longer work.",
		}, refreshUserData(c)...)...)
	}
	if s.after.Newest() != s.before.Newest() {
		result.Warnings = append(result.Warnings, s.after.ChainWarnings(c)...)
	}
	// The summary says better that a rotation is under way.
	unfinished := s.after.Unfinished(c)
	inSummary := func(w problem.Problem) bool { return w.Field == "" && slices.Contains(unfinished, w) }
	return summary, slices.DeleteFunc(result.Warnings, inSummary), nil
}
