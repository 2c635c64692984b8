package certs

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Revocation asks for all certificates of one client to be refused.
type Revocation struct {
	Client string
	// Force goes on although nothing shows that there ever was such a client.
	Force bool
}

// Revoke records it, renders into dir, and says what to do next. It needs no network.
func Revoke(store secrets.Store, r Revocation, dir string, now time.Time) (summary string, warnings problem.List, err error) {
	c, name := store.Cluster, strings.ToLower(r.Client)
	client, notInFile := c.Client(name)
	revocation, err := plan(store, now, func(s secrets.Secrets) (*secrets.Secrets, error) {
		if _, err := s.CheckExpiry(now); err != nil {
			return nil, err
		}
		known := slices.Concat(store.DeletedClients(&s, now), project.UnlistedClients(c, cmp.Or(dir, project.DefaultDir(c))))
		// A misspelt name would otherwise leave the real certificate working, with a report of success.
		isForced := r.Force && spec.IsClientName(name)
		if notInFile != nil && !slices.Contains(known, name) && s.RevocationOf(name).Count == 0 && !isForced {
			return nil, errors.Join(notInFile, problem.New("nothing was revoked",
				"if a client of exactly that name was deleted from the file, add --force"))
		}
		return &s, s.Revoke(name, now)
	})
	if err != nil {
		return "", nil, err
	}
	result, err := revocation.commit(dir)
	if err != nil {
		return "", nil, err
	}
	done := "Revoked every certificate of " + name + ". The members accept them until the next apply."
	if revocation.after.HasUnrecorded() {
		done = "Revoked the certificates of " + name + " that are on record. The members accept them until the next apply."
		result.Warnings.Add(unrecordedWarning())
	}
	steps := []string{"Restart the members with the revocation list, one at a time: etcdgen apply " + c.File}
	if notInFile == nil {
		steps = append(steps, fmt.Sprintf("Give %s its new files from %s. No other client needs any.",
			client.Name, filepath.Join(clientsDir(result), client.Name)))
	} else {
		result.Warnings.Absorb(store.ForgetClient(name))
	}
	steps = append(steps, "Back up "+store.Path()+", and commit the lock file.")
	if c.Certs.Delivery == spec.Embedded {
		steps = append(steps, "Refresh any stored user-data: a machine reinstalled from it accepts them until an apply.")
	}
	return advice(done, steps...), result.Warnings, nil
}

func unrecordedWarning() problem.Problem {
	return problem.Problem{
		Msg: "certificates from before a renewal by etcdgen's first release, and any that your own CA has signed " +
			"elsewhere, are not on record; they still work until they expire, and cannot be revoked",
		Hint: "if there may be any, replace the CA with `etcdgen certs rotate`",
	}
}
