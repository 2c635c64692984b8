package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdgen/etcdgen/internal/credentials"
	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/ops/fleet"
	"github.com/etcdgen/etcdgen/internal/planner"
	"github.com/etcdgen/etcdgen/internal/problem"
	"github.com/etcdgen/etcdgen/internal/project"
	"github.com/etcdgen/etcdgen/internal/secrets"
)

// Records are what a run writes down before it delivers anything: its generation, its secrets, and the credentials.
type Records struct {
	Generation fleet.NextGeneration
	Access     *planner.Access
	options    planner.Options
	// older is true if the secrets are not the recorded ones, and are to be used all the same.
	older bool
	// stored are the secrets as their file has them, without any new keys.
	stored *secrets.Secrets
	// texts are the members' records of the credentials.
	texts sync.Map
}

// ReadRecords refuses a checkout that is behind the file's members. From then on the fleet has the secrets that the run delivers.
func ReadRecords(ctx context.Context, f *fleet.Fleet, options planner.Options) (*Records, error) {
	awaitDisks(ctx, f)
	r := &Records{stored: f.Secrets, options: options}
	// The generation to overwrite may be that of a member which the file lacks.
	if err := r.checkCheckout(ctx, f, options.Overwrite == 0); err != nil {
		return nil, err
	}
	if err := r.readAccess(ctx, f); err != nil || len(r.Access.NewKeys) == 0 {
		return r, err
	}
	return r, f.UseSecrets(r.Access.Secrets)
}

// AddUnlisted follows once the fleet has logged in to the members that the file lacks, which may be ahead of the others.
func (r *Records) AddUnlisted(ctx context.Context, f *fleet.Fleet) error {
	if err := r.checkCheckout(ctx, f, true); err != nil {
		return err
	}
	theirs, err := r.readCredentials(ctx, f.Machines.WithUnlisted()[len(f.Machines.Reached()):])
	if err != nil || len(theirs) == 0 {
		return err
	}
	if r.Access.Add(theirs); r.Access.Secrets == f.Secrets {
		return nil
	}
	return f.UseSecrets(r.Access.Secrets)
}

// noteSeries has a new generation know of the etcd that runs, so that a later run may finish its downgrade.
func (r *Records) noteSeries(nodes planner.Nodes) {
	if g := &r.Generation; g.IsNew {
		for _, n := range nodes {
			g.Series = max(g.Series, n.Running.Minor)
		}
	}
}

func (r *Records) checkCheckout(ctx context.Context, f *fleet.Fleet, withGeneration bool) (behind error) {
	if f.CompareGenerations(); withGeneration {
		r.Generation, behind = f.PlanGeneration(ctx, r.options.Overwrite, r.options.Version)
	}
	stale := f.CheckSecrets()
	if r.older = r.older || stale != nil; r.options.AllowOlderSecrets {
		stale = f.CheckNoDroppedCA()
	} else if stale != nil {
		stale = errors.Join(stale, f.CheckNoLostRevocation())
	}
	return errors.Join(behind, stale)
}

// diskTime is how long a machine that has just booted may take to mount its data disk.
const diskTime = time.Minute

// awaitDisks comes first, since a member seems to have neither data nor records until then.
func awaitDisks(ctx context.Context, f *fleet.Fleet) {
	// The plan reports each that is not mounted in the end.
	_ = fleet.Each(f.Machines.Reached(), func(m *fleet.Machine) error {
		if !m.State.Unmounted {
			return nil
		}
		f.Progress.Logf("%s: waiting for its data disk", m.Name)
		return awaitDisk(ctx, f.Progress, m)
	})
}

func awaitDisk(ctx context.Context, progress fleet.Progress, m *fleet.Machine) error {
	return progress.WaitAtMost(ctx, diskTime, func() error {
		if err := m.Refresh(ctx); err != nil || !m.State.Unmounted {
			return fleet.Permanent(err)
		}
		return planner.ErrUnmounted
	})
}

func (r *Records) readCredentials(ctx context.Context, machines []*fleet.Machine) (credentials.Record, error) {
	onMembers := make([]credentials.Record, len(machines))
	err := fleet.Each(machines, func(m *fleet.Machine) error {
		record, text, err := m.ReadCredentials(ctx)
		onMembers[slices.Index(machines, m)] = record
		r.texts.Store(m, text)
		return err
	})
	return credentials.Merge(onMembers...), err
}

func (r *Records) readAccess(ctx context.Context, f *fleet.Fleet) error {
	now, machines := time.Now(), f.Machines.Reached()
	applied, err := r.readCredentials(ctx, machines)
	if err != nil {
		return err
	}
	local, err := project.Credentials(f.Store, f.Secrets, "", now)
	if err != nil {
		return err
	}
	var listed credentials.Serials
	for _, m := range machines {
		listed = credentials.Union(listed, m.State.Revocations.All())
	}
	r.Access = planner.NewAccess(f.Cluster, f.Secrets, credentials.Merge(local, applied), listed, now)
	if err := r.Access.CheckPasswords(applied); err != nil && !r.options.AllowOlderSecrets {
		return err
	}
	r.Access.NoteNewClients(applied)
	for _, m := range machines {
		r.Access.AddMachine(m.State)
	}
	// A name that was added and rendered while this run waited is on record, and has not left the file.
	if due, undecided := r.Access.Surplus(); len(due)+len(undecided) > 0 {
		return f.CheckSettingsAreOnDisk()
	}
	return nil
}

// Notes are for a plan.
func (r *Records) Notes() (notes []string) {
	if g := r.Generation; g.Undoes != "" {
		notes = append(notes, fmt.Sprintf("this overwrites generation %d\n%s", g.Overwrites, g.Undoes))
	}
	return notes
}

// Begin saves any new keys, and records the generation. It returns apart what members could not
// store, since a full disk must not keep certificates from being renewed or revoked.
func (r *Records) Begin(ctx context.Context, f *fleet.Fleet) (unrecorded, err error) {
	if len(r.Access.NewKeys) > 0 {
		if r.older {
			err = f.Store.RecordSecrets(r.stored)
		}
		if err == nil {
			err = f.Store.Replace(r.stored, f.Secrets)
		}
		if err != nil {
			return nil, fmt.Errorf("%s was revoked, and needs new keys, which cannot be saved; nothing was changed:\n%w",
				r.Access.NewKeys[0], err)
		}
		f.Progress.Logf("saved new keys in %s; back that file up, and run `etcdgen render %s` for the clients' files",
			f.Store.Path(), f.Cluster.File)
	}
	if unrecorded = f.RecordGeneration(ctx, r.Generation); r.Generation.IsNew && unrecorded == nil {
		advice := "; commit " + f.Cluster.File + " and " + f.Store.LockPath() + " together"
		if f.Cluster.TrialDir != "" {
			advice = ""
		}
		f.Progress.Logf("recorded generation %d%s", r.Generation.Number, advice)
	}
	return unrecorded, nil
}

// RecordCredentials writes the lock file, and then each member that has another record.
func (r *Records) RecordCredentials(ctx context.Context, f *fleet.Fleet) error {
	if err := f.Store.RecordCredentials(r.Access.Record, r.Access.Now); err != nil {
		f.Progress.Logf("warning: cannot record the certificates: %s", problem.OneLine(err))
	}
	text := r.Access.Record.Text()
	return fleet.Each(f.Machines.WithUnlisted(), func(m *fleet.Machine) error {
		if stored, _ := r.texts.Load(m); stored == string(text) {
			return nil
		}
		if err := m.Session.WriteCredentials(ctx, text); err != nil {
			return fmt.Errorf("cannot record the certificates: %w", err)
		}
		r.texts.Store(m, string(text))
		return nil
	})
}

// recordSecrets tells the machines and the lock file which secrets are current. It
// comes before any certificate is installed, so that an older checkout is refused
// even after a run that was cut off.
func recordSecrets(ctx context.Context, f *fleet.Fleet, machines []*fleet.Machine, changing bool) {
	hash := f.Secrets.Hash()
	err := fleet.Each(machines, func(m *fleet.Machine) error {
		record := m.State.Record
		if m.State.Unmounted || record.Secrets == hash && !changing {
			return nil
		}
		record.Secrets, record.AppliedBy, record.AppliedAt = hash, fleet.Operator(), time.Now().UTC().Truncate(time.Second)
		record.CancelledCAs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.CancelledCAs, f.Secrets.CancelledCAs()))))
		if err := m.Session.WriteRecord(ctx, record); err != nil {
			return err
		}
		m.State.Record = record
		return nil
	})
	// A full disk or a read-only checkout must not keep certificates from being renewed.
	for _, err := range []error{err, f.Store.RecordSecrets(f.Secrets)} {
		if err != nil {
			f.Progress.Logf("warning: cannot record which secrets are current: %s", problem.OneLine(err))
		}
	}
}

// ReadUsers is for a restore. It records the clients of which only the running cluster tells, and reports
// whether its authentication is on. A cluster that cannot be asked is the usual reason for a restore.
func (r *Records) ReadUsers(ctx context.Context, f *fleet.Fleet, report *health.Report) (authEnabled bool, err error) {
	if !report.Quorum || report.Split {
		return false, nil
	}
	have, unknown := f.Etcd.ReadRights(ctx, report)
	if unknown != nil {
		return false, ctx.Err()
	}
	r.Access.AddClients(have.Clients())
	return have.Enabled, nil
}

// recordAddresses keeps the found addresses for render, and for commands that have no SSH.
func recordAddresses(f *fleet.Fleet) {
	changed, err := f.Store.RecordAddresses(f.Cluster.FoundAddresses())
	if err != nil {
		f.Progress.Logf("warning: cannot record the members' addresses: %s", problem.OneLine(err))
	} else if changed && f.Cluster.FindsAddresses() {
		f.Progress.Logf("recorded the addresses in %s; `etcdgen render %s` puts them into dns/ and the clients' files",
			f.Store.LockPath(), f.Cluster.File)
	}
}

// revoke records the entries as revoked, and gives each of the machines that lacks it the whole list.
// It returns apart what members could not record.
func (r *Records) revoke(
	ctx context.Context, f *fleet.Fleet, entries credentials.Record, machines []*fleet.Machine,
) (unrecorded, err error) {
	r.Access.Revoke(entries)
	unrecorded = r.RecordCredentials(ctx, f)
	list, err := f.Secrets.RevocationList(r.Access.Refused)
	if err != nil {
		return unrecorded, err
	}
	return unrecorded, fleet.Each(machines, func(m *fleet.Machine) error {
		if !planner.LacksRevocations(m.State, r.Access.Refused) {
			return nil
		}
		if err := m.Session.InstallRevocationList(ctx, list); err != nil {
			return fmt.Errorf("cannot install the revocation list: %w", err)
		}
		return m.Refresh(ctx)
	})
}
