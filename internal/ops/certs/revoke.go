package certs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/render"
	"github.com/etcdgen/etcdgen/internal/secrets"
	"github.com/etcdgen/etcdgen/internal/spec"
)

// A Revocation asks for all certificates of one client or member to be refused.
type Revocation struct {
	Name string
	// Force takes it for a client, although nothing shows that there ever was one of that name.
	Force bool
}

// holder takes client/NAME and member/NAME too, for a name that both have.
func (r Revocation) holder(c *spec.Cluster, record credentials.Record) (h credentials.Holder, known bool, err error) {
	name := strings.ToLower(r.Name)
	candidates := []credentials.Holder{{Client: name}, {Member: name}}
	if rest, found := strings.CutPrefix(name, "client/"); found {
		candidates, name = []credentials.Holder{{Client: rest}}, rest
	} else if rest, found := strings.CutPrefix(name, "member/"); found {
		candidates = []credentials.Holder{{Member: rest}}
	}
	candidates = slices.DeleteFunc(candidates, func(h credentials.Holder) bool {
		return !slices.Contains(c.Holders(), h) && !record.Has(h)
	})
	if len(candidates) == 1 {
		return candidates[0], true, nil
	}
	if len(candidates) > 1 {
		return h, false, problem.New(name+" is the name of a client and of a member; nothing was revoked",
			"write client/"+name+" or member/"+name)
	}
	if r.Force && spec.IsClientName(name) {
		return credentials.Holder{Client: name}, false, nil
	}
	// A misspelt name would otherwise leave the real certificate working, with a report of success.
	_, err = c.Client(name)
	return h, false, errors.Join(err, problem.New("nothing was revoked",
		"if a client of exactly that name was deleted from the file, add --force; "+
			"the certificates of a member that is on no record end only with `etcdgen certs rotate`"))
}

// Revoke records it, renders into dir, and says what to do next. It needs no network.
func Revoke(store secrets.Store, r Revocation, dir string, now time.Time) (summary string, warnings problem.List, err error) {
	c := store.Cluster
	var (
		holder credentials.Holder
		known  bool
		record credentials.Record
	)
	revocation, err := plan(store, now, func(s secrets.Secrets) (_ *secrets.Secrets, err error) {
		if _, err := s.CheckExpiry(now); err != nil {
			return nil, err
		}
		if record, err = project.Credentials(store, &s, dir, now); err != nil {
			return nil, err
		}
		if holder, known, err = r.holder(c, record); err != nil {
			return nil, err
		}
		// A lock file of an earlier release does not have them.
		record = credentials.Merge(record, render.New(c, &s).Credentials(now))
		// Only apply can tell when a member's certificates are no longer needed.
		if slices.ContainsFunc(record, func(e credentials.Entry) bool {
			return e.Member != "" && e.Holder == holder && e.State != credentials.Revoked
		}) {
			s.ReplaceKeys(holder.Member, record, now)
			return &s, nil
		}
		record = credentials.Merge(record, credentials.Record{{Holder: holder, Keys: s.KeysOf(holder), State: credentials.Revoked}})
		store.Revoke(&s, holder, now)
		return &s, nil
	})
	if err != nil {
		return "", nil, err
	}
	result, err := revocation.commit(dir)
	if err != nil {
		return "", nil, err
	}
	// These have the certificates that other secrets gave. apply would find them too, unless these secrets are lost first.
	ended := record.Where(func(e credentials.Entry) bool { return e.Holder == holder && holder.Client != "" })
	record = credentials.Merge(record, result.Renderer.Credentials(now), ended.As(credentials.Revoked))
	result.Warnings.Absorb(store.RecordCredentials(record, now))

	which := "every certificate of " + holder.Name()
	if revocation.after.HasUnrecorded() || holder.Member != "" {
		which = "the certificates of " + holder.Name() + " that are on record"
	}
	if revocation.after.HasUnrecorded() {
		result.Warnings.Add(unrecordedWarning())
	}
	if !known {
		which = "any certificate that a client named " + holder.Name() + " has had"
		result.Warnings.Add(problem.Problem{
			Msg:  "if " + holder.Name() + " was a member, its certificates are on no record, and still work",
			Hint: "in that case, replace the CA with `etcdgen certs rotate`",
		})
	}
	done := fmt.Sprintf("The next apply revokes %s. Until then the members accept them.", which)
	return advice(done, stepsAfterRevoking(holder, result, store)...), result.Warnings, nil
}

func stepsAfterRevoking(h credentials.Holder, result *project.Result, store secrets.Store) []string {
	c := result.Cluster
	steps := []string{"Deliver the revocation list, and restart the members to end open connections: etcdgen apply " + c.File}
	if _, err := c.Client(h.Client); err == nil {
		steps = append(steps, fmt.Sprintf("Give %s its new files from %s. No other client needs any.",
			h.Client, filepath.Join(clientsDir(result), h.Client)))
	}
	steps = append(steps, "Back up "+store.Path()+", and commit the lock file.")
	if c.Certs.Delivery == spec.Embedded {
		steps = append(steps, "Refresh any stored user-data: a machine reinstalled from it accepts them until an apply.")
	}
	return steps
}

func unrecordedWarning() problem.Problem {
	return problem.Problem{
		Msg: "certificates from before a renewal by etcdgen's first release, and any that your own CA has signed " +
			"elsewhere, are not on record; they still work until they expire, and cannot be revoked",
		Hint: "if there may be any, replace the CA with `etcdgen certs rotate`",
	}
}
