package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdgen/etcdgen/internal/health"
	"github.com/etcdgen/etcdgen/internal/history"
	"github.com/etcdgen/etcdgen/internal/problem"
)

func (f *Fleet) generations() (members history.Members) {
	for _, m := range f.Machines.WithUnlisted() {
		members = append(members, m.State.Generations)
	}
	return members
}

// CompareGenerations finds out whether the checkout is behind, by the machines as they were last read.
func (f *Fleet) CompareGenerations() {
	// A run delivers the store's credentials as it finds them once it has waited for the machines.
	f.checkout.Files, f.Etcd.evidence.Behind = f.Cluster.RecordedFiles(), nil
	if unknown, found := f.checkout.Unknown(f.generations()); found {
		f.Etcd.evidence.Behind = &unknown
	}
}

// CheckNotBehind fails if the members have a generation of which the checkout does not know.
func (f *Fleet) CheckNotBehind() error {
	if behind := f.Etcd.evidence.Behind; behind != nil {
		return problem.New(health.BehindWarning(*behind), health.UpdateCheckout)
	}
	return nil
}

// WarnIfBehind is for a command that delivers no settings, and so may go on.
func (f *Fleet) WarnIfBehind() {
	if err := f.CheckNotBehind(); err != nil {
		f.Progress.Logf("warning: %v", err)
	}
}

// readGeneration takes it from the first member that has it whole. If none does, it has no settings.
func (f *Fleet) readGeneration(ctx context.Context, id history.ID) (history.Generation, error) {
	best := history.Generation{ID: id}
	var failure error
	for _, m := range f.Machines.WithUnlisted() {
		if !m.State.Generations.Has(id) {
			continue
		}
		switch g, err := m.Session.ReadGeneration(ctx, id); {
		case err != nil:
			failure = m.Wrap(err)
		case g.Settings != nil:
			return g, nil
		case !g.IsStub():
			best = g
		}
	}
	return best, failure
}

// History lists the members' generations, oldest first. One that cannot be read has only its ID.
func (f *Fleet) History(ctx context.Context) (all []history.Generation, err error) {
	unreached := f.Machines.Unreached()
	if len(f.Machines.Reached()) == 0 {
		return nil, errors.Join(unreached...)
	}
	for _, err := range unreached {
		f.Progress.Logf("warning: %s", problem.OneLine(err))
	}
	for _, id := range f.generations().IDs() {
		g, err := f.readGeneration(ctx, id)
		if err != nil {
			f.Progress.Logf("warning: %v", err)
		}
		if g.Settings == nil {
			f.Progress.Logf("warning: what generation %d changed is not known, so a later one shows those changes too", id.Number)
		}
		all = append(all, g)
	}
	return all, nil
}

// A NextGeneration is the one that a run leaves the members with.
type NextGeneration struct {
	history.Generation
	IsNew bool
	// Overwrites is a generation of which the checkout does not know, and Undoes what this one takes back of it.
	Overwrites int
	Undoes     string
}

// PlanGeneration refuses a checkout that would undo a generation of which it does not know, unless
// overwrite is that one's number.
func (f *Fleet) PlanGeneration(ctx context.Context, overwrite int, version string) (next NextGeneration, err error) {
	behind := f.Etcd.evidence.Behind
	if behind != nil {
		next.Overwrites, next.Undoes = behind.Number, f.describeUndoing(ctx, *behind)
		for _, g := range f.checkout.Undoes(f.generations()) {
			if g.ID != behind.ID {
				next.Undoes += fmt.Sprintf("\n  other members have %s\n%s", g, f.describeUndoing(ctx, g))
			}
		}
	}
	switch {
	case behind != nil && overwrite != behind.Number:
		return next, problem.InFile(f.Cluster.File, health.BehindWarning(*behind)+"; nothing was changed\n"+next.Undoes,
			fmt.Sprintf("%s; to undo that on purpose, pass --overwrite %d", health.UpdateCheckout, behind.Number))
	case behind == nil && overwrite != 0 && !f.isNewest(overwrite):
		return next, problem.New(fmt.Sprintf("--overwrite: the members' newest generation is not %d; nothing was changed", overwrite),
			"leave the flag out, since this checkout is up to date")
	}
	if next.Generation, next.IsNew = f.checkout.Next(f.generations()); next.IsNew {
		next.By, next.Version, next.Series = Operator(), version, f.Cluster.Etcd.Version.Minor
	}
	return next, nil
}

func (f *Fleet) isNewest(number int) bool {
	return slices.ContainsFunc(f.generations().Newest(), func(g history.Generation) bool { return g.Number == number })
}

func (f *Fleet) describeUndoing(ctx context.Context, g history.Generation) string {
	g, err := f.readGeneration(ctx, g.ID)
	if err != nil || g.Settings == nil {
		return "  what this file would undo is not known, since that generation cannot be read"
	}
	lines := []string{"  this file would undo it, with these changes, which include any edits of your own:"}
	mine := history.Generation{Settings: f.checkout.Settings, Files: f.checkout.FilesAfter(g)}
	for _, change := range history.Changes(g.All(), mine.All()) {
		lines = append(lines, "    "+change.String())
	}
	return strings.Join(lines, "\n")
}

// RecordGeneration writes a new generation to the lock file as pending, then gives each member those that it
// lacks, and then confirms it. It tries all of that before it fails for a member.
func (f *Fleet) RecordGeneration(ctx context.Context, next NextGeneration) error {
	members, locked, behind := f.generations(), f.checkout.Locked, f.Etcd.evidence.Behind
	var lockErr error
	if next.IsNew {
		next.At, locked.Pending = time.Now().UTC().Truncate(time.Second), next.ID
		// The members' newest may be what was pending until now.
		if newest := members.Newest(); len(newest) > 0 && behind == nil && newest[len(newest)-1].Number > locked.Confirmed.Number {
			locked.Confirmed, locked.Earlier = newest[len(newest)-1].ID, history.Confirm(next.Generation, members).Earlier
		}
		lockErr = f.Store.RecordGenerations(locked)
	}
	wanted, whole := members.IDs(next.ID), map[history.ID]history.Generation{}
	for _, id := range wanted {
		if id == next.ID && next.IsNew {
			whole[id] = next.Generation
		} else if slices.ContainsFunc(members, func(m history.Held) bool { return !m.Has(id) }) {
			whole[id], _ = f.readGeneration(ctx, id) // its ID alone protects it
		}
	}
	err := Each(f.Machines.WithUnlisted(), func(m *Machine) error { return m.keepGenerations(ctx, wanted, whole) })
	if slices.ContainsFunc(f.generations(), func(m history.Held) bool { return m.Has(next.ID) }) {
		f.checkout.Locked, f.Etcd.evidence.Behind = history.Confirm(next.Generation, f.generations()), nil
		lockErr = f.Store.RecordGenerations(f.checkout.Locked)
	}
	if lockErr != nil {
		f.Progress.Logf("warning: cannot record generation %d: %s", next.Number, problem.OneLine(lockErr))
	}
	return err
}

// LowerSeries has the members' newest generation forget a newer series of etcd, once no member has it.
func (f *Fleet) LowerSeries(ctx context.Context, series int) error {
	return Each(f.Machines.Reached(), func(m *Machine) error {
		newest := m.State.Generations.Newest
		if newest.Series <= series {
			return nil
		}
		g, err := f.readGeneration(ctx, newest.ID)
		if err != nil {
			return err
		}
		g.Series = series
		return m.Session.WriteGeneration(ctx, g)
	})
}

// keepGenerations writes the oldest first, so that a run which is cut off leaves no gap below the newest.
func (m *Machine) keepGenerations(ctx context.Context, wanted []history.ID, whole map[history.ID]history.Generation) error {
	held := m.State.Generations
	if slices.Equal(held.IDs, wanted) {
		return nil
	}
	for _, id := range wanted {
		if held.Has(id) {
			continue
		}
		if err := m.Session.WriteGeneration(ctx, whole[id]); err != nil {
			return errors.Join(fmt.Errorf("cannot record generation %d: %w", id.Number, err), m.Refresh(ctx))
		}
	}
	surplus := slices.DeleteFunc(slices.Clone(held.IDs), func(id history.ID) bool { return slices.Contains(wanted, id) })
	if len(surplus) > 0 {
		if err := m.Session.ForgetGenerations(ctx, surplus); err != nil {
			return err
		}
	}
	return m.Refresh(ctx)
}
