package certs

import (
	"fmt"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Renew gives every member and client a new key and certificate, renders them
// into dir, and says what to do next. It needs no network.
func Renew(store secrets.Store, dir string, now time.Time) (summary string, warnings problem.List, err error) {
	c := store.Cluster
	renewal, err := plan(store, now, func(s secrets.Secrets) (*secrets.Secrets, error) {
		if err := store.CatchUp(&s, now); err != nil {
			return nil, err
		}
		return &s, s.Renew(c.Certs.Validity, now)
	})
	if err != nil {
		return "", nil, err
	}
	result, err := renewal.commit(dir)
	if err != nil {
		return "", nil, err
	}
	done := fmt.Sprintf("Renewed the certificates of %s, until %s", c.Name, renewal.after.NotAfter.Format(time.DateOnly))
	if renewal.after.NotAfter.Equal(renewal.after.Issuer().Certificate().NotAfter) {
		done += ", when the CA expires"
	}
	earlier := "its earlier ones have expired"
	if end := renewal.before.NotAfter; end.After(now) {
		earlier = "its earlier ones stay valid until " + end.Format(time.DateOnly)
	}
	return advice(done+".", append([]string{
		"Deliver them, which restarts no running member: etcdgen apply " + c.File,
		fmt.Sprintf("Give each client its files from %s; %s.", clientsDir(result), earlier),
		"Back up " + store.Path() + ", and commit the lock file.",
	}, refreshUserData(c)...)...), result.Warnings, nil
}
