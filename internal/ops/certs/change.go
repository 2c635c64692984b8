// Package certs lists, renews, revokes and rotates a cluster's certificates.
//
// It changes the secrets file and the output directory, and never a member: that is
// left to apply.
package certs

import (
	"fmt"
	"path/filepath"
	"reflect"
	"time"

	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A change is new secrets that are known to render, and are not stored yet.
type change struct {
	store         secrets.Store
	before, after *secrets.Secrets
	now           time.Time
}

// plan has derive make the next secrets from a copy of the stored ones.
func plan(store secrets.Store, now time.Time, derive func(secrets.Secrets) (*secrets.Secrets, error)) (change, error) {
	before, err := store.Open()
	if err != nil {
		return change{}, err
	}
	if err := store.CheckFresh(before); err != nil {
		return change{}, err
	}
	if err := store.CheckKnowsOfLeavers(before); err != nil {
		return change{}, err
	}
	after, err := derive(*before)
	if err != nil {
		return change{}, err
	}
	// A new CA is tried as the issuer, so that one that cannot sign is never rolled out.
	trial := *after
	if trial.Phase == secrets.TrustBoth {
		trial.Phase = secrets.IssueNew
	}
	if _, err := render.New(store.Cluster, &trial).Files(); err != nil {
		return change{}, fmt.Errorf("%w\nthe secrets were not changed", err)
	}
	return change{store, before, after, now}, nil
}

// commit stores the secrets, and renders them into dir.
func (c change) commit(dir string) (*project.Result, error) {
	if err := c.store.Replace(c.before, c.after); err != nil {
		return nil, err
	}
	result, err := project.Render(c.store, dir, c.now)
	if err != nil {
		return nil, fmt.Errorf("%w\nthe secrets were changed, but not rendered\n"+
			"  hint: do not repeat this command; run `etcdgen render %s`", err, c.store.Cluster.File)
	}
	if !reflect.DeepEqual(c.before.Revoked, c.after.Revoked) {
		result.Warnings.Absorb(result.RecordChangeFrom(c.before, c.now))
	}
	return result, nil
}

// advice says what was done, and numbers what the user is to do next.
func advice(done string, steps ...string) string { return done + "\n" + project.NextSteps(steps) }

func clientsDir(result *project.Result) string { return filepath.Join(result.Dir, "clients") }

// refreshUserData is a step wherever configs carry certificates.
func refreshUserData(c *spec.Cluster) []string {
	if c.Certs.Delivery != spec.Embedded {
		return nil
	}
	return []string{"Refresh any stored user-data: a machine reinstalled from it gets the earlier certificates."}
}
