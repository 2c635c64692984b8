package fleet

import (
	"cmp"
	"errors"
	"slices"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/member/observed"
	"github.com/etcdgen/etcdgen/internal/problem"
)

// CheckSecrets fails unless the secrets are those that the lock file and the members record, or later ones.
func (f *Fleet) CheckSecrets() error {
	if err := f.Store.CheckFresh(f.Secrets); err != nil {
		return err
	}
	hint := "get the current secrets file; only if it is lost, run `etcdgen apply " + f.Cluster.File + " --allow-older-secrets`"
	return cmp.Or(f.checkMachines(health.NewerSecrets, hint), f.CheckNoDroppedCA())
}

// CheckNoDroppedCA is the part of [Fleet.CheckSecrets] that no flag overrides, since
// the old CA may have been dropped because its key was stolen.
func (f *Fleet) CheckNoDroppedCA() error {
	return f.checkMachines(health.DroppedCA, "get the current secrets file; if it is lost, move "+f.Store.LockPath()+
		" away, run `etcdgen certs renew`, finish or cancel the rotation with `etcdgen certs rotate`, "+
		"as the members have, and apply with --allow-older-secrets")
}

func (f *Fleet) checkMachines(rule func(health.Secrets, observed.State) string, hint string) error {
	for _, m := range f.Machines.WithUnlisted() {
		if cause := rule(f.Secrets, m.State); cause != "" {
			return problem.InFile(f.Store.Path(), "these secrets are out of date: "+cause, hint)
		}
	}
	return nil
}

// CheckNoLostRevocation is for secrets that are about to be exchanged for the current ones.
func (f *Fleet) CheckNoLostRevocation() error {
	var errs []error
	for _, r := range f.Secrets.Revoked {
		lists := func(m *Machine) bool { return m.State.Revocations.All().HasAll(r.Serials) }
		// A member's revocation shows in no list until it is in force, so the other secrets have to be looked at.
		if r.Member != "" || !slices.ContainsFunc(f.Machines.Reached(), lists) {
			revoke := problem.Command([]string{"etcdgen", "certs", "revoke", f.Cluster.File, r.Name()})
			errs = append(errs, problem.New("these secrets revoke "+r.String()+", which the current ones may not",
				"once you have those, and unless `etcdgen certs list` shows it as revoked, run "+revoke+" again"))
		}
	}
	return errors.Join(errs...)
}

// Revoked is [health.Revoked] for the machines as they were last read.
func (f *Fleet) Revoked() credentials.Serials {
	states, _ := f.Machines.states()
	return health.Revoked(f.Etcd.evidence.Credentials, states)
}
